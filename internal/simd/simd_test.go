package simd

import "testing"

// eachLevel runs check once with each instruction set that this processor has,
// and once with none.
func eachLevel(t *testing.T, check func(t *testing.T)) {
	t.Helper()
	defer func() { useAVX2, useAVX512 = detect() }()
	for _, turnOff := range []*bool{&useAVX512, &useAVX2} {
		if *turnOff {
			t.Run(Level(), check)
			*turnOff = false
		}
	}
	t.Run(Level(), check)
}

func TestDisable(t *testing.T) {
	eachLevel(t, func(t *testing.T) {
		Disable()
		if Level() != "none" {
			t.Errorf("level is %s after Disable", Level())
		}
	})
}
