package window

import (
	"math"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/order"
)

// A rangeBound is a RANGE bound with an offset: the first row whose key is at the
// current row's limit or, for an end, past it. It is found by a cursor over the keys.
type rangeBound struct {
	key    order.Key
	isEnd  bool
	keys   *order.Reader
	limits arguments
	rows   int

	at          int
	loaded      order.Range
	keyOrdinals []types.Int128 // of the loaded positions
	ordinals    []types.Int128 // of the batch's limits
}

func (w *window) prepareRangeBound(limit *expr.Expr, isEnd bool) (func() bound, error) {
	if len(w.orderBy) != 1 || limit == nil || !areComparable(w.schema.Types[w.orderBy[0].Column], limit.Type) {
		return nil, sqlerr.New(sqlerr.Internal, "a RANGE frame's bound does not match its order")
	}
	key, limits := w.orderBy[0], w.prepareArguments(limit)
	return func() bound {
		return &rangeBound{key: key, isEnd: isEnd, keys: w.rows.NewReader(key.Column), limits: limits(), rows: w.rows.Len()}
	}, nil
}

// areComparable reports whether values of two types have ordinals on the same scale.
func areComparable(a, b types.Type) bool {
	if a.IsNumber() && b.IsNumber() {
		return a.IsFloat() == b.IsFloat() && a.Scale == b.Scale
	}
	return a.Kind == b.Kind && a.Layout() != types.LayoutString && a.Layout() != types.LayoutBool
}

func (r *rangeBound) find(cuts []int, b *batch) error {
	limits, err := r.limits[0].Range(b.from, b.rows)
	if err != nil {
		return err
	}
	r.ordinals = ordinalsOf(r.ordinals, limits.Dense(), r.key)
	for i, limit := range r.ordinals {
		if r.isEnd {
			limit = limit.Add(types.Int128From(1))
		}
		for r.at = max(r.at, b.partition.starts[i]); r.at < b.partition.ends[i]; r.at++ {
			if r.at >= r.loaded.To {
				if err := r.load(); err != nil {
					return err
				}
			}
			if !r.keyOrdinals[r.at-r.loaded.From].Less(limit) {
				break
			}
		}
		cuts[i] = r.at
	}
	return nil
}

func (r *rangeBound) load() error {
	r.loaded = order.Range{From: r.at, To: min(r.at+vector.MaxRows, r.rows)}
	keys, err := r.keys.Range(r.loaded.From, r.loaded.Len())
	if err == nil {
		r.keyOrdinals = ordinalsOf(r.keyOrdinals, keys, r.key)
	}
	return err
}

func (r *rangeBound) close() {
	r.keys.Close()
	r.limits.close()
}

// ordinalsOf maps the rows of v, which is flat, to integers that rise in key's order.
func ordinalsOf(ordinals []types.Int128, v *vector.Vector, key order.Key) []types.Int128 {
	ordinals = resized(ordinals, v.Len())
	switch v.Layout() {
	case types.LayoutInt32:
		widen(ordinals, vector.Values[int32](v))
	case types.LayoutInt64:
		widen(ordinals, vector.Values[int64](v))
	case types.LayoutFloat64:
		for i, f := range vector.Values[float64](v) {
			ordinals[i] = types.Int128From(types.FloatKey(f))
		}
	case types.LayoutInterval:
		for i, d := range vector.Values[types.Duration](v) {
			ordinals[i] = d.Span()
		}
	default:
		copy(ordinals, vector.Values[types.Int128](v))
	}
	null := types.Int128{Hi: math.MaxInt64} // beyond any 38 digits
	if key.NullsFirst {
		null = null.Neg()
	}
	for i := range ordinals {
		if v.Validity().IsNull(i) {
			ordinals[i] = null
		} else if key.Descending {
			ordinals[i] = ordinals[i].Neg()
		}
	}
	return ordinals
}

func widen[T int32 | int64](ordinals []types.Int128, values []T) {
	for i, x := range values {
		ordinals[i] = types.Int128From(int64(x))
	}
}
