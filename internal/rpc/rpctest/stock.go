package rpctest

import (
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

// Deadline is a generous limit on anything that a test waits for.
const Deadline = time.Minute

// StockClient connects to address with Thrift's own client, until the test ends.
func StockClient(t testing.TB, address string) thrift.TClient {
	t.Helper()
	config := &thrift.TConfiguration{SocketTimeout: Deadline}
	transport := thrift.NewTFramedTransportConf(thrift.NewTSocketConf(address, config), config)
	if err := transport.Open(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = transport.Close() })
	protocol := thrift.NewTBinaryProtocolConf(transport, config)
	return thrift.NewTStandardClient(protocol, protocol)
}

// Eventually waits until condition holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for start := time.Now(); !condition(); time.Sleep(time.Millisecond) {
		if time.Since(start) > Deadline {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
