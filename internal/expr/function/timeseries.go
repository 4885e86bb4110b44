package function

import (
	"slices"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// MaxOverlap is the most sliding windows that may hold one time.
const MaxOverlap = 10_000

func timeWindows() []definition {
	bucket := func(signature, doc string) definition { return def(signature, doc, timeBucket).typed(checksSteps) }
	sliding := func(signature, doc string) definition {
		return def(signature, doc, slidingWindows).typed(checksSteps).with(ReturnsSet)
	}
	return []definition{
		bucket("time_bucket(interval, anytimestamp, anytimestamp?) anytimestamp",
			"The start of the window that holds a time, given the windows' width and an origin. Days and months follow the session's clocks."),
		bucket("time_bucket(interval, timestamptz, text, timestamptz?) timestamptz", "The same, by the clocks of a zone."),
		sliding("time_windows(interval, interval, anytimestamp, anytimestamp?) anytimestamp[]",
			"The starts of the sliding windows that hold a time, given their width, their step and an origin."),
		sliding("time_windows(interval, interval, timestamptz, text, timestamptz?) timestamptz[]", "The same, by the clocks of a zone."),
		def("window_number(interval, anytimestamp, anytimestamp) bigint", "", onGrid(windowNumber)),
		def("window_number(interval, timestamptz, text, timestamptz) bigint", "", onGrid(windowNumber)),
		def("window_start(interval, bigint, anytimestamp) anytimestamp", "", onGrid(windowStart)),
		def("window_start(interval, bigint, text, timestamptz) timestamptz", "", onGrid(windowStart)),
		def("microseconds_of(anytimestamp) bigint", "", plain(relabel)).safe(),
	}
}

// The arguments of these functions are intervals, of which the last is the step; then
// the value; then perhaps a zone, and perhaps an origin.

func valueIndex(c *Call) int {
	return slices.IndexFunc(c.Args, func(t types.Type) bool { return t.Kind != types.KindInterval })
}

// checksSteps refuses bad intervals even if there is no row. Literals come here parsed
// only once the call is resolved again, with its arguments cast.
func checksSteps(c *Call) error {
	var steps row
	for i := range valueIndex(c) {
		value, ok := c.constant(i)
		if !ok || value.Str() != "" {
			return nil
		}
		steps = append(steps, value)
	}
	return checkSteps(steps)
}

// checkSteps is given a width, and perhaps a step.
func checkSteps(steps row) error {
	for i, step := range steps {
		if err := checkStep([]string{"width", "step"}[i], step.Duration()); err != nil {
			return err
		}
	}
	if meanLength(steps[0].Duration()) > MaxOverlap*meanLength(steps[len(steps)-1].Duration()) {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a window may be at most %d times as wide as its step", MaxOverlap)
	}
	return nil
}

// A gridCursor keeps the grid of a call for as long as the arguments give the same.
type gridCursor struct {
	grid
	call  *Call
	value int // the index of the argument that says nothing of the grid
	made  row
	zones memo[*time.Location]
}

func newGridCursor(c *Call) *gridCursor {
	return &gridCursor{call: c, value: valueIndex(c), zones: memo[*time.Location]{make: types.LoadZone}}
}

func (g *gridCursor) use(a row) (err error) {
	if g.made != nil && slices.Equal(a[:g.value], g.made[:g.value]) && slices.Equal(a[g.value+1:], g.made[g.value+1:]) {
		return nil
	}
	g.made = nil
	origin, zone, made := types.Null, g.call.zoneFor(g.call.Args[len(a)-1]), slices.Clone(a)
	for i := g.value + 1; i < len(a) && err == nil; i++ {
		if g.call.Args[i].Kind != types.KindText {
			origin = a[i]
			continue
		}
		zone, err = g.zones.get(a.str(i))
		made[i] = types.StringValue(g.zones.key)
	}
	if err == nil {
		err = checkSteps(a[:g.value])
	}
	if err == nil {
		err = g.reset(a[g.value-1].Duration(), origin, zone)
	}
	if err == nil {
		g.made = made
	}
	return err
}

// onGrid is perRow for a function of a grid and one integer or time.
func onGrid(f func(g *grid, x int64) (types.Value, error)) builder {
	return func(c *Call) Kernel {
		g := newGridCursor(c)
		return perRow(func(_ *Call, a row) (types.Value, error) {
			if err := g.use(a); err != nil {
				return types.Null, err
			}
			return f(&g.grid, a[g.value].Int())
		})(c)
	}
}

func windowNumber(g *grid, ts int64) (types.Value, error) {
	k, err := g.number(ts)
	return types.IntValue(k), err
}

// windowStart is NULL for a window of no length, such as a day that a zone left out.
func windowStart(g *grid, k int64) (types.Value, error) {
	if k < -types.MaxTimestamp/int64(meanLength(g.step)) || k > types.MaxTimestamp/int64(meanLength(g.step)) {
		return types.Null, errTimestampRange
	}
	if start := g.start(k); start < g.start(k+1) && start >= types.MinTimestamp {
		return integer(start)
	}
	return types.Null, nil
}

func timeBucket(c *Call) Kernel {
	general := onGrid(func(g *grid, ts int64) (types.Value, error) {
		start, _, err := g.bucket(ts)
		return types.IntValue(start), err
	})(c)
	g := newGridCursor(c)
	var args cursor
	return func(out *vector.Vector, in *Input) (err error) {
		args.start(in)
		if !slices.Equal(args.varying, []int{g.value}) || in.Valid.CountNulls(in.Rows) == in.Rows {
			return general(out, in)
		}
		if err := g.use(args.row); err != nil {
			return err
		}
		var start, end int64
		results := reset[int64](out, in)
		for i, ts := range flat[int64](in, g.value)[:len(results)] {
			if (ts < start || ts >= end) && !in.Valid.IsNull(i) {
				if start, end, err = g.bucket(ts); err != nil {
					return err
				}
			}
			results[i] = start
		}
		return nil
	}
}

func slidingWindows(c *Call) Kernel {
	g := newGridCursor(c)
	return appending(func(dst []byte, c *Call, a row) ([]byte, error) {
		ts := a[g.value].Int()
		if err := g.use(a); err != nil || types.IsInfiniteTimestamp(ts) {
			return dst, err
		}
		last, err := g.number(ts)
		if err != nil {
			return nil, err
		}
		k, width, t := last+1, a[0].Duration(), c.Args[g.value]
		for g.at(k-1, width) > ts {
			k--
		}
		for start := g.start(k); k <= last; k++ {
			next := g.start(k + 1)
			if start < types.MinTimestamp {
				return nil, errTimestampRange
			} else if start < next {
				dst = types.AppendElement(dst, t, types.IntValue(start))
			}
			start = next
		}
		return dst, nil
	})(c)
}
