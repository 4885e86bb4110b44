// Package guest lets a Go program define functions and triggers that Quern runs in its sandbox.
//
// Register them in init, and build the program as a WebAssembly library:
//
//	func init() { guest.Func1("double", func(x int64) int64 { return 2 * x }) }
//
//	func main() {}
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o double.wasm .
//
// Then name each in SQL:
//
//	CREATE FUNCTION double(bigint) RETURNS bigint LANGUAGE wasm IMMUTABLE STRICT AS 'double.wasm';
//
// The package has contents only for GOOS=wasip1. docs/extending.md has the limits, and the
// interface that a module in another language must have.
package guest
