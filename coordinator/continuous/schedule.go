package continuous

import (
	"time"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A schedule says when a query runs, and over what. Tick k is at Boundary + k * Every, by
// the clocks of Zone, just as the windows of time_bucket are. Its JSON is a stored format.
type schedule struct {
	Every    span      `json:"every"`
	Boundary time.Time `json:"boundary"`
	// A tick's window is from RangeStart before it, or else from the last tick, to RangeEnd before it.
	RangeStart span   `json:"range_start,omitzero"`
	RangeEnd   span   `json:"range_end,omitzero"`
	Zone       string `json:"zone"`
}

// A span is an interval.
type span struct {
	Months int32 `json:"months,omitempty"`
	Days   int32 `json:"days,omitempty"`
	Micros int64 `json:"micros,omitempty"`
}

func spanOf(v types.Value) span {
	if v.IsNull() {
		return span{}
	}
	d := v.Duration()
	return span{d.Months, d.Days, d.Micros}
}

func (s span) value() types.Value {
	return types.DurationValue(types.Duration{Months: s.Months, Days: s.Days, Micros: s.Micros})
}

func (s span) constant() *expr.Expr { return expr.Constant(types.Interval, s.value()) }

func (s span) less(t span) bool { return types.Compare(types.Interval, s.value(), t.value()) < 0 }

func timestamp(t time.Time) types.Value { return types.IntValue(t.UnixMicro()) }

func moment(t time.Time) *expr.Expr { return expr.Constant(types.TimestampTZ, timestamp(t)) }

// start returns RangeStart, or its default.
func (s schedule) start() span {
	if s.RangeStart == (span{}) {
		return s.Every
	}
	return s.RangeStart
}

func (s schedule) check() error {
	for _, each := range []span{s.Every, s.RangeStart, s.RangeEnd} {
		if each.Months < 0 || each.Days < 0 || each.Micros < 0 || each.Micros%1000 != 0 || (span{Months: 12_000}).less(each) {
			return invalid("the intervals of a continuous query must be whole milliseconds with no negative part, and at most 1,000 years")
		}
	}
	switch {
	case s.Every.less(span{Micros: types.MicrosPerSecond}):
		return invalid("every must be at least a second")
	case !s.RangeEnd.less(s.start()):
		return invalid("range_start must be longer than range_end").WithHint("Both count back from the time of a run. range_start is every by default.")
	}
	return nil
}

func invalid(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

func (s schedule) evaluate(function string, args ...*expr.Expr) (types.Value, error) {
	zone, err := types.LoadZone(s.Zone)
	if err != nil {
		return types.Null, err
	}
	call, err := expr.Call(function, args...)
	if err != nil {
		return types.Null, err
	}
	return expr.Evaluate(call, expr.Env{Zone: zone})
}

func (s schedule) evaluateTime(function string, args ...*expr.Expr) (time.Time, error) {
	v, err := s.evaluate(function, args...)
	return time.UnixMicro(v.Int()).UTC(), err
}

// latest returns the number of the last tick that is not after a time.
func (s schedule) latest(at time.Time) (int64, error) {
	v, err := s.evaluate("window_number", s.Every.constant(), moment(at), moment(s.Boundary))
	return v.Int(), err
}

// tick returns the time of one. On a day that the zone left out, that is the time of the next.
func (s schedule) tick(k int64) (time.Time, error) {
	v, err := s.evaluate("window_start", s.Every.constant(), expr.Constant(types.Int64, types.IntValue(k)), moment(s.Boundary))
	if err == nil && v.IsNull() {
		return s.tick(k + 1)
	}
	return time.UnixMicro(v.Int()).UTC(), err
}

// window returns that of a tick. A change of the clocks can leave it empty.
func (s schedule) window(k int64) (start, end time.Time, err error) {
	at, err := s.tick(k)
	if err == nil {
		end, err = s.evaluateTime("-", moment(at), s.RangeEnd.constant())
	}
	if err == nil && s.start() == s.Every {
		start, err = s.tick(k - 1)
	} else if err == nil {
		start, err = s.evaluateTime("-", moment(at), s.RangeStart.constant())
	}
	return start, end, err
}
