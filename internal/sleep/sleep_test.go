package sleep

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheFirstOfThreeEndsASleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		start, wake := time.Now(), make(chan struct{})
		time.AfterFunc(2*time.Minute, func() { close(wake) })
		check := func(got, want bool, at time.Duration) {
			t.Helper()
			if got != want || time.Since(start) != at {
				t.Errorf("got %v at %v, want %v at %v", got, time.Since(start), want, at)
			}
		}
		check(Unless(ctx, time.Minute, wake), true, time.Minute)
		check(Unless(ctx, 10*time.Minute, wake), false, 2*time.Minute)
		check(For(ctx, 2*time.Hour), false, time.Hour)
	})
}

func TestWakesDoNotAddUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wake := make(chan struct{}, 1)
		Wake(wake)
		Wake(wake)
		if Unless(t.Context(), time.Hour, wake) || !Unless(t.Context(), time.Hour, wake) {
			t.Error("only the first sleep should be cut short")
		}
	})
}

func TestPausesDoubleUpToTheLongest(t *testing.T) {
	b := Backoff{First: 3 * time.Second, Longest: 20 * time.Second}
	for earlier, want := range map[int]time.Duration{0: 3, 1: 6, 2: 12, 3: 20, 40: 20, 1000: 20} {
		if got := b.Pause(earlier); got != want*time.Second {
			t.Errorf("after %d others: got %v, want %d s", earlier, got, want)
		}
	}
}
