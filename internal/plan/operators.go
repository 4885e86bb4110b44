package plan

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
)

// sameColumns is embedded by operators whose output is their first input's.
type sameColumns struct{}

func (sameColumns) columns(inputs []*Node) []Column { return inputs[0].Columns() }

// Filter keeps the rows for which Condition is true. It keeps their order.
type Filter struct {
	sameColumns
	Condition *expr.Expr
}

// Project computes its output from each row. It keeps their order.
type Project struct {
	Out []Assignment
}

func (p *Project) columns([]*Node) []Column { return Assigned(p.Out) }

// Expand emits each input row once per entry of Rows, which computes Out.
type Expand struct {
	Out  []Column
	Rows [][]*expr.Expr
}

func (e *Expand) columns([]*Node) []Column { return e.Out }

// Sort orders its input. The order holds through Filter, Project, Limit and Unnest.
type Sort struct {
	sameColumns
	Keys []SortKey
}

// TopN is a Sort that keeps only the first Count rows.
type TopN struct {
	sameColumns
	Keys  []SortKey
	Count int64
	// Filter, if not 0, tells a scan of the same instance the worst value of the
	// first key that can still qualify.
	Filter FilterID
}

// NoLimit is the Count of a Limit that has only an offset.
const NoLimit = -1

// Limit skips Offset rows of its instance, then passes Count.
type Limit struct {
	sameColumns
	Offset, Count int64
}

// Union is UNION ALL. The other set operations become aggregates.
type Union struct {
	Out []Column
	// From[i][j] is the column of input i, of the same type, that supplies Out[j].
	From [][]expr.ColumnID
}

func (u *Union) columns([]*Node) []Column { return u.Out }

// Unnest repeats each input row for the elements of its lists, side by side,
// padding the shorter ones with NULL. It emits the input's columns, the elements,
// then the ordinality.
type Unnest struct {
	// Lists assign an element's column from an expression of list type.
	Lists []Assignment
	// Ordinality, a bigint, counts from 1; its ID is 0 if it is not wanted.
	Ordinality Column
}

func (u *Unnest) columns(inputs []*Node) []Column {
	out := slices.Concat(inputs[0].Columns(), Assigned(u.Lists))
	if u.Ordinality.ID != 0 {
		out = append(out, u.Ordinality)
	}
	return out
}

// Recursive is WITH RECURSIVE. It emits its first input, then runs its second
// over the rows last added until that adds none. It runs in one instance, and its
// second input holds no Receive: that part is planned and run anew in each round.
type Recursive struct {
	// Spool is the working table, whose columns are Out.
	Spool SpoolID
	Out   []Column
	// From is as in Union.
	From [][]expr.ColumnID
	// Distinct drops rows that were emitted before.
	Distinct bool
}

func (r *Recursive) columns([]*Node) []Column { return r.Out }

// Write is COPY … TO. It writes its input as files under Staging, which the
// coordinator publishes once every instance has finished, and emits a row for each
// file: its path (text) relative to Staging, and its rows (bigint).
type Write struct {
	Format  Format
	Path    string
	Staging string
	// Names are the input's columns as the files name them.
	Names   []string
	Options map[string]string
	// PartitionBy indexes the input's columns that become Hive folders.
	PartitionBy []int
	// OneFile asks for a single file, in the input's order; it needs one instance.
	OneFile bool
	Out     []Column
}

func (w *Write) columns([]*Node) []Column { return w.Out }
