package aggregate

import (
	"math"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A moment summarises pairs (y, x) by deviations from their running means, which
// loses none of the precision that sums of squares would. One variable is y alone.
type moment struct {
	spread
	pairing
}

// The halves of a moment are each a power of two in size, so that buffers are recycled.
type (
	spread  struct{ n, meanY, syy, _ float64 }
	pairing struct{ meanX, sxx, sxy, _ float64 }
)

// add is the pairwise update of Chan, Golub and LeVeque, for a positive n.
func (s *spread) add(n, meanY, syy float64) {
	dy, share := meanY-s.meanY, n/(s.n+n)
	s.syy += syy + dy*(s.n*share)*dy
	s.n, s.meanY = s.n+n, s.meanY+dy*share
}

// add does the same for x. It comes first, as it needs y from before the update.
func (p *pairing) add(y *spread, n, meanY float64, other pairing) {
	dy, dx, share := meanY-y.meanY, other.meanX-p.meanX, n/(y.n+n)
	weight := y.n * share
	p.sxx += other.sxx + dx*weight*dx
	p.sxy += other.sxy + dx*weight*dy
	p.meanX += dx * share
}

// moments computes variances, covariances and regressions.
type moments struct {
	name   string
	paired bool
	ys     []spread
	xs     []pairing // if paired
}

func (s *moments) grow(groups int) {
	if s.ys = extend(s.ys, groups, spread{}); s.paired {
		s.xs = extend(s.xs, groups, pairing{})
	}
}

func (s *moments) update(groups []uint32, args []*vector.Vector) error {
	ys, xs := vector.Values[float64](args[0].Flat()), vector.Values[float64](args[len(args)-1].Flat())
	for i, group := range groups {
		if s.paired {
			s.xs[group].add(&s.ys[group], 1, ys[i], pairing{meanX: xs[i]})
		}
		s.ys[group].add(1, ys[i], 0)
	}
	return nil
}

// merge takes the fields of a spread, and then those of a pairing.
func (s *moments) merge(groups []uint32, states []*vector.Vector) error {
	var c [6][]float64
	for f, state := range states {
		c[f] = vector.Values[float64](state.Flat())
	}
	for i, group := range groups {
		n, meanY := c[0][i], c[1][i]
		if n == 0 {
			continue
		}
		if s.paired {
			s.xs[group].add(&s.ys[group], n, meanY, pairing{meanX: c[3][i], sxx: c[4][i], sxy: c[5][i]})
		}
		s.ys[group].add(n, meanY, c[2][i])
	}
	return nil
}

func (s *moments) state(from, n int, out []*vector.Vector) error {
	var c [6][]float64
	for f, column := range out {
		column.Reset(n)
		c[f] = vector.Values[float64](column)
	}
	for i, y := range s.ys[from : from+n] {
		if c[0][i], c[1][i], c[2][i] = y.n, y.meanY, y.syy; s.paired {
			x := &s.xs[from+i]
			c[3][i], c[4][i], c[5][i] = x.meanX, x.sxx, x.sxy
		}
	}
	return nil
}

func (s *moments) result(from, n int, out *vector.Vector) error {
	out.Reset(n)
	var m moment
	for i := range n {
		if m.spread = s.ys[from+i]; s.paired {
			m.pairing = s.xs[from+i]
		}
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

func (s *moments) size() int64 { return int64(32 * (cap(s.ys) + cap(s.xs))) }

func (s *moments) release() {
	free(&s.ys)
	free(&s.xs)
}
