// Package answer decides whether the rows that an engine printed are a right
// answer to a query, allowing for the orders and roundings that SQL leaves open.
package answer

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// Null stands for SQL's NULL in a Row. No PostgreSQL text can hold it.
const Null = "\x00"

// A Row holds values as PostgreSQL prints them.
type Row []string

// String formats the row for a message.
func (r Row) String() string {
	fields := make([]string, len(r))
	for i, v := range r {
		fields[i] = strconv.Quote(v)
		if v == Null {
			fields[i] = "NULL"
		}
	}
	return "(" + strings.Join(fields, ", ") + ")"
}

// A Kind says how the values of a column are compared.
type Kind string

// The kinds of column.
const (
	Text   Kind = "text"   // byte for byte
	Exact  Kind = "exact"  // as numbers, without tolerance: 1.50 equals 1.5
	Double Kind = "double" // within a tolerance
	Single Kind = "single" // within a wider tolerance
	// Rounded is a Double that may come from round(). DuckDB divides in floats, so it can
	// round an exact half, such as 23/40 to two decimals, down where PostgreSQL rounds up.
	Rounded Kind = "rounded"
)

const (
	// absoluteTolerance admits a quotient kept to six decimal places.
	absoluteTolerance = 1e-6
	// The relative tolerances admit a sum taken in another order.
	doubleTolerance = 1e-9
	singleTolerance = 1e-5
)

// Equal reports whether b is the expected value a, for a column of this kind.
func (k Kind) Equal(a, b string) bool {
	if a == b || !k.approximate() {
		return k.canonical(a) == k.canonical(b)
	}
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	if errX != nil || errY != nil {
		return false
	}
	if math.IsInf(x, 0) || math.IsInf(y, 0) {
		return x == y
	}
	if _, decimals, _ := strings.Cut(b, "."); k == Rounded && len(decimals) >= 2 {
		if unit := math.Pow10(-len(decimals)); math.Abs(math.Abs(y)-math.Abs(x)-unit) < unit/1000 && x*y >= 0 {
			return true
		}
	}
	relative := doubleTolerance
	if k == Single {
		relative = singleTolerance
	}
	return math.Abs(x-y) <= max(absoluteTolerance, relative*math.Abs(x))
}

func (k Kind) approximate() bool { return k == Double || k == Single || k == Rounded }

// canonical spells equal exact numbers alike, and leaves other values alone.
func (k Kind) canonical(v string) string {
	if k != Exact {
		return v
	}
	if strings.Contains(v, "e") {
		r, ok := new(big.Rat).SetString(v)
		if !ok {
			return v
		}
		v = r.FloatString(38)
	}
	if strings.Contains(v, ".") {
		v = strings.TrimSuffix(strings.TrimRight(v, "0"), ".")
	}
	return v
}

// An Answer describes every right result of a query.
type Answer struct {
	Kinds []Kind
	// Count is the number of rows in a right result.
	Count int
	// Ties holds the rows in order, in runs that ORDER BY does not tell apart.
	// The last run is whole even where LIMIT cuts it, so any of its rows may come.
	Ties [][]Row
}

// Unordered returns the answer that is rows in any order.
func Unordered(kinds []Kind, rows []Row) *Answer {
	return &Answer{Kinds: kinds, Count: len(rows), Ties: [][]Row{rows}}
}

// Ordered returns the answer that is rows in exactly this order.
func Ordered(kinds []Kind, rows []Row) *Answer {
	return &Answer{Kinds: kinds, Count: len(rows), Ties: slices.Collect(slices.Chunk(rows, 1))}
}

// Check returns nil if got is a right result, or else the first difference.
func (a *Answer) Check(got []Row) error {
	if len(got) != a.Count {
		return fmt.Errorf("got %d rows, want %d", len(got), a.Count)
	}
	for i, row := range got {
		if len(row) != len(a.Kinds) {
			return fmt.Errorf("row %d has %d columns, want %d", i+1, len(row), len(a.Kinds))
		}
	}
	start := 0
	for _, tie := range a.Ties {
		end := min(start+len(tie), len(got))
		if err := a.checkTie(tie, got[start:end], start); err != nil {
			return err
		}
		start = end
	}
	return nil
}

// checkTie pairs each row of got with a row of its own in want.
func (a *Answer) checkTie(want, got []Row, offset int) error {
	unused := make(map[string][]int, len(want))
	for i, row := range want {
		key := a.exactPart(row)
		unused[key] = append(unused[key], i)
	}
	used := make([]bool, len(want))
	stray := -1
	for i, row := range got {
		key := a.exactPart(row)
		candidates := unused[key]
		j := slices.IndexFunc(candidates, func(c int) bool { return a.equal(want[c], row) })
		if j >= 0 {
			used[candidates[j]] = true
			candidates[j] = candidates[0]
			unused[key] = candidates[1:]
		} else if stray < 0 {
			stray = i
		}
	}
	if stray < 0 {
		return nil
	}
	return fmt.Errorf("row %d: got %v, want %v", offset+stray+1, got[stray], want[slices.Index(used, false)])
}

// exactPart is a key that all rows equal to row share.
func (a *Answer) exactPart(row Row) string {
	var key strings.Builder
	for i, kind := range a.Kinds {
		if !kind.approximate() {
			key.WriteString(kind.canonical(row[i]))
			key.WriteByte(0xff)
		}
	}
	return key.String()
}

func (a *Answer) equal(want, got Row) bool {
	for i, kind := range a.Kinds {
		if !kind.Equal(want[i], got[i]) {
			return false
		}
	}
	return true
}
