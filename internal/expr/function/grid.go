package function

import (
	"math"
	"time"

	"github.com/querndb/quern/internal/types"
)

const (
	// The default origins: a Monday for weeks, and a first of January for months.
	monthOrigin = 946_684_800 * types.MicrosPerSecond // 2000-01-01
	dayOrigin   = monthOrigin + 2*types.MicrosPerDay

	microsPerMeanMonth = 30.436875 * types.MicrosPerDay
	// longestStep keeps the arithmetic of windows within 64 bits.
	longestStep = 1000 * 12 * microsPerMeanMonth
	// rememberedStarts is how many starts a grid keeps, for rows that are not in order.
	rememberedStarts = 4096
)

// A grid is the times origin + k * step, for every whole k, by PostgreSQL's arithmetic:
// months and days follow the calendar and the clocks of zone, and the rest is elapsed time.
type grid struct {
	step   types.Duration
	origin int64
	zone   *time.Location
	// length is the step in microseconds if that never varies, and otherwise 0.
	length int64
	// near bounds the k for which that is sure to give a timestamp.
	near   int64
	starts *[rememberedStarts]rememberedStart // made at first use
	// generation tells the starts of this grid from those of earlier ones.
	generation int64
}

type rememberedStart struct{ generation, k, start int64 }

// checkStep refuses an interval that cannot be the width or the step of windows.
func checkStep(what string, d types.Duration) error {
	switch {
	case d.Months < 0 || d.Days < 0 || d.Micros < 0 || d == types.Duration{}:
		return invalid("the %s of a window must be greater than zero, with no negative part, not %s", what, types.Format(types.Interval, types.DurationValue(d), nil))
	case meanLength(d) > longestStep:
		return invalid("the %s of a window may be at most 1000 years", what)
	}
	return nil
}

func meanLength(d types.Duration) float64 {
	return float64(d.Months)*microsPerMeanMonth + float64(d.Days)*types.MicrosPerDay + float64(d.Micros)
}

// reset makes g another grid. A NULL origin is the default.
func (g *grid) reset(step types.Duration, origin types.Value, zone *time.Location) error {
	*g = grid{step: step, origin: origin.Int(), zone: zone, starts: g.starts, generation: g.generation + 1}
	switch {
	case origin.IsNull() && step.Months > 0:
		g.origin = types.FromLocal(monthOrigin, zone)
	case origin.IsNull():
		g.origin = types.FromLocal(dayOrigin, zone)
	case types.IsInfiniteTimestamp(g.origin):
		return invalid("the origin of windows must be finite")
	}
	if step.Months == 0 && (step.Days == 0 || zone == nil || zone == time.UTC) {
		g.length = int64(step.Days)*types.MicrosPerDay + step.Micros
		if max(g.origin, -g.origin) < longestStep {
			g.near = longestStep / g.length
		}
	}
	return nil
}

// at returns origin + (k * step + extra), or an infinity past the range of timestamps.
func (g *grid) at(k int64, extra types.Duration) int64 {
	if max(k, -k) < g.near && extra.Months|extra.Days == 0 {
		return g.origin + k*g.length + extra.Micros
	}
	return g.shifted(k, extra)
}

func (g *grid) shifted(k int64, extra types.Duration) int64 {
	micros := types.Mul64(k, g.step.Micros).Add(types.Int128From(extra.Micros))
	months, days := k*int64(g.step.Months)+int64(extra.Months), k*int64(g.step.Days)+int64(extra.Days)
	ts, err := shift(g.origin, types.Duration{Months: int32(months), Days: int32(days), Micros: int64(micros.Lo)}, 1, g.zone)
	switch {
	case err == nil && micros.IsInt64():
		return ts
	case k < 0:
		return types.TimestampNegInfinity
	}
	return types.TimestampInfinity
}

// start returns the start of window k.
func (g *grid) start(k int64) int64 {
	if g.length != 0 {
		return g.at(k, types.Duration{})
	}
	if g.starts == nil {
		g.starts = new([rememberedStarts]rememberedStart)
	}
	r := &g.starts[uint64(k)%rememberedStarts]
	if r.k != k || r.generation != g.generation {
		*r = rememberedStart{g.generation, k, g.at(k, types.Duration{})}
	}
	return r.start
}

// number returns the last window that starts at or before ts, which is finite.
func (g *grid) number(ts int64) (int64, error) {
	since, err := elapsed(ts, g.origin)
	if err != nil {
		return 0, errTimestampRange
	} else if g.length != 0 {
		return floorDiv(since, g.length), nil
	}
	k := int64(math.Floor(float64(since) / meanLength(g.step)))
	for g.start(k) > ts {
		k--
	}
	for g.start(k+1) <= ts {
		k++
	}
	return k, nil
}

// bucket returns the start of the step that holds ts, and of the next.
func (g *grid) bucket(ts int64) (start, end int64, err error) {
	if types.IsInfiniteTimestamp(ts) {
		return ts, ts, nil
	}
	if since := ts - g.origin; g.length != 0 && ts < types.MaxTimestamp/2 && g.origin < types.MaxTimestamp/2 {
		start = g.origin + floorDiv(since, g.length)*g.length
		end = start + g.length
	} else if k, err := g.number(ts); err != nil {
		return 0, 0, err
	} else {
		start, end = g.start(k), g.start(k+1)
	}
	if start < types.MinTimestamp {
		return 0, 0, errTimestampRange
	}
	return start, end, nil
}
