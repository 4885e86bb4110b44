package share

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/querndb/quern/internal/mpc/mpctest"
)

// A party is one end of a test. Every party runs the test's body, with the same
// random numbers and so the same plain inputs.
type party struct {
	*Session
	t      *testing.T
	random *rand.Rand
	inputs int
}

var soak = os.Getenv("QUERN_SOAK") != ""

// thorough reports whether to run the costly cases, which three parties get only in a soak.
func (p *party) thorough() bool { return soak || p.parties() == 2 && !testing.Short() }

// together runs body with two parties and with three.
func together(t *testing.T, body func(p *party)) {
	t.Parallel()
	seeds := uint64(1)
	if soak {
		seeds = 3
	}
	for _, n := range []int{2, 3} {
		if n == 3 && testing.Short() {
			continue
		}
		for seed := range seeds {
			t.Run(fmt.Sprintf("%d parties, seed %d", n, seed), func(t *testing.T) { run(t, n, seed, body) })
		}
	}
}

func run(t *testing.T, n int, seed uint64, body func(p *party)) {
	if _, err := mpctest.Run(n, func(host *mpctest.Party) error {
		s := NewSession(host, host)
		body(&party{Session: s, t: t, random: rand.New(rand.NewPCG(seed, uint64(n)))})
		err := s.Err()
		if s.Close(); host.Account.Used() != 0 {
			t.Errorf("%d bytes are still reserved", host.Account.Used())
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

// share has the parties take turns as the owner.
func (p *party) share(values []int64) Column {
	if p.inputs++; p.inputs%p.parties() != p.rank {
		return p.Input(nil, false)
	}
	return p.Input(values, true)
}

func (p *party) reveal(x Column) []int64 {
	values, _ := p.Reveal(x, Everyone) // run reports the session's failure
	return values
}

func (p *party) errorf(format string, args ...any) {
	if p.rank == 0 {
		p.t.Errorf(format, args...)
	}
}

func (p *party) expect(name string, x Column, want []int64) {
	got := p.reveal(x)
	if len(got) != len(want) {
		p.errorf("%s has %d rows, want %d", name, len(got), len(want))
		return
	}
	for i := range want {
		if got[i] != want[i] {
			p.errorf("%s: row %d of %d is %d, want %d", name, i, len(want), got[i], want[i])
			return
		}
	}
}

var extremes = []int64{0, 1, -1, 2, math.MaxInt64, math.MinInt64, math.MinInt64 + 1, 1 << 62, -1 << 62, fixedOne, -fixedOne}

// values returns a mix of extremes, small numbers that often tie, and all sizes between.
func (p *party) values(n int) []int64 {
	return column(n, func(int) int64 {
		switch p.random.IntN(4) {
		case 0:
			return extremes[p.random.IntN(len(extremes))]
		case 1:
			return p.random.Int64N(7) - 3
		}
		return int64(p.random.Uint64()) >> p.random.IntN(64)
	})
}

// few returns values of which there are only some kinds.
func (p *party) few(n, kinds int) []int64 {
	pool := p.values(kinds)
	return column(n, func(int) int64 { return pool[p.random.IntN(kinds)] })
}

func column(n int, value func(i int) int64) []int64 {
	out := make([]int64, n)
	for i := range out {
		out[i] = value(i)
	}
	return out
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
