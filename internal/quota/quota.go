// Package quota names the quotas, and has the error of passing one. It is not a supported API.
package quota

import (
	"fmt"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
)

// A Kind is a quota, as CALL, the system table and the catalog spell it.
type Kind string

// The quotas of a schema.
const (
	Disk   Kind = "disk"
	Tables Kind = "tables"
	Series Kind = "series"
)

// The quotas of a user.
const (
	Requests     Kind = "requests"
	RequestBytes Kind = "request_bytes"
	Writes       Kind = "writes"
	WriteBytes   Kind = "write_bytes"
	Reads        Kind = "reads"
	ReadBytes    Kind = "read_bytes"
	Memory       Kind = "memory"
	Threads      Kind = "threads"
)

// OfSchemas are the quotas of a schema. Rates are those of a user that have a period, in the
// order of IoTDB's ThrottleType.
var (
	OfSchemas = []Kind{Disk, Tables, Series}
	Rates     = []Kind{Requests, RequestBytes, Writes, WriteBytes, Reads, ReadBytes}
)

// CountsBytes reports whether k is a size.
func (k Kind) CountsBytes() bool {
	return k == Disk || k == Memory || strings.HasSuffix(string(k), "_bytes")
}

const prefix, suffix = `quota "`, `" exceeded: `

// Exceeded returns the error of a request that k refuses.
func (k Kind) Exceeded(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.ConfigurationLimit, "%s%s%s%s", prefix, k, suffix, fmt.Sprintf(format, args...))
}

// Of returns the quota that err is from, even in another process; "" if it is from none.
func Of(err error) Kind {
	if sqlerr.CodeOf(err) != sqlerr.ConfigurationLimit {
		return ""
	}
	_, rest, _ := strings.Cut(err.Error(), prefix)
	if kind, _, found := strings.Cut(rest, suffix); found {
		return Kind(kind)
	}
	return ""
}
