// Package dynamic holds runtime filters: what a join or a top-n learns while a query
// runs, for scans to drop rows by. It is not a supported API.
package dynamic

import (
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/format"
)

// A Registry passes filters from operators to the scans of one instance. The zero
// value is ready to use.
type Registry struct {
	filters sync.Map // plan.FilterID to *atomic.Pointer[format.KeyFilter]
}

func (r *Registry) slot(id plan.FilterID) *atomic.Pointer[format.KeyFilter] {
	slot, _ := r.filters.LoadOrStore(id, new(atomic.Pointer[format.KeyFilter]))
	return slot.(*atomic.Pointer[format.KeyFilter])
}

// Publish sets a filter, or replaces it with a tighter one.
func (r *Registry) Publish(id plan.FilterID, filter format.KeyFilter) { r.slot(id).Store(&filter) }

// Watch returns a format.DynamicFilter's Current.
func (r *Registry) Watch(id plan.FilterID) func() format.KeyFilter {
	slot := r.slot(id)
	return func() format.KeyFilter {
		if filter := slot.Load(); filter != nil {
			return *filter
		}
		return nil
	}
}
