//go:build unix

package psi

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/cloudflare/circl/dh/x25519"

	"github.com/querndb/quern/internal/mpc/mpctest"
)

// BenchmarkJoin joins distinct keys, of which half match, with a result for both.
func BenchmarkJoin(b *testing.B) {
	for _, name := range []string{"ECDH", "OPRF"} {
		for _, n := range []int{20_000, 1_000_000} {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				mpctest.Measure(b, 2, func(host *mpctest.Party) error {
					keys := Keys{n, func(dst []byte, row int) []byte { return strconv.AppendInt(dst, int64(row+host.Rank()*n/2), 10) }}
					rows, err := partyOf(host, algorithms[name]).Join(keys, JoinOptions{Inner, true, true})
					if err == nil && len(rows) != n/2 {
						return fmt.Errorf("%d rows match", len(rows))
					}
					return err
				})
			})
		}
	}
}

// BenchmarkBareCurve does only the multiplications of an ECDH join of 20,000 keys
// a side: two a key at each party.
func BenchmarkBareCurve(b *testing.B) {
	mpctest.Measure(b, 2, func(*mpctest.Party) error {
		scalar, point := randomScalar(), x25519.Key{9}
		for range 2 * 20_000 {
			x25519.Shared(&point, &scalar, &point)
		}
		return nil
	})
}
