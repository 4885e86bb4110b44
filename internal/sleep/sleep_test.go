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
