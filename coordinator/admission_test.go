package coordinator

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
)

var short, large, small = demand{short: true}, demand{share: 0.5}, demand{share: 0.1}

type applicant struct {
	leave func()
	err   error
	// answered may be read while a timer can still set the others.
	answered atomic.Bool
}

func apply(ctx context.Context, a *admission, d demand) *applicant {
	q := &applicant{}
	go func() {
		q.leave, q.err = a.enter(ctx, d)
		q.answered.Store(true)
	}()
	synctest.Wait()
	return q
}

func (q *applicant) finish() {
	q.leave()
	synctest.Wait()
}

func TestLongQueriesWaitForMemoryInOrderAndShortOnesPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, ctx := newAdmission(8, 8), t.Context()
		first, second := apply(ctx, a, large), apply(ctx, a, small)
		third, fourth := apply(ctx, a, large), apply(ctx, a, small)
		if second.leave == nil || third.leave != nil || fourth.leave != nil {
			t.Fatal("the first two should run, and the others wait")
		}
		apply(ctx, a, short).finish()
		if first.finish(); third.leave == nil || fourth.leave == nil {
			t.Fatal("freed memory admitted nothing")
		}
	})
}

func TestShortQueriesShareALaneAndLeaveItIfTheyLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, ctx, middling := newAdmission(8, 8), t.Context(), demand{share: greatestShortShare, short: true}
		apply(ctx, a, middling)
		second, third, tiny := apply(ctx, a, middling), apply(ctx, a, middling), apply(ctx, a, short)
		if second.leave == nil || third.answered.Load() || tiny.leave == nil {
			t.Fatal("only the third should wait")
		}
		time.Sleep(shortTime)
		if synctest.Wait(); third.leave == nil {
			t.Error("it waits behind queries that proved long")
		}
	})
}

func TestAQueryThatRunsAloneHasOnlyTinyOnesBesideIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, ctx, middling := newAdmission(8, 8), t.Context(), demand{share: 0.1, short: true}
		before, alone, after := apply(ctx, a, middling), apply(ctx, a, demand{share: longLane, alone: true}), apply(ctx, a, middling)
		if alone.answered.Load() || after.answered.Load() {
			t.Fatal("only the first should run")
		}
		before.finish()
		if tiny := apply(ctx, a, short); !alone.answered.Load() || after.answered.Load() || !tiny.answered.Load() {
			t.Fatal("only the third should wait")
		}
		if alone.finish(); !after.answered.Load() {
			t.Error("the short lane stays taken")
		}
	})
}

func TestShortQueriesCannotStarveALongOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, ctx := newAdmission(1, 8), t.Context()
		running, long := apply(ctx, a, short), apply(ctx, a, large)
		overtakes := -1
		for ; long.leave == nil && overtakes <= maxOvertakes; overtakes++ {
			next := apply(ctx, a, short)
			running.finish()
			running = next
		}
		if overtakes != maxOvertakes {
			t.Errorf("it was passed %d times", overtakes)
		}
	})
}

func TestTheQueueIsBoundedAndACancelLeavesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmission(1, 1)
		ctx, cancel := context.WithCancel(t.Context())
		running, waiting := apply(ctx, a, short), apply(ctx, a, short)
		if refused := apply(ctx, a, short); sqlerr.CodeOf(refused.err) != sqlerr.ConfigurationLimit {
			t.Errorf("a full queue gave %v", refused.err)
		}
		cancel()
		synctest.Wait()
		running.finish()
		if running, queued := a.counts(); running+queued != 0 || !errors.Is(waiting.err, context.Canceled) {
			t.Errorf("%d run and %d wait; the cancelled one got %v", running, queued, waiting.err)
		}
	})
}

func TestALoweredBoundOnTheQueueRefusesOnlyNewcomersThatMustWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, ctx, whole := newAdmission(8, 2), t.Context(), demand{share: longLane}
		running, first, second := apply(ctx, a, whole), apply(ctx, a, whole), apply(ctx, a, whole)
		a.setBounds(8, 1)
		if refused := apply(ctx, a, whole); sqlerr.CodeOf(refused.err) != sqlerr.ConfigurationLimit {
			t.Errorf("a full queue gave %v", refused.err)
		}
		for i, q := range []*applicant{apply(ctx, a, short), running, first, second} {
			if q.leave == nil {
				t.Fatalf("query %d does not run: %v", i, q.err)
			}
			q.finish()
		}
	})
}
