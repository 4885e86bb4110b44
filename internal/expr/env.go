package expr

import (
	"time"

	"github.com/querndb/quern/internal/expr/function"
)

// Env is what an expression may know besides its input. It is the same on every
// worker of a query. The zero value is UTC, at the start of 1970.
type Env struct {
	// Zone is the session's time zone; nil means UTC.
	Zone *time.Location
	// Now is the start of the statement, as a timestamptz.
	Now int64
	// Done, once it is closed, makes a slow function fail rather than finish. It may be nil.
	Done <-chan struct{}
	// Sandbox runs users' functions. Without one they fail, and so are never folded.
	Sandbox function.Sandbox
}

// Location returns the session's time zone.
func (env Env) Location() *time.Location {
	if env.Zone == nil {
		return time.UTC
	}
	return env.Zone
}
