package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/worker/scql"
	"github.com/querndb/quern/worker/scql/link"
)

// blameGrace is how long, after one party has failed, the others get to say why.
const blameGrace = 2 * time.Second

type rehearsal struct {
	processFlags
	resources resourceFlags
	result    resultFlags
	logLevel  slog.Level
	timer     bool
}

// A player is one party of a rehearsal.
type player struct {
	scql.TrustedParty
	request *pb.RunExecutionPlanRequest
	// home holds its key, its party file and its own tables.
	home   string
	engine engineFlags

	response *pb.RunExecutionPlanResponse
	err      error
}

func rehearseCommand() *cobra.Command {
	r := &rehearsal{}
	command := &cobra.Command{
		Use:   "rehearse DIR",
		Short: "Run a joint plan with one local worker process for each party",
		Long: `Run a joint plan with one local worker process for each party, and print the issuer's result.

DIR holds request.PARTY.json for each party, and tables/OWNER.TABLE.csv, in which NULL is NULL.
Each process gets a fresh key and only its own tables.`,
		Example: "  quern scql rehearse examples/private-query --format table",
	}
	flags := command.Flags()
	r.register(flags)
	r.config.command = command
	r.resources.register(flags)
	r.result.register(flags)
	flags.BoolVar(&r.timer, "timer", false, "print the job's time on standard error")
	flags.TextVar(&r.logLevel, "log-level", slog.LevelError, "have the parties log at `LEVEL` and above; info shows their traffic and memory")
	return withOneArgument(command, func() error { return errors.Join(r.resources.check(), r.result.check()) }, r.run)
}

func (r *rehearsal) run(ctx context.Context, dir string) (err error) {
	stage, err := os.MkdirTemp("", "quern-rehearsal-")
	if err != nil {
		return sqlerr.New(sqlerr.IOError, "%w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stage)) }()
	players, err := cast(dir, stage)
	if err != nil {
		return err
	}
	var workers children
	defer workers.stop()
	if err := r.start(ctx, dir, players, &workers); err != nil {
		return err
	}
	began := time.Now()
	if err := perform(ctx, players); err != nil {
		return err
	}
	if r.timer {
		fmt.Fprintf(os.Stderr, "Time: %.3f ms\n", time.Since(began).Seconds()*1000)
	}
	for _, p := range players {
		if err := r.result.print(p.response); err != nil {
			return err
		}
	}
	return nil
}

// namesIn returns what lies between a prefix and a suffix in the names of a folder's files.
func namesIn(dir, prefix, suffix string) (names []string) {
	entries, _ := os.ReadDir(dir) // a folder that is missing has none
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Name(), prefix); ok && strings.HasSuffix(rest, suffix) {
			names = append(names, strings.TrimSuffix(rest, suffix))
		}
	}
	return names
}

// cast reads the requests, and gives each party a home and a key.
func cast(dir, stage string) (players []*player, err error) {
	codes := namesIn(dir, "request.", ".json")
	if len(codes) == 0 || len(codes) > scql.MaxParties {
		return nil, sqlerr.New(sqlerr.UndefinedFile, "%q must hold a request.PARTY.json for each of 1 to %d parties", dir, scql.MaxParties)
	}
	for i, code := range codes {
		p := &player{TrustedParty: scql.TrustedParty{Code: code}, home: filepath.Join(stage, strconv.Itoa(i))}
		if p.request, err = readRequest(filepath.Join(dir, "request."+code+".json")); err != nil {
			return nil, err
		} else if named := p.request.GetJobParams().GetPartyCode(); named != code {
			return nil, sqlerr.New(sqlerr.BadFileFormat, "request.%s.json is for party %q", code, named)
		}
		for _, party := range p.request.GetJobParams().GetParties() {
			if !slices.Contains(codes, party.Code) {
				return nil, sqlerr.New(sqlerr.UndefinedFile, "%q has no request for party %q", dir, party.Code)
			}
		}
		if err := os.MkdirAll(filepath.Join(p.home, "tables"), 0o700); err != nil {
			return nil, err
		}
		if p.PublicKey, err = writeNewKey(filepath.Join(p.home, "key.pem")); err != nil {
			return nil, err
		}
		players = append(players, p)
	}
	return players, nil
}

// furnish copies in the party's tables, and writes its party file.
func (p *player) furnish(dir string, players []*player) error {
	p.engine.credentialFile = filepath.Join(p.home, "credential")
	file := scql.PartyFile{Version: scql.FileVersion, KeyFile: "key.pem", CredentialFile: "credential"}
	for _, other := range players {
		file.Parties = append(file.Parties, other.TrustedParty)
	}
	for _, table := range namesIn(filepath.Join(dir, "tables"), p.Code+".", ".csv") {
		name := p.Code + "." + table
		path := filepath.Join("tables", name+".csv")
		if err := copyFile(filepath.Join(dir, path), filepath.Join(p.home, path)); err != nil {
			return sqlerr.New(sqlerr.IOError, "could not give party %q its table: %w", p.Code, err)
		}
		file.Tables = append(file.Tables, scql.OfferedTable{Name: name, Path: path, Options: map[string]string{
			"header": "true", "delimiter": ",", "skip": "0", "nullstr": "NULL", "sample_size": "-1",
		}})
	}
	text, err := json.Marshal(file)
	return errors.Join(err, os.WriteFile(filepath.Join(p.home, "party.json"), text, 0o600), os.WriteFile(p.engine.credentialFile, []byte(rand.Text()), 0o600))
}

func copyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close() //nolint:errcheck // it is only read
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// start runs the workers, and puts their addresses and keys in the requests.
func (r *rehearsal) start(ctx context.Context, dir string, players []*player, workers *children) error {
	for i, p := range players {
		if err := p.furnish(dir, players); err != nil {
			return err
		}
		c, err := r.startChild(fmt.Sprintf("party%d", i+1), "worker", append(r.given(resourceFlagNames...), "--coordinator=",
			"--log-level="+r.logLevel.String(), "--tables="+filepath.Join(p.home, "tables"), "--party="+filepath.Join(p.home, "party.json")))
		if err != nil {
			return err
		}
		*workers = append(*workers, c)
	}
	ctx, cancel := withStartTimeout(ctx)
	defer cancel()
	for i, p := range players {
		addresses, err := (*workers)[i].awaitReady(ctx)
		if err != nil {
			return err
		}
		p.engine.address, p.request.Async = addresses.Engine, false
		for _, other := range players {
			for _, party := range other.request.GetJobParams().GetParties() {
				if party.Code == p.Code {
					party.Host, party.PublicKey = addresses.Engine, p.PublicKey
				}
			}
		}
	}
	return nil
}

// perform sends all the requests at once. Of several failures it returns one that is not
// just the echo of another.
func perform(ctx context.Context, players []*player) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var running sync.WaitGroup
	for _, p := range players {
		running.Go(func() {
			if p.response, p.err = runPlan(ctx, &p.engine, p.request); p.err != nil && !isEcho(p.err) {
				cancel()
			} else if p.err != nil {
				time.AfterFunc(blameGrace, cancel)
			}
		})
	}
	running.Wait()
	var echo error
	for _, p := range players {
		if p.err == nil {
			continue
		}
		err := fmt.Errorf("party %q: %w", p.Code, p.err)
		if !isEcho(p.err) {
			return err
		}
		echo = cmp.Or(echo, err)
	}
	return echo
}

func isEcho(err error) bool {
	return errors.Is(err, context.Canceled) || strings.Contains(err.Error(), link.ErrPeerFailed.Error())
}
