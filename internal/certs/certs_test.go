package certs

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSet(t *testing.T, log *strings.Builder, hosts ...string) *Set {
	t.Helper()
	dir := t.TempDir()
	if err := Make(dir, hosts, time.Hour); err != nil {
		t.Fatal(err)
	}
	return must(Load(dir, slog.New(slog.NewTextHandler(log, nil))))
}

// shake returns the errors of both sides.
func shake(client, server *tls.Config) error {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	accepted := make(chan error)
	go func() {
		socket := must(listener.Accept())
		defer socket.Close()
		accepted <- tls.Server(socket, server).Handshake()
	}()
	socket, err := tls.Dial("tcp", listener.Addr().String(), client)
	if err == nil {
		defer socket.Close()
	}
	return errors.Join(err, <-accepted)
}

func TestOnlyNodesOfOneAuthorityMeet(t *testing.T) {
	var log strings.Builder
	ours, foreign := newSet(t, &log), newSet(t, new(strings.Builder))
	if err := shake(ours.Node(), ours.Node()); err != nil {
		t.Fatal(err)
	}
	showing := func(pair *tls.Certificate) *tls.Config {
		config := must(Client(filepath.Join(ours.dir, AuthorityFile)))
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair, nil }
		return config
	}
	for name, sides := range map[string][2]*tls.Config{
		"no certificate":   {showing(new(tls.Certificate)), ours.Node()},
		"a foreign client": {showing(foreign.current.Load().node), ours.Node()},
		"a monitor":        {showing(must(readPair(ours.dir, MonitorFile, MonitorKeyFile))), ours.Node()},
		"a foreign server": {ours.Node(), foreign.Node()},
	} {
		if log.Reset(); shake(sides[0], sides[1]) == nil || !strings.Contains(log.String(), "refused a peer") {
			t.Errorf("%s was not both refused and logged: %q", name, log.String())
		}
	}
}

func TestClientsCheckTheHost(t *testing.T) {
	set := newSet(t, new(strings.Builder), "db.example.com", "192.0.2.7")
	for host, valid := range map[string]bool{"localhost": true, "db.example.com": true, "192.0.2.7": true, "example.com": false} {
		client := must(Client(filepath.Join(set.dir, AuthorityFile)))
		client.ServerName = host
		if err := shake(client, set.Door()); (err == nil) != valid {
			t.Errorf("%s: got %v", host, err)
		}
	}
	if err := Make(t.TempDir(), []string{"db:5432"}, time.Hour); err == nil {
		t.Error("a host with a port was accepted")
	}
}

func TestRenewal(t *testing.T) {
	set := newSet(t, new(strings.Builder))
	stale, door := must(Load(set.dir, set.log)), set.Door()
	before := string(EndPoint(door))
	if err := Make(set.dir, nil, -time.Minute); err != nil {
		t.Fatal(err)
	}
	if err := set.Reload(); err == nil || string(EndPoint(door)) != before {
		t.Errorf("an expired certificate was loaded: %v", err)
	}
	if err := errors.Join(Make(set.dir, nil, time.Hour), set.Reload(), shake(stale.Node(), set.Node())); err != nil || string(EndPoint(door)) == before {
		t.Errorf("the new certificate is not in use beside the old: %v", err)
	}

	public := newSet(t, new(strings.Builder))
	if err := errors.Join(os.Rename(filepath.Join(public.dir, NodeFile), filepath.Join(set.dir, DoorFile)),
		os.Rename(filepath.Join(public.dir, NodeKeyFile), filepath.Join(set.dir, DoorKeyFile)), set.Reload(),
		shake(must(Client(filepath.Join(public.dir, AuthorityFile))), door), shake(stale.Node(), set.Node())); err != nil {
		t.Errorf("with a certificate for the doors: %v", err)
	}
	if err := errors.Join(os.Chmod(filepath.Join(set.dir, NodeKeyFile), 0o644), set.Reload()); err == nil && runtime.GOOS != "windows" {
		t.Error("a key that all can read was loaded")
	}
}
