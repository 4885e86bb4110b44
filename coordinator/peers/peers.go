// Package peers reaches the other clusters that an operator has listed for pipes, through
// their Flight SQL ports. It is not a supported API.
package peers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/flightsql"
	"github.com/querndb/quern/coordinator/pipes"
	"github.com/querndb/quern/internal/certs"
	"github.com/querndb/quern/internal/jsonfile"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

const fileVersion = 1

// A File is the path of a list of peers, and implements pipes.Peers. It is read at each
// use, so that a new password or a withdrawn peer needs no restart.
type File string

type peer struct {
	Address  string `json:"address"`
	User     string `json:"user"`
	Password string `json:"password"`
	// TLS, Authorities and Insecure are as the flags of quern sql.
	TLS         bool   `json:"tls"`
	Authorities string `json:"tls_ca"`
	Insecure    bool   `json:"insecure"`
	// Roles may use it, besides superusers.
	Roles []string `json:"roles"`
}

// Open checks a file. For "" it returns nil, which is no peers.
func Open(path string) (pipes.Peers, error) {
	if path == "" {
		return nil, nil
	}
	_, err := File(path).read()
	return File(path), err
}

func (f File) read() (peers map[string]peer, err error) {
	text, err := os.ReadFile(string(f))
	if err == nil {
		peers, err = parse(text)
	}
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the --peers file: %v", err)
	}
	return peers, nil
}

// parse quotes nothing of the file but the names of peers.
func parse(text []byte) (map[string]peer, error) {
	var file struct {
		Version int             `json:"version"`
		Peers   map[string]peer `json:"peers"`
	}
	switch err := jsonfile.Decode(text, &file); {
	case errors.Is(err, jsonfile.ErrUnknownField):
		return nil, errors.New("it must be one JSON object, whose peers have only address, user, password, tls, tls_ca, insecure and roles")
	case err != nil:
		return nil, err
	case file.Version != fileVersion:
		return nil, fmt.Errorf(`it must have "version": %d`, fileVersion)
	}
	for name, p := range file.Peers {
		host, _, err := net.SplitHostPort(p.Address)
		if err != nil || bytes.ContainsAny([]byte(p.Address), "@/") {
			return nil, fmt.Errorf("the address of %q is not a HOST:PORT", name)
		}
		if !p.TLS && p.Authorities == "" && !p.Insecure && host != "localhost" && !net.ParseIP(host).IsLoopback() {
			return nil, fmt.Errorf(`%q is off loopback, and needs "tls", "tls_ca" or, on a network that you trust, "insecure"`, name)
		}
	}
	return file.Peers, nil
}

func denied(name string) error {
	return access.Denied("for peer %s", name).WithHint("It must be in the coordinator's --peers file, with one of the user's roles.")
}

// Permit implements pipes.Peers.
func (f File) Permit(name string, rights access.Rights) error {
	peers, err := f.read()
	if p, found := peers[name]; err != nil || found && (rights.Superuser || slices.ContainsFunc(p.Roles, rights.Has)) {
		return err
	}
	return denied(name)
}

// Dial implements pipes.Peers.
func (f File) Dial(name string) (pipes.Session, error) {
	peers, err := f.read()
	if err != nil {
		return nil, err
	}
	p, found := peers[name]
	if !found {
		return nil, denied(name)
	}
	login := flightsql.Login{User: p.User, Password: p.Password}
	if p.TLS || p.Authorities != "" {
		if login.TLS, err = certs.Client(p.Authorities); err != nil {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "tls_ca of peer %s: %w", name, err)
		}
	}
	client, err := login.Dial(p.Address)
	if err != nil {
		return nil, err
	}
	return session{client}, nil
}

type session struct{ *flightsql.Client }

func (s session) Run(ctx context.Context, sql string) ([]string, error) {
	var first firstRow
	_, err := s.Execute(ctx, sql, &first)
	return first, err
}

// firstRow is a coordinator.Receiver.
type firstRow []string

func (*firstRow) Begin([]types.Field, *time.Location) error { return nil }

func (r *firstRow) Write(b *vector.Batch) error {
	if *r == nil && b.Rows > 0 {
		*r = make([]string, len(b.Columns))
		for i, v := range b.Columns {
			if value := v.Value(0); !value.IsNull() {
				(*r)[i] = types.Format(v.Type(), value, time.UTC)
			}
		}
	}
	return nil
}
