package aggregate

import (
	"math"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A moment summarises pairs (y, x) by deviations from their running means, which
// loses none of the precision that sums of squares would. One variable is y alone.
type moment struct {
	n, meanY, syy, meanX, sxx, sxy float64
	_                              [2]float64 // a power of two in size, so that buffers are recycled
}

func (m *moment) fields() [6]*float64 {
	return [...]*float64{&m.n, &m.meanY, &m.syy, &m.meanX, &m.sxx, &m.sxy}
}

// add is the pairwise update of Chan, Golub and LeVeque.
func (m *moment) add(other moment) {
	if other.n == 0 {
		return
	}
	n := m.n + other.n
	dy, dx := other.meanY-m.meanY, other.meanX-m.meanX
	share := other.n / n
	weight := m.n * share
	m.syy += other.syy + dy*weight*dy
	m.sxx += other.sxx + dx*weight*dx
	m.sxy += other.sxy + dx*weight*dy
	m.n, m.meanY, m.meanX = n, m.meanY+dy*share, m.meanX+dx*share
}

// moments computes variances, covariances and regressions.
type moments struct {
	name   string
	groups []moment
}

func (s *moments) grow(groups int) { s.groups = extend(s.groups, groups, moment{}) }

func (s *moments) update(groups []uint32, args []*vector.Vector) error {
	ys, xs := vector.Values[float64](args[0].Flat()), vector.Values[float64](args[len(args)-1].Flat())
	for i, group := range groups {
		s.groups[group].add(moment{n: 1, meanY: ys[i], meanX: xs[i]})
	}
	return nil
}

func (s *moments) merge(groups []uint32, states []*vector.Vector) error {
	var columns [6][]float64
	for f, state := range states {
		columns[f] = vector.Values[float64](state.Flat())
	}
	var other moment
	fields := other.fields()
	for i, group := range groups {
		for f := range states {
			*fields[f] = columns[f][i]
		}
		s.groups[group].add(other)
	}
	return nil
}

func (s *moments) state(from, n int, out []*vector.Vector) error {
	for f, column := range out {
		column.Reset(n)
		values := vector.Values[float64](column)
		for i := range values {
			values[i] = *s.groups[from+i].fields()[f]
		}
	}
	return nil
}

func (s *moments) result(from, n int, out *vector.Vector) error {
	out.Reset(n)
	for i, m := range s.groups[from : from+n] {
		switch value, defined := m.statistic(s.name); {
		case s.name == "regr_count":
			out.SetValue(i, types.IntValue(int64(m.n)))
		case defined && m.n > 0:
			out.SetValue(i, types.FloatValue(value))
		default:
			out.SetNull(i)
		}
	}
	return nil
}

func (m *moment) statistic(name string) (value float64, defined bool) {
	switch name {
	case "var_pop":
		return m.syy / m.n, true
	case "var_samp":
		return m.syy / (m.n - 1), m.n > 1
	case "stddev_pop":
		return math.Sqrt(m.syy / m.n), true
	case "stddev_samp":
		return math.Sqrt(m.syy / (m.n - 1)), m.n > 1
	case "covar_pop":
		return m.sxy / m.n, true
	case "covar_samp":
		return m.sxy / (m.n - 1), m.n > 1
	case "corr":
		return m.sxy / math.Sqrt(m.sxx*m.syy), m.sxx != 0 && m.syy != 0
	case "regr_avgx":
		return m.meanX, true
	case "regr_avgy":
		return m.meanY, true
	case "regr_slope":
		return m.sxy / m.sxx, m.sxx != 0
	case "regr_intercept":
		return m.meanY - m.meanX*m.sxy/m.sxx, m.sxx != 0
	case "regr_r2":
		if m.syy == 0 {
			return 1, m.sxx != 0
		}
		return m.sxy * m.sxy / (m.sxx * m.syy), m.sxx != 0
	case "regr_sxx":
		return m.sxx, true
	case "regr_syy":
		return m.syy, true
	default:
		return m.sxy, true
	}
}

func (s *moments) size() int64 { return int64(64 * cap(s.groups)) }

func (s *moments) release() { free(&s.groups) }
