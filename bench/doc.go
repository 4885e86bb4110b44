// Package bench holds the tests that compare the built quern binary with
// DuckDB. It is not a supported API.
//
// The tests take the binary from $QUERN_BIN, or else ../bin/quern. The command
// in cmd/qbench runs the same checks at any size, and times the two engines.
package bench
