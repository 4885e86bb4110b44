package views

import "context"

// A seat is a round's place among the epochs, or the builds, that may run at once. The zero
// value has none.
type seat struct{ among chan struct{} }

// take keeps the place that it has among those, or else leaves it and waits for one.
func (s *seat) take(ctx context.Context, among chan struct{}) error {
	if s.among == among {
		return nil
	}
	s.leave()
	select {
	case among <- struct{}{}:
		s.among = among
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *seat) leave() {
	if s.among != nil {
		<-s.among
		s.among = nil
	}
}
