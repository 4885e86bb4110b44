package plan

import (
	"github.com/querndb/quern/internal/expr"
)

// Scan reads the splits of a table that its instance was given.
type Scan struct {
	Table *Table
	// Read[i] is field Fields[i] of the table.
	Read   []Column
	Fields []int
	// Filters, over Read, must all be true of a row. The scan applies them exactly.
	Filters []*expr.Expr
	// FilterOnly counts the columns at the end of Read that only filters need. They
	// are not output.
	FilterOnly int
	// RuntimeFilters may drop rows that an operator above would drop anyway.
	RuntimeFilters []FilterTarget
}

func (s *Scan) columns([]*Node) []Column { return s.Read[:len(s.Read)-s.FilterOnly] }

// Values is a literal relation. Its expressions read no column. Only the first
// instance of a fragment emits it.
type Values struct {
	Out  []Column
	Rows [][]*expr.Expr
}

func (v *Values) columns([]*Node) []Column { return v.Out }

// Series is generate_series over constant integers, shared out among the
// instances of its fragment. Step is not 0. Any other series is an Unnest.
type Series struct {
	Out               Column
	Start, Stop, Step int64
}

func (s *Series) columns([]*Node) []Column { return []Column{s.Out} }

// SpoolScan reads a Spool of the same instance, or the rows that the last round of
// the enclosing Recursive added.
type SpoolScan struct {
	Spool SpoolID
	// Out[i] is the spool's column From[i].
	Out  []Column
	From []expr.ColumnID
}

func (s *SpoolScan) columns([]*Node) []Column { return s.Out }

// FilterID names a runtime filter within a query, from 1.
type FilterID int32

// A FilterSource has a join describe the values of one build key, once they are
// all known.
type FilterSource struct {
	ID FilterID
	// Key indexes Join.Keys. That key does not have NullsEqual.
	Key int
	// Exchanges carry this instance's part to the scans in other fragments. A scan
	// in the join's own fragment gets it directly.
	Exchanges []ExchangeID
}

// A FilterTarget has a scan apply a runtime filter to one of its columns. For a
// join's filter, the column and the key are both integers or have one type.
type FilterTarget struct {
	ID     FilterID
	Column expr.ColumnID
	// Exchange brings a part from every instance of the join's fragment; 0 if the
	// filter is made in this instance.
	Exchange ExchangeID
}
