package simd

// GatherNear sets dst[i] to src[rows[i]] for as long as the rows lie close together,
// as those of a small dictionary or of a dense selection do. It returns how many it
// set, and leaves the rest, and any row out of range, to the caller.
func GatherNear(dst, src []int64, rows []uint32) (done int) {
	if !useAVX512 || len(rows) < 16 || len(src) == 0 || len(src) >= 1<<31 {
		return 0
	}
	return gatherNear(dst[:len(rows)], src, rows[:len(rows)&^15])
}

// SelectMembers writes to rows the number of each of the first done values for which
// bit value-low of set is 1, and returns how many it wrote. A value outside the set
// reads its last bit. The other values are left to the caller.
func SelectMembers(rows []uint32, values []int64, low int64, set []uint64) (done, kept int) {
	done = len(values) &^ 15
	if !useAVX512 || done == 0 || len(set) == 0 || len(set) > 1<<25 {
		return 0, 0
	}
	return done, selectMembers(rows[:done], values[:done], low, set)
}
