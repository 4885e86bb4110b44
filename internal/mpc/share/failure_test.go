package share

import (
	"encoding/binary"
	"errors"
	"math"
	mathbits "math/bits"
	"slices"
	"testing"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
	"github.com/querndb/quern/internal/mpc/mpctest"
)

var secrets = []int64{0x1122334455667788, 0x0123456789abcdef, 0x1122334455667788}

// query uses every kind of message, and carries on after a failure.
func query(s *Session) error {
	defer s.Close()
	x, y := s.Input(secrets, s.rank == 0), s.Input(secrets, s.rank == 1)
	left, right := s.Join([]Column{x}, []Column{y}, []Column{x}, []Column{y})
	_, err := s.Reveal(s.Equal(s.Mul(left[0], right[0]), left[0]), 0)
	return err
}

// damagedQuery runs the query with a change to the first party's nth message.
func damagedQuery(t *testing.T, nth int, damage func([]byte) []byte) (hit bool, err error) {
	_, err = mpctest.Run(2, func(host *mpctest.Party) error {
		host.Account = memory.NewRoot(16 << 20)
		if host.Rank() == 0 {
			host.Intercept = func(_ int, msg []byte) []byte {
				if nth--; nth == -1 {
					hit = true
					return damage(msg)
				}
				return msg
			}
		}
		err := query(NewSession(host, host))
		if host.Account.Used() != 0 {
			t.Errorf("%d bytes are still reserved", host.Account.Used())
		}
		return err
	})
	return hit, err
}

func TestAMessageOfTheWrongLengthIsAnError(t *testing.T) {
	t.Parallel()
	for nth, hit := 0, true; hit; {
		var err error
		if hit, err = damagedQuery(t, nth, func(msg []byte) []byte { return append(msg, 0) }); hit != errors.Is(err, mpc.ErrProtocol) {
			t.Errorf("message %d: got %v", nth, err)
		}
		if nth++; !soak {
			nth += nth * 2 / 3
		}
	}
}

// FuzzDamagedMessage looks for a panic, a hang or a leak. A changed message of the
// right length may go unnoticed: the parties are trusted to follow the protocol.
func FuzzDamagedMessage(f *testing.F) {
	for _, nth := range []uint16{0, 3, 9, 150, 400} {
		f.Add(nth, []byte{0xff, 0, 0, 0x7f, 1, 2, 3, 4, 5})
	}
	f.Fuzz(func(t *testing.T, nth uint16, noise []byte) {
		hit, err := damagedQuery(t, int(nth%1024), func(msg []byte) []byte {
			for i, b := range noise {
				msg[i%len(msg)] ^= b
			}
			return msg
		})
		if !hit && err != nil {
			t.Fatal(err)
		}
	})
}

func TestEveryOperatorSurvivesAFailure(t *testing.T) {
	_, err := mpctest.Run(2, func(host *mpctest.Party) error {
		s := NewSession(host, host)
		defer s.Close()
		x := s.Public(secrets)
		s.Mul(x, x[1:])
		for _, c := range slices.Concat(lightCases, divisionCases) {
			c.secret(s, x, x)
		}
		s.GroupPercentile(s.GroupMark([]Column{x, x[1:]}), x, 0.5)
		s.PercentRank(x, x[1:])
		s.GroupAvg(x[1:], x, true)
		s.ReducePercentile(s.ReduceMax(s.Pow(x, x)), 1)
		s.Join([]Column{x}, nil, s.Shuffle([]Column{x, nil}), nil)
		_, err := s.Reveal(x, Everyone)
		return err
	})
	const want = "secret columns of 3 and 2 rows cannot be combined"
	if err == nil || err.Error() != "party 0: "+want+"\nparty 1: "+want {
		t.Errorf("got %v", err)
	}
}

func TestRefusals(t *testing.T) {
	for name, body := range map[string]func(host *mpctest.Party) error{
		"no owner":   func(host *mpctest.Party) error { return inputError(host, false) },
		"two owners": func(host *mpctest.Party) error { return inputError(host, true) },
		"no memory": func(host *mpctest.Party) error {
			host.Account = memory.NewRoot(1 << 20)
			return query(NewSession(host, host))
		},
		"a peer that leaves": func(host *mpctest.Party) error {
			if host.Rank() == 1 {
				return nil
			}
			return query(NewSession(host, host))
		},
		"an unknown group": func(host *mpctest.Party) error { return LendGroups(nil, host, []uint32{2}, 2) },
		"an infinite value": func(host *mpctest.Party) error {
			_, err := SumFloatsByGroup(nil, host, []float64{math.Inf(1)})
			return err
		},
	} {
		if _, err := mpctest.Run(2, body); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func inputError(host *mpctest.Party, owner bool) error {
	s := NewSession(host, host)
	defer s.Close()
	s.Input(secrets, owner)
	return s.Err()
}

func TestMessagesLookRandom(t *testing.T) {
	t.Parallel()
	var received [2][]uint64
	for range 2 {
		if _, err := mpctest.Run(2, func(host *mpctest.Party) error {
			host.Intercept = func(from int, msg []byte) []byte {
				for word := range slices.Chunk(msg, 8) {
					received[from] = append(received[from], binary.LittleEndian.Uint64(word))
				}
				return msg
			}
			return query(NewSession(host, host))
		}); err != nil {
			t.Fatal(err)
		}
	}
	for _, words := range received {
		n, ones := len(words), 0
		for _, word := range words {
			if ones += mathbits.OnesCount64(word); slices.Contains(secrets, int64(word)) {
				t.Errorf("%x travels in the clear", word)
			}
		}
		if share := float64(ones) / float64(64*n); math.Abs(share-0.5) > 0.002 {
			t.Errorf("%f of the bits are set", share)
		}
		// Once a run a party announces a zero, which is its mask twice.
		slices.Sort(words)
		if repeats := n - len(slices.Compact(words)); repeats != 2 {
			t.Errorf("%d of %d words repeat", repeats, n)
		}
	}
}
