package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/metric"
)

// A Gauge is one figure of a snapshot of type T.
type Gauge[T any] struct {
	Name, Help string
	// Total marks a figure that only grows.
	Total bool
	Value func(T) float64
}

// Observe has meter take one snapshot for each scrape, and report the gauges of it.
func Observe[T any](meter metric.Meter, snapshot func(context.Context) T, gauges ...Gauge[T]) (err error) {
	instruments := make([]metric.Observable, len(gauges))
	for i, g := range gauges {
		if help := metric.WithDescription(g.Help); g.Total {
			instruments[i], err = meter.Float64ObservableCounter(g.Name, help)
		} else {
			instruments[i], err = meter.Float64ObservableGauge(g.Name, help)
		}
		if err != nil {
			return err
		}
	}
	_, err = meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		now := snapshot(ctx)
		for i, g := range gauges {
			o.ObserveFloat64(instruments[i].(metric.Float64Observable), g.Value(now))
		}
		return nil
	}, instruments...)
	return err
}
