//go:build !amd64 || purego

package simd

func unpackVector([]uint32, []byte, int, int, uint32) (done int, ok bool) { return 0, true }

func pickVector(_, _, _ []uint32) (done int) { return 0 }

func keepCodesVector(_, _, _, _ []uint32) (done, kept int) { return 0, 0 }

func spreadVector[T any](_, _ []T, _ []uint64, _ T) (done, used int) { return 0, 0 }

func unsnappyVector(_, _ []byte, written, read int) (int, int) { return written, read }

func viewPrefixed([]StringView, []byte, []uint32, *[14]StringView) (end int) { return 0 }

func validUTF8(*byte, int, *[3][16]uint8) bool { return false }

func gatherNear(_, _ []int64, _ []uint32) (done int) { return 0 }

func selectMembers([]uint32, []int64, int64, []uint64) (kept int) { return 0 }
