package function

import "github.com/querndb/quern/internal/types"

func series() []definition {
	return []definition{
		def("generate_series(integer, integer, integer?) integer[]", "The numbers from a start to a stop, by a step.", appending(numberSeries)).with(ReturnsSet),
		def("generate_series(bigint, bigint, bigint?) bigint[]", "The same.", appending(numberSeries)).with(ReturnsSet),
		def("generate_series(numeric, numeric, numeric?) numeric[]", "The same.", appending(numberSeries)).typed(typeDecimalSeries).with(ReturnsSet),
		def("generate_series(anytimestamp, anytimestamp, interval) anytimestamp[]", "The same for times.", appending(timeSeries)).with(ReturnsSet),
	}
}

var errZeroStep = invalid("step size cannot equal zero")

func typeDecimalSeries(c *Call) error {
	common, err := Common(c.Args, c.constants)
	for i := range c.Args {
		c.Args[i] = common
	}
	c.Result = types.List(common)
	return err
}

func numberSeries(dst []byte, c *Call, a row) ([]byte, error) {
	t := c.Result.Elem()
	x, stop, step := a[0].Int128(), a[1].Int128(), types.Pow10(int(t.Scale))
	if len(a) > 2 {
		step = a[2].Int128()
	}
	if step.Sign() == 0 {
		return nil, errZeroStep
	}
	if x.Cmp(stop) == step.Sign() {
		return dst, nil
	}
	steps, _ := stop.Sub(x).QuoRem(step)
	if !steps.IsInt64() || steps.Lo >= uint64(MaxValueSize/(1+t.Layout().Width())) {
		return nil, errTooLarge
	}
	for range steps.Lo + 1 {
		dst, x = types.AppendElement(dst, t, types.Int128Value(x)), x.Add(step)
	}
	return dst, nil
}

func timeSeries(dst []byte, c *Call, a row) (_ []byte, err error) {
	t, step := c.Result.Elem(), a[2].Duration()
	direction, zone := step.Span().Sign(), c.zoneFor(t)
	if direction == 0 {
		return nil, errZeroStep
	}
	for ts := a[0].Int(); err == nil && len(dst) <= MaxValueSize && types.Compare(t, types.IntValue(ts), a[1]) != direction; {
		dst = types.AppendElement(dst, t, types.IntValue(ts))
		ts, err = shift(ts, step, 1, zone)
	}
	return dst, err
}
