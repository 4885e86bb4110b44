//go:build wasip1

package guest

import "strings"

// Rows are a batch of the rows of an insert, and what a trigger has done about them.
type Rows struct {
	// Args are the columns that CREATE TRIGGER names. Read them with Arg.
	Args

	rejection Column[string]
	dropped   Column[bool]
	changed   []builder // nil for a column that is as it was
	emitted   []builder
}

// Trigger registers a trigger that takes one or more columns, and emits rows of the types in
// emits, which may be nil. An error or a panic is its failure, which an optimistic one outlives.
func Trigger(name string, params, emits []Type, f func(rows *Rows) error) {
	result := []string{"void"}
	for i, t := range emits {
		result = append(result[:i], string(t))
	}
	register("trigger", name, append([]Type{Type(strings.Join(result, ","))}, params...), func(_ uint32, in []header) ([]header, error) {
		rows := &Rows{Args: Args{in, params}, changed: make([]builder, len(params))}
		for _, t := range emits {
			rows.emitted = append(rows.emitted, newBuilder(t))
		}
		if err := f(rows); rows.rejection.Values != nil { // no failure after it may hide it
			clear(rows.changed)
			for i, t := range emits {
				rows.emitted[i] = newBuilder(t)
			}
		} else if err != nil {
			return nil, err
		}
		out := []header{encode(rows.rejection), encode(rows.dropped)}
		for i, column := range append(rows.changed, rows.emitted...) {
			if column == nil {
				column = newBuilder(params[i])
			}
			out = append(out, column.encoded())
		}
		return out, nil
	})
}

// Len returns the number of rows.
func (r *Rows) Len() int { return int(r.columns[0].rows) }

// Reject fails the statement with a message, even if the trigger is optimistic. The first stands.
func (r *Rows) Reject(message string) {
	if r.rejection.Values == nil {
		r.rejection.Values = []string{strings.ToValidUTF8(message, "?")}
	}
}

// Drop leaves a row out of the insert. Only a BEFORE trigger may.
func (r *Rows) Drop(row int) {
	if r.dropped.Values == nil {
		r.dropped.Values = make([]bool, r.Len())
	}
	r.dropped.Values[row] = true
}

// Change is Arg for a column that is to be stored as the trigger leaves it. To fill in a NULL,
// clear its place in Nulls too. Only a BEFORE trigger may.
func Change[T Value](rows *Rows, i int) *Column[T] {
	if rows.changed[i] == nil {
		column := Arg[T](rows.Args, i)
		rows.changed[i] = &column
	}
	return rows.changed[i].(*Column[T])
}

// Emit adds a row to the table that CREATE TRIGGER names last. Each value is nil for NULL, or
// has exactly the Go type of its column; otherwise Emit panics.
func (r *Rows) Emit(values ...any) {
	if len(values) != len(r.emitted) {
		panic("guest: Emit needs a value for each column")
	}
	for i, value := range values {
		r.emitted[i].add(value)
	}
}

// A builder is a *Column of any type.
type builder interface {
	add(value any)
	encoded() header
}

func newBuilder(t Type) builder {
	switch t {
	case TypeOf[bool]():
		return new(Column[bool])
	case TypeOf[int32]():
		return new(Column[int32])
	case TypeOf[int64]():
		return new(Column[int64])
	case TypeOf[float64]():
		return new(Column[float64])
	case TypeOf[string]():
		return new(Column[string])
	default:
		return new(Column[[]byte])
	}
}

func (c *Column[T]) add(value any) {
	typed, ok := value.(T)
	if !ok && value != nil {
		panic("guest: Emit is given another type for a column of " + TypeOf[T]())
	}
	c.Values, c.Nulls = append(c.Values, typed), append(c.Nulls, value == nil)
}

func (c *Column[T]) encoded() header { return encode(*c) }
