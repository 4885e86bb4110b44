//go:build !amd64 || purego

package simd

// Without assembly these are never called.

func between32([]uint64, []int32, int32, int32)                   {}
func between64([]uint64, []int64, int64, int64)                   {}
func compare32([]uint64, []int32, []int32, bool)                  {}
func compare64([]uint64, []int64, []int64, bool)                  {}
func lookupBits([]uint64, []uint32, *uint64, uint32, uint32)      {}
func matchViews([]uint64, []StringView, *StringView, *StringView) {}
func mayContain([]uint64, []StringView, int, byte, byte, byte)    {}
func maskRows([]uint32, []uint64, *[256][8]uint8)                 {}
func maskFromBytes([]uint64, []uint8)                             {}
func bytesFromMask([]uint64, []uint8)                             {}
func add64(_, _, _ []int64) bool                                  { return false }
func subtract64(_, _, _ []int64) bool                             { return false }
func multiplySmall(_, _, _ []int64) bool                          { return false }
func widen32([]int64, []int32)                                    {}
func countCharacters([]int32, []StringView)                       {}
