package rpc_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/querndb/quern/idl/common"
	"github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/sqlerr"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

var service = rpc.Service{
	"setSystemStatus": rpc.Handle(func(context.Context, *rpc.String) (rpc.Message, error) {
		return &common.TSStatus{Code: rpc.StatusSuccess}, nil
	}),
	"echo": rpc.Handle(func(_ context.Context, m *datanode.TGetDataBlockResponse) (rpc.Message, error) { return m, nil }),
	"boom": rpc.HandleBare(func(context.Context) (rpc.Message, error) { panic("boom") }),
	"void": rpc.HandleBare(func(context.Context) (rpc.Message, error) { return nil, nil }),
}

func serve(t *testing.T, config *tls.Config) (*rpc.Server, string) {
	listener := rpctest.Listen(t)
	server := rpc.Serve(listener, service, config)
	t.Cleanup(server.Close)
	return server, listener.Addr().String()
}

func newClient(t *testing.T, config *tls.Config) *rpc.Client {
	client := rpc.NewClient(config)
	t.Cleanup(client.Close)
	return client
}

func unhex(s string) []byte {
	b, _ := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	return b
}

func framed(message string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(unhex(message)))), unhex(message)...)
}

func exchangeBytes(t *testing.T, conn net.Conn, request []byte) []byte {
	t.Helper()
	_ = conn.SetDeadline(time.Now().Add(rpctest.Deadline))
	header := make([]byte, 4)
	if _, err := conn.Write(request); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadFull(conn, header); err != nil {
		t.Fatal(err)
	}
	body := make([]byte, binary.BigEndian.Uint32(header))
	if _, err := io.ReadFull(conn, body); err != nil {
		t.Fatal(err)
	}
	return append(header, body...)
}

func TestBytesOnTheWire(t *testing.T) {
	const (
		name  = "0000000f 73657453797374656d537461747573 00000001"
		echo  = "80010001 00000004 6563686f 00000001 0c ffff"
		call  = "80010001" + name + "0b ffff 00000008 526561644f6e6c79 00"
		reply = "80010002" + name + "0c 0000 08 0001 000000c8 00 00"
	)
	_, address := serve(t, nil)
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for what, message := range map[string]string{
		"an empty frame":     "",
		"garbage":            "deadbeef 0102",
		"a reply":            reply,
		"an unknown method":  "80010001 00000001 78 00000001 00",
		"no argument":        "80010001" + name + "00",
		"a wrong type":       "80010001" + name + "08 ffff 00000001 00",
		"a long string":      "80010001" + name + "0b ffff 10000000 52",
		"a long list":        echo + "0f 0001 0b 10000000 00 00",
		"a long binary":      echo + "0f 0001 0b 00000001 10000000 00 00",
		"a missing field":    echo + "00 00",
		"deep nesting":       "80010001" + name + strings.Repeat("0c 0007", 10000),
		"a handler's panic":  "80010001 00000004 626f6f6d 00000001 00",
		"a truncated header": "80010001 00000004 62",
	} {
		if got := exchangeBytes(t, conn, framed(message)); !bytes.HasPrefix(got[4:], unhex("80010003")) {
			t.Errorf("%s got no exception: %x", what, got)
		}
		if got := exchangeBytes(t, conn, framed(call)); !bytes.Equal(got, framed(reply)) {
			t.Fatalf("after %s, got %x", what, got)
		}
	}
	if got := exchangeBytes(t, conn, unhex("ffffffff")); !bytes.Contains(got, []byte("length")) {
		t.Errorf("a negative length got %q", got)
	}
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the connection outlived its framing: %v", err)
	}
}

func checkEcho(t *testing.T, client *rpc.Client, address string) {
	t.Helper()
	var sent, got datanode.TGetDataBlockResponse
	for _, size := range []int{0, 9 << 20, 3, 5000, 5000} {
		blob := make([]byte, size)
		_, _ = rand.Read(blob[max(size-6000, 0):])
		sent.TsBlocks = append(sent.TsBlocks, blob)
	}
	if err := client.Call(t.Context(), address, "echo", &sent, &got); err != nil || !got.Equals(&sent) {
		t.Errorf("the echo differs: %v", err)
	}
}

func TestLargeAndSmallBinaries(t *testing.T) {
	_, address := serve(t, nil)
	checkEcho(t, newClient(t, nil), address)
}

func TestMutualTLS(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	leaf, _ := x509.ParseCertificate(der)
	trusted := x509.NewCertPool()
	trusted.AddCert(leaf)
	config := &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}
	_, address := serve(t, config)
	checkEcho(t, newClient(t, config), address)
	if err := newClient(t, &tls.Config{RootCAs: trusted}).Call(t.Context(), address, "void", nil, nil); err == nil {
		t.Error("a client with no certificate was served")
	}
}

func TestFailuresHaveTheirSQLState(t *testing.T) {
	server, address := serve(t, nil)
	var losses atomic.Int32
	proxy := rpctest.NewProxy(t, address, func(string, []byte) rpctest.Fault {
		if losses.Add(-1) >= 0 {
			return rpctest.DropReply
		}
		return rpctest.Pass
	})
	client := newClient(t, nil)
	check := func(what, method string, want sqlerr.Code) {
		if err := client.Call(t.Context(), proxy.Address, method, nil, nil); sqlerr.CodeOf(err) != want {
			t.Errorf("%s: got %v, want SQLSTATE %q", what, err, want)
		}
	}
	losses.Store(2)
	check("two lost replies", "void", "")
	losses.Store(3)
	check("three lost replies", "void", sqlerr.ConnectionFailure)
	check("an exception", "boom", sqlerr.ProtocolViolation)
	server.Close()
	check("a dead server", "void", sqlerr.ConnectionFailure)
	client.Close()
	check("a closed client", "void", sqlerr.AdminShutdown)
}

func TestThePoolIsBoundedAndClosedOnCancel(t *testing.T) {
	_, address := serve(t, nil)
	var stalled atomic.Int32
	proxy := rpctest.NewProxy(t, address, func(string, []byte) rpctest.Fault {
		stalled.Add(1)
		<-t.Context().Done()
		return rpctest.DropRequest
	})
	client, cause := newClient(t, nil), errors.New("no longer wanted")
	ctx, cancel := context.WithCancelCause(t.Context())
	var callers sync.WaitGroup
	for range 10 * rpc.MaxConnections {
		callers.Go(func() {
			if err := client.Call(ctx, proxy.Address, "void", nil, nil); !errors.Is(err, cause) {
				t.Errorf("got %v", err)
			}
		})
	}
	rpctest.Eventually(t, "the pool is full", func() bool { return stalled.Load() == rpc.MaxConnections })
	if err := client.Call(ctx, address, "void", nil, nil); err != nil {
		t.Errorf("another address: %v", err)
	}
	cancel(cause)
	callers.Wait()
	if proxy.Accepted() != rpc.MaxConnections || client.Connections() != 1 {
		t.Errorf("%d connections were made, and %d are left", proxy.Accepted(), client.Connections())
	}
}
