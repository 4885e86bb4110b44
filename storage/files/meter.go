package files

import (
	"context"
	"sync/atomic"
)

// A Meter counts the traffic with remote stores under one context.
type Meter struct {
	// Requests includes Retries.
	Requests, Retries atomic.Int64
	// Bytes are those of files that were received.
	Bytes atomic.Int64
}

type meterKey struct{}

// WithMeter returns a context whose calls, and the files that they open, count in m.
func WithMeter(ctx context.Context, m *Meter) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}

// MeterOf returns the meter of ctx, or one that nobody reads.
func MeterOf(ctx context.Context) *Meter {
	if m, ok := ctx.Value(meterKey{}).(*Meter); ok {
		return m
	}
	return new(Meter)
}
