package web

import (
	"time"

	"github.com/querndb/quern/coordinator/history"
)

type view struct {
	Schema     string        `json:"schema"`
	Name       string        `json:"name"`
	Definition string        `json:"definition"`
	Mode       string        `json:"mode"`
	Reason     string        `json:"reason,omitempty"`
	Refresh    string        `json:"refresh"`
	State      string        `json:"state"`
	Lag        time.Duration `json:"lag_ns"`
	Epoch      int64         `json:"last_epoch"`
	EpochAt    time.Time     `json:"last_epoch_at,omitzero"`
	EpochTook  time.Duration `json:"last_epoch_ns"`
	Error      string        `json:"last_error,omitempty"`
	Rows       int64         `json:"rows"`
}

// views lists the materialized views that the viewer may read: first those that have failed.
// It also counts them, listed or not.
func (s *site) views(viewer history.Viewer) (listed []view, all int) {
	summaries, listed := s.c.MaterializedViews(viewer.User), []view{}
	for _, failed := range []bool{true, false} {
		for _, v := range summaries {
			if (v.Error != "") == failed && len(listed) < maxListed {
				listed = append(listed, view{
					Schema: v.Name.Schema, Name: v.Name.Name, Definition: history.Clip(v.Definition, listedSQLBytes),
					Mode: v.Mode, Reason: v.Reason, Refresh: v.Refresh, State: v.State, Lag: v.Lag,
					Epoch: v.Epoch, EpochAt: v.Refreshed, EpochTook: v.Took, Error: history.Clip(v.Error, listedSQLBytes), Rows: v.Rows,
				})
			}
		}
	}
	return listed, len(summaries)
}
