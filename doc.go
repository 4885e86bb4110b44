// Package quern is a distributed SQL engine over Parquet, CSV and JSON files.
//
// The engine is used through the quern command, in cmd/quern. This package
// exports nothing yet.
package quern
