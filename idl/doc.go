// Package idl holds the Thrift and protobuf files of Quern's wire protocols. The
// packages below it are generated from them by generate.sh.
package idl
