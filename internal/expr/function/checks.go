package function

import (
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// checks are what the planner calls to enforce a rule.
func checks() []definition {
	return []definition{
		def("check_length(text, integer) text", "", slicing(func(_ *Call, a row) (string, error) {
			return a.str(0), CheckLength(a.str(0), a.int(1))
		})),
		def("check_time(anytimestamp, anytimestamp, anytimestamp, text) anytimestamp", "", perRow(checkTime)),
		def("cardinality_violation(text) boolean", "", perRow(func(_ *Call, a row) (types.Value, error) {
			return types.Null, sqlerr.New(sqlerr.CardinalityViolation, "%s", a.str(0))
		})).with(Volatile),
	}
}

// checkTime is given a time, the least and the greatest that it may be, and what to say of any other.
func checkTime(c *Call, a row) (types.Value, error) {
	if a[0].Int() < a[1].Int() || a[0].Int() > a[2].Int() {
		return types.Null, sqlerr.New(sqlerr.CheckViolation, "the time %s %s", types.Format(c.Args[0], a[0], c.zoneFor(c.Args[0])), a.str(3))
	}
	return a[0], nil
}

// CheckLength refuses text that a varchar(limit) cannot hold without losing more than spaces.
func CheckLength(text string, limit int) error {
	if len(text) > limit && strings.TrimLeft(text[offsetOf(text, int64(limit)):], " ") != "" {
		return sqlerr.New(sqlerr.StringTooLong, "value too long for type character varying(%d)", limit)
	}
	return nil
}
