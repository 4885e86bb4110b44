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
		def("cardinality_violation(text) boolean", "", perRow(func(_ *Call, a row) (types.Value, error) {
			return types.Null, sqlerr.New(sqlerr.CardinalityViolation, "%s", a.str(0))
		})).with(Volatile),
	}
}

// CheckLength refuses text that a varchar(limit) cannot hold without losing more than spaces.
func CheckLength(text string, limit int) error {
	if len(text) > limit && strings.TrimLeft(text[offsetOf(text, int64(limit)):], " ") != "" {
		return sqlerr.New(sqlerr.StringTooLong, "value too long for type character varying(%d)", limit)
	}
	return nil
}
