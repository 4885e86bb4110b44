// Package rewrite turns a bound query into the plan that runs best. It is not a
// supported API.
package rewrite

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// Options guide Optimize.
type Options struct {
	// Env is what constants are folded under.
	Env expr.Env
	// Minimal applies only the rules without which a plan cannot run.
	Minimal bool
}

// Optimize rewrites q in place.
func Optimize(q *plan.Query, options Options) error {
	return nil
}
