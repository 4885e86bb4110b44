package coordinator

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/regions"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/step"
)

func openRegions(config Config, tables *catalog.Catalog) (*regions.Manager, error) {
	store := layoutStore{tables}
	return regions.New(regions.Config{
		Store: store, Needed: store.needed, Newest: func() plan.Commit { return tables.State().Commit() },
		ReplaceAfter: config.ReplaceAfter, Patience: config.WorkerWait, CallTimeout: config.WorkerTimeout,
		Complete: config.OwnWorkers || config.Dial == nil, Lasting: config.DataDir != "", Log: config.Log,
	})
}

// layouts has one record, of where the regions are.
var layouts = catalog.LocalKind[json.RawMessage]("layout")

const layoutName = "regions"

// A layoutStore is the catalog as a regions.Store.
type layoutStore struct{ *catalog.Catalog }

func (s layoutStore) Load() ([]byte, error) {
	layout, _ := layouts.Get(s.State(), layoutName)
	return layout, nil
}

func (s layoutStore) Save(layout []byte, gone []plan.RegionID) error {
	step.Reach("layout.decided")
	defer step.Reach("layout.saved")
	_, err := s.Commit(context.Background(), func(d *catalog.Draft) error {
		layouts.Put(d, layoutName, layout)
		for _, region := range gone {
			d.ForgetRegion(region)
		}
		return nil
	})
	return err
}

// needed also keeps the regions of a table that has outlived the name of its schema.
func (s layoutStore) needed(schema string, data []plan.RegionID) bool {
	state := s.State()
	if state.HasSchema(schema) {
		return true
	}
	for table := range state.Tables() {
		if slices.Contains(table.Regions, data[0]) {
			return true
		}
	}
	return false
}
