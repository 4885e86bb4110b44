//go:build !purego

package simd

//go:noescape
func gatherNear(dst, src []int64, rows []uint32) (done int)

//go:noescape
func selectMembers(rows []uint32, values []int64, low int64, set []uint64) (kept int)
