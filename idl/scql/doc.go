// Package scql is generated from the protobuf files of SCQL's engine service. A program
// must not link it together with code generated from upstream's own files: the two
// register the same names.
package scql
