package scql

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/scql/link"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent(), goleak.IgnoreAnyFunction("github.com/panjf2000/ants/v2.(*poolCommon).ticktock"))
}

const (
	alice = iota
	bob
	carol

	credential = "open sesame"
	patience   = 2 * time.Minute
)

var codes = []string{"alice", "bob", "carol"}

func mostParties() int {
	if testing.Short() {
		return 2
	}
	return 3
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(path, text string) { must(0, os.WriteFile(path, []byte(text), 0o600)) }

// A site is one party's worker, served on loopback.
type site struct {
	pb.SCQLEngineServiceClient
	engine            *Engine
	dir, address, key string
	stop              func()
}

type sites []*site

// serve starts n parties that trust each other. adjust may change each one's file.
func serve(t *testing.T, n int, adjust func(rank int, dir string, file *PartyFile)) sites {
	all := make(sites, n)
	var trusted []TrustedParty
	for rank := range all {
		private, public, err := link.GenerateKey()
		all[rank] = &site{dir: t.TempDir(), key: must(public, err)}
		write(filepath.Join(all[rank].dir, "key"), string(private))
		write(filepath.Join(all[rank].dir, "credential"), credential+"\n")
		trusted = append(trusted, TrustedParty{codes[rank], public})
	}
	for rank, s := range all {
		file := PartyFile{Version: FileVersion, KeyFile: "key", CredentialFile: "credential", Parties: trusted}
		if adjust != nil {
			adjust(rank, s.dir, &file)
		}
		path := filepath.Join(s.dir, "party.json")
		write(path, string(must(json.Marshal(file))))
		w := must(worker.New(worker.Config{Threads: 2, Memory: 256 << 20}))
		s.engine = must(New(w, Config{Party: must(LoadParty(path, s.dir)), Log: slog.New(slog.DiscardHandler)}))
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		s.address, s.stop = listener.Addr().String(), sync.OnceFunc(s.engine.Serve(listener))
		conn := must(grpc.NewClient(s.address, grpc.WithTransportCredentials(insecure.NewCredentials())))
		s.SCQLEngineServiceClient = pb.NewSCQLEngineServiceClient(conn)
		t.Cleanup(func() {
			conn.Close()
			s.stop()
			if used, accounts := w.Memory().Used(), w.Memory().Children(); used != 0 || accounts != 0 {
				t.Errorf("%s still holds %d bytes in %d accounts", codes[rank], used, accounts)
			}
			w.Close()
		})
	}
	return all
}

func asDriver() context.Context {
	return metadata.AppendToOutgoingContext(context.Background(), "Credential", credential)
}

func (all sites) requests(d *draft) (requests []*pb.RunExecutionPlanRequest) {
	for rank := range all {
		params := &pb.JobStartParams{
			PartyCode: codes[rank], JobId: "job", LinkCfg: &pb.LinkConfig{LinkRecvTimeoutSec: int64(patience / time.Second)},
			SpuRuntimeCfg: &pb.RuntimeConfig{Protocol: pb.ProtocolKind_SEMI2K, Field: pb.FieldType_FM64},
		}
		for i, s := range all {
			params.Parties = append(params.Parties, &pb.JobStartParams_Party{Code: codes[i], Rank: int32(i), Host: s.address, PublicKey: s.key})
		}
		requests = append(requests, &pb.RunExecutionPlanRequest{JobParams: params, Graph: d.graph(rank), GraphChecksum: &pb.GraphChecksum{
			CheckGraphChecksum: true, WholeGraphChecksum: "whole", SubGraphChecksums: map[string]string{"0": "a", "1": "b", "2": "c"},
		}})
	}
	return requests
}

func (all sites) send(requests []*pb.RunExecutionPlanRequest) []*pb.RunExecutionPlanResponse {
	responses := make([]*pb.RunExecutionPlanResponse, len(requests))
	var calls sync.WaitGroup
	for rank, request := range requests {
		calls.Go(func() { responses[rank] = must(all[rank].RunExecutionPlan(asDriver(), request)) })
	}
	calls.Wait()
	return responses
}

// run returns the columns that the parties published, or fails the test.
func (all sites) run(t *testing.T, d *draft) (columns []*pb.Tensor) {
	t.Helper()
	for rank, response := range all.send(all.requests(d)) {
		if response.Status.Code != 0 {
			t.Errorf("%s: %v", codes[rank], response.Status)
		}
		columns = append(columns, response.OutColumns...)
	}
	if t.Failed() {
		t.FailNow()
	}
	return columns
}

func wantStatus(t *testing.T, got *pb.Status, code pb.Code, text string) {
	t.Helper()
	if got.Code != int32(code) || !strings.Contains(got.Message, text) {
		t.Errorf("got %v, want %d with %q", got, code, text)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// cells returns the rows of a published column as text.
func cells(t *pb.Tensor) []string {
	rows := append(append(append(spell(t.Int64Data), spell(t.Int32Data)...), append(spell(t.DoubleData), spell(t.FloatData)...)...),
		append(spell(t.BoolData), t.StringData...)...)
	for i, valid := range t.DataValidity {
		if !valid {
			rows[i] = "NULL"
		}
	}
	return rows
}

func spell[T any](values []T) (texts []string) {
	for _, v := range values {
		texts = append(texts, fmt.Sprint(v))
	}
	return texts
}

// show spells columns as "1 2 3|a b c".
func show(columns []*pb.Tensor) string {
	var parts []string
	for _, t := range columns {
		parts = append(parts, strings.Join(cells(t), " "))
	}
	return strings.Join(parts, "|")
}
