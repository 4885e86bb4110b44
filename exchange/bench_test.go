package exchange

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// The test binary runs again as the sending process. peerVariable tells it where to send.
const (
	peerVariable = "QUERN_BENCH_RECEIVER"
	streamBytes  = 256 << 20
	streamChunk  = 1 << 20
)

var streamTypes = []types.Type{types.Int64, types.Float64, types.Int64, types.Date, types.Int32}

const streamRowBytes = 32

// BenchmarkChannel compares one channel between two processes, from batches to batches,
// with a bare TCP stream between the same two. The ratio is of their best rounds.
func BenchmarkChannel(b *testing.B) {
	n, bare := newNode(b, 0, nil), rpctest.Listen(b)
	defer bare.Close()
	peer := exec.Command(os.Args[0])
	peer.Env, peer.Stderr = append(os.Environ(), fmt.Sprintf("%s=%s %s", peerVariable, n.address, bare.Addr())), os.Stderr
	orders, _ := peer.StdinPipe()
	answers, _ := peer.StdoutPipe()
	must(b, peer.Start())
	defer func() {
		orders.Close()
		must(b, peer.Wait())
	}()
	var peerAddress string
	if _, err := fmt.Fscanln(answers, &peerAddress); err != nil {
		b.Fatal(err)
	}
	stream, err := bare.Accept()
	if err != nil {
		b.Fatal(err)
	}
	defer stream.Close()

	bestBare, bestChannel, chunk := time.Hour, time.Hour, make([]byte, streamChunk)
	for b.Loop() {
		start := time.Now()
		fmt.Fprintln(orders, "bare")
		for range streamBytes / streamChunk {
			_, err := io.ReadFull(stream, chunk)
			must(b, err)
		}
		bestBare, start = min(bestBare, time.Since(start)), time.Now()

		_, receivers := layEdge(plan.Gather, streamTypes, 0, []string{peerAddress}, []string{n.address})
		fmt.Fprintln(orders, lastQuery.Load())
		receiveStream(b, n.start(b, receivers[0]))
		bestChannel = min(bestChannel, time.Since(start))
	}
	b.ReportMetric(streamBytes/1e6/bestBare.Seconds(), "bare-MB/s")
	b.ReportMetric(streamBytes/1e6/bestChannel.Seconds(), "channel-MB/s")
	b.ReportMetric(bestBare.Seconds()/bestChannel.Seconds(), "ratio")
}

func receiveStream(b *testing.B, e end) {
	defer e.Close(nil)
	reader, rows := e.Inlet(edge).NewReader(cluster.AnySender), 0
	must(b, e.patiently(func() error {
		for {
			batch, err := reader.Next()
			if batch == nil {
				return err
			}
			rows += batch.Rows
		}
	}))
	if rows != streamBytes/streamRowBytes {
		b.Fatalf("got %d rows", rows)
	}
}

// runBenchmarkPeer does not return if this process is the benchmark's sender.
func runBenchmarkPeer() {
	receiver, bare, isPeer := strings.Cut(os.Getenv(peerVariable), " ")
	if !isPeer {
		return
	}
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	m := New(Config{})
	m.Serve(listener)
	fmt.Println(listener.Addr())
	stream, err := net.Dial("tcp", bare)
	check(err)
	chunk := []byte(strings.Repeat("x", streamChunk))
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		var query int64
		if _, err := fmt.Sscan(orders.Text(), &query); err == nil {
			lastQuery.Store(query - 1)
			senders, _ := layEdge(plan.Gather, streamTypes, 0, []string{listener.Addr().String()}, []string{receiver})
			check(sendStream(m, senders[0]))
			continue
		}
		for range streamBytes / streamChunk {
			_, err := stream.Write(chunk)
			check(err)
		}
	}
	os.Exit(0)
}

func sendStream(m *Manager, instance *cluster.Instance) error {
	endpoint, err := m.Open(instance, nil, func(error) {})
	if err != nil {
		return err
	}
	defer endpoint.Close(nil)
	e, w, batch := end{endpoint, context.Background()}, endpoint.Outlet(edge).NewWriter(), vector.NewBatch(streamTypes)
	batch.Reset(vector.MaxRows)
	for range streamBytes / streamRowBytes / vector.MaxRows {
		if err := e.patiently(w.Ready); err != nil {
			return err
		}
		if err := w.Write(batch, nil); err != nil {
			return err
		}
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return e.Drain(e.ctx)
}

func BenchmarkHash(b *testing.B) {
	batch := numbered(0, vector.MaxRows)
	for _, key := range batch.Columns {
		b.Run(key.Type().String(), func(b *testing.B) {
			var h Hasher
			for keys := []*vector.Vector{key}; b.Loop(); {
				h.Hash(keys, batch.Rows)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*batch.Rows), "ns/row")
		})
	}
}
