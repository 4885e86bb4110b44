package psi

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cloudflare/circl/dh/x25519"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
	"github.com/querndb/quern/internal/mpc/mpctest"
)

var algorithms = map[string]Algorithm{"OPRF": OPRF, "ECDH": ECDH}

func keysOf(column []string) Keys {
	return Keys{len(column), func(dst []byte, row int) []byte { return append(dst, column[row]...) }}
}

func partyOf(host *mpctest.Party, algorithm Algorithm) Party {
	return Party{Link: host.Link(1 - host.Rank()), Host: host, Algorithm: algorithm, Left: host.Rank() == 0}
}

// sides returns two columns drawn from some kinds of key, one of which is empty.
func sides(left, right, kinds int) (columns [2][]string) {
	random := rand.New(rand.NewPCG(uint64(left), uint64(right)))
	for side, n := range []int{left, right} {
		for range n {
			columns[side] = append(columns[side], strings.TrimSuffix(fmt.Sprint("customer-", random.IntN(kinds)), "customer-0"))
		}
	}
	return columns
}

func plainJoin(columns [2][]string, join JoinType) (pairs [][2]int64) {
	rowsOf := map[string][]int64{}
	outer, inner := 0, 1
	if join == RightOuter {
		outer, inner = 1, 0
	}
	for row, key := range columns[inner] {
		rowsOf[key] = append(rowsOf[key], int64(row))
	}
	for row, key := range columns[outer] {
		partners := rowsOf[key]
		if partners == nil && join != Inner {
			partners = []int64{NoRow}
		}
		for _, partner := range partners {
			var pair [2]int64
			pair[outer], pair[inner] = int64(row), partner
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

func checkJoin(t *testing.T, algorithm Algorithm, columns [2][]string, options JoinOptions) {
	t.Helper()
	var rows [2][]int64
	if _, err := mpctest.Run(2, func(host *mpctest.Party) (err error) {
		rows[host.Rank()], err = partyOf(host, algorithm).Join(keysOf(columns[host.Rank()]), options)
		if host.Account.Used() != 0 {
			t.Errorf("%d bytes are still reserved", host.Account.Used())
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	want := plainJoin(columns, options.Type)
	got := make([][2]int64, len(want))
	for side, learns := range []bool{options.LeftLearns, options.RightLearns} {
		if learns && len(rows[side]) != len(want) || !learns && rows[side] != nil {
			t.Fatalf("%+v: side %d got %d rows of %d", options, side, len(rows[side]), len(want))
		}
		for i := range want {
			if learns {
				got[i][side] = rows[side][i]
			} else {
				want[i][side] = 0
			}
		}
	}
	for _, pairs := range [][][2]int64{got, want} {
		slices.SortFunc(pairs, func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) })
	}
	if !slices.Equal(got, want) {
		t.Errorf("%+v of %d and %d rows gives the wrong pairs", options, len(columns[0]), len(columns[1]))
	}
}

func TestJoinMatchesItsPlainTwin(t *testing.T) {
	for name, algorithm := range algorithms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, join := range []JoinType{Inner, LeftOuter, RightOuter} {
				for _, size := range [][3]int{{0, 0, 1}, {0, 5, 3}, {5, 0, 3}, {3, 4, 1}, {60, 40, 50}} {
					checkJoin(t, algorithm, sides(size[0], size[1], size[2]), JoinOptions{join, true, true})
				}
				checkJoin(t, algorithm, sides(20, 45, 30), JoinOptions{join, true, false})
				checkJoin(t, algorithm, sides(20, 45, 30), JoinOptions{join, false, true})
			}
		})
	}
}

func TestJoinsThatTakeSeveralMessages(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	checkJoin(t, OPRF, sides(50_000, 70_000, 100_000), JoinOptions{LeftOuter, true, true})
	checkJoin(t, ECDH, sides(pointsPerMessage+1, 10, 3000), JoinOptions{Inner, true, true})
	checkJoin(t, ECDH, sides(10, pointsPerMessage+1, 3000), JoinOptions{Inner, true, true})
}

func TestInMatchesItsPlainTwin(t *testing.T) {
	for name, algorithm := range algorithms {
		for _, size := range [][3]int{{0, 2, 1}, {2, 0, 1}, {70, 30, 50}} {
			columns := sides(size[0], size[1], size[2])
			var found [2][]bool
			if _, err := mpctest.Run(2, func(host *mpctest.Party) (err error) {
				found[host.Rank()], err = partyOf(host, algorithm).In(keysOf(columns[host.Rank()]))
				return err
			}); err != nil || len(found[0]) != size[0] || found[1] != nil {
				t.Fatalf("%s: got %v, %v", name, found, err)
			}
			for row, key := range columns[0] {
				if found[0][row] != slices.Contains(columns[1], key) {
					t.Errorf("%s: %q is found: %v", name, key, found[0][row])
				}
			}
		}
	}
}

// transcript returns the messages that each party of a join receives.
func transcript(t *testing.T, algorithm Algorithm, columns [2][]string, options JoinOptions) (received [2][][]byte) {
	if _, err := mpctest.Run(2, func(host *mpctest.Party) error {
		host.Intercept = func(_ int, msg []byte) []byte {
			received[host.Rank()] = append(received[host.Rank()], msg)
			return msg
		}
		_, err := partyOf(host, algorithm).Join(keysOf(columns[host.Rank()]), options)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return received
}

func TestMessagesShowOnlyTheNumbersOfRows(t *testing.T) {
	for name, algorithm := range algorithms {
		seen := map[string]bool{}
		var lengths []string
		for _, kinds := range []int{2, 1000, 1000} {
			columns := sides(40, 30, kinds)
			received := transcript(t, algorithm, columns, JoinOptions{LeftLearns: true})
			length := ""
			for _, msg := range slices.Concat(received[:]...) {
				length += fmt.Sprint(len(msg), " ")
				for piece := range slices.Chunk(msg, 16) {
					if len(piece) == 16 && seen[string(piece)] {
						t.Fatalf("%s: %x travels twice", name, piece)
					}
					seen[string(piece)] = true
				}
				for _, key := range slices.Concat(columns[:]...) {
					if hash := sha256.Sum256([]byte(key)); key != "" && bytes.Contains(msg, []byte(key)) || bytes.Contains(msg, hash[:8]) {
						t.Fatalf("%s: %q shows", name, key)
					}
				}
			}
			lengths = append(lengths, length)
		}
		if len(slices.Compact(lengths)) != 1 {
			t.Errorf("%s: the lengths depend on the keys: %q", name, lengths)
		}
	}
}

// damagedJoin runs a join in which one party's nth message is changed on arrival.
func damagedJoin(algorithm Algorithm, victim, nth int, damage func([]byte) []byte) (hit bool, err error) {
	columns := sides(6, 5, 4)
	_, err = mpctest.Run(2, func(host *mpctest.Party) error {
		host.Account = memory.NewRoot(64 << 20)
		if host.Rank() == victim {
			host.Intercept = func(_ int, msg []byte) []byte {
				if nth--; nth == -1 {
					hit = true
					return damage(msg)
				}
				return msg
			}
		}
		_, err := partyOf(host, algorithm).Join(keysOf(columns[host.Rank()]), JoinOptions{LeftOuter, true, true})
		return err
	})
	return hit, err
}

func TestAMessageOfTheWrongLengthIsAnError(t *testing.T) {
	t.Parallel()
	for name, algorithm := range algorithms {
		for victim := range 2 {
			for nth := 0; ; nth++ {
				hit, err := damagedJoin(algorithm, victim, nth, func(msg []byte) []byte { return msg[1:] })
				if !hit {
					break
				}
				if !errors.Is(err, mpc.ErrProtocol) {
					t.Errorf("%s: message %d to party %d: got %v", name, nth, victim, err)
				}
			}
		}
	}
}

// FuzzDamagedMessage looks for a panic or a hang. A changed message of the right
// length may go unnoticed: the parties are trusted to follow the protocol.
func FuzzDamagedMessage(f *testing.F) {
	for nth := range uint8(4) {
		f.Add(true, nth%2 == 0, nth, []byte{0xff, 0, 0, 0x7f, 1})
		f.Add(false, nth%2 == 1, nth, []byte{0, 0, 0, 0, 0, 0, 0, 0x80})
	}
	f.Fuzz(func(t *testing.T, curve, left bool, nth uint8, noise []byte) {
		algorithm, victim := map[bool]Algorithm{true: ECDH}[curve], map[bool]int{false: 1}[left]
		hit, err := damagedJoin(algorithm, victim, int(nth%8), func(msg []byte) []byte {
			for i, b := range noise {
				msg[len(msg)-1-i%len(msg)] ^= b
			}
			return msg
		})
		if !hit && err != nil {
			t.Fatal(err)
		}
	})
}

func TestPartiesThatDisagreeFail(t *testing.T) {
	_, err := mpctest.Run(2, func(host *mpctest.Party) error {
		_, err := partyOf(host, Algorithm(host.Rank())).In(keysOf([]string{"a"}))
		return err
	})
	if !errors.Is(err, mpc.ErrProtocol) {
		t.Errorf("got %v", err)
	}
}

func TestKeysHashOntoTheCurveAndNotItsTwist(t *testing.T) {
	keys, points := make([]mpc.Block, 100), make([]x25519.Key, 100)
	for i := range keys {
		keys[i][0] = uint64(i)
	}
	hashToCurve(points, keys)
	prime := new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 255), big.NewInt(19))
	for i, point := range points {
		slices.Reverse(point[:])
		u := new(big.Int).SetBytes(point[:])
		square := new(big.Int).Add(u, big.NewInt(486662))
		square.Mul(square.Add(square.Mul(square, u), big.NewInt(1)), u)
		if big.Jacobi(square, prime) != 1 {
			t.Errorf("key %d is off the curve", i)
		}
	}
}
