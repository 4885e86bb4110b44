// Package quern is a database/sql driver with the Quern engine embedded: SQL over
// Parquet, CSV and JSON files, in the calling process.
//
//	db, err := sql.Open("quern", "tables=data&memory=2GiB")
//
// The name is a URL query whose keys are tables, data_dir, threads, memory, cache and
// spill_dir, as in [Config]; it may be empty. [NewConnector] takes a Config itself.
//
// A sql.DB is one engine, which its Close stops, and each of its connections is a
// session. The engine opens no socket, reaches every file that the process may, and
// leaves the settings of Go's runtime alone. The package builds without cgo, at the
// cost of a slower first statement.
//
// # Parameters
//
// They are written $1, $2 and so on. A string takes its type from its place, as a quoted
// literal does. A [time.Time] is a timestamptz, a [time.Duration] an interval, and a slice
// other than []byte an array.
//
// # Results
//
// Integers are int64, floats float64, booleans bool and bytea []byte. A date or a timestamp
// is a [time.Time] in UTC, and a timestamptz one in the session's zone. Every other value,
// and an infinite date or timestamp, is a string as PostgreSQL prints it: so a numeric
// loses no digit, and scans into a float64 if that is wanted.
//
// Rows are computed as they are read, and closing them or cancelling their context stops
// the query. A failed statement returns an [*Error].
package quern
