package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/querndb/quern/coordinator/history"
)

const (
	// The overview lists this many queries and views, with this much of their text.
	maxListed, listedSQLBytes = 100, 300
	// progressTimeout keeps a frozen worker from freezing the page.
	progressTimeout = time.Second
)

type overview struct {
	Version string          `json:"version"`
	User    string          `json:"user"`
	Levels  levels          `json:"levels"`
	Workers []worker        `json:"workers"`
	Queries []history.Query `json:"queries"`
	// Matches counts the queries that passed the filter, listed or not.
	Matches   int    `json:"matches"`
	Views     []view `json:"views"`
	ViewCount int    `json:"view_count"`
}

type levels struct {
	Running  int `json:"running"`
	Queued   int `json:"queued"`
	Sessions int `json:"sessions"`
}

type worker struct {
	Name       string  `json:"name"`
	Mode       string  `json:"mode"`
	Threads    int     `json:"threads"`
	Instances  int     `json:"instances"`
	CPU        float64 `json:"cpu_percent"`
	Memory     int64   `json:"memory_bytes"`
	Reserved   int64   `json:"reserved_bytes"`
	SpillFiles int     `json:"spill_files"`
	FreeDisk   int64   `json:"free_disk_bytes"`
	// Node is 0 for a worker that holds no native tables.
	Node     int32 `json:"node"`
	Replicas int   `json:"replicas"`
	Leads    int   `json:"leads"`
	Jobs     []job `json:"jobs"`
}

type job struct {
	ID       string    `json:"id"`
	Kind     string    `json:"kind"`
	State    string    `json:"state"`
	Start    time.Time `json:"start"`
	Progress float64   `json:"progress"`
}

// overview lists first the queries that run, and then the newest or, with sort=slowest,
// the slowest. The parameter "find" filters them.
func (s *site) overview(r *http.Request) (any, error) {
	viewer, now := viewerOf(r), s.c.Levels()
	o := overview{Version: s.version, User: viewer.User, Levels: levels{now.Running, now.Queued, now.Sessions}, Workers: s.workers(viewer)}
	o.Views, o.ViewCount = s.views(viewer)

	queries := s.c.Queries(r.Context(), viewer)
	if find := strings.ToLower(r.FormValue("find")); find != "" {
		queries = slices.DeleteFunc(queries, func(q history.Query) bool {
			return !slices.ContainsFunc([]string{q.ID, q.User, q.Application, string(q.State), q.SQLState, q.TraceID, q.SQL},
				func(field string) bool { return strings.Contains(strings.ToLower(field), find) })
		})
	}
	if r.FormValue("sort") == "slowest" {
		slices.SortStableFunc(queries, func(a, b history.Query) int { return cmp.Compare(b.Elapsed, a.Elapsed) })
	}
	o.Matches, o.Queries = len(queries), []history.Query{}
	for _, ended := range []bool{false, true} {
		for _, q := range queries {
			if q.State.Ended() == ended && len(o.Queries) < maxListed {
				q.SQL = history.Clip(q.SQL, listedSQLBytes)
				o.Queries = append(o.Queries, q)
			}
		}
	}
	return o, nil
}

// workers shows jobs to administrators only, since a job belongs to no user of ours.
func (s *site) workers(viewer history.Viewer) []worker {
	workers := []worker{}
	for _, w := range s.c.Workers() {
		shown := worker{
			Name: w.Name, Mode: string(w.Mode), Threads: w.Threads, Instances: w.Instances, CPU: w.Load.CPUPercent,
			Memory: w.Memory, Reserved: w.ReservedBytes, SpillFiles: w.SpillFiles, FreeDisk: w.Load.FreeDiskBytes, Jobs: []job{},
			Node: int32(w.Node), Replicas: w.Replicas, Leads: w.Leads,
		}
		for _, j := range w.Jobs {
			if viewer.Admin {
				shown.Jobs = append(shown.Jobs, job(j))
			}
		}
		workers = append(workers, shown)
	}
	return workers
}

type queryPage struct {
	Query     history.Query      `json:"query"`
	Progress  float64            `json:"progress"`
	Operators []history.Operator `json:"operators"`
	Instances []history.Instance `json:"instances"`
}

func (s *site) query(r *http.Request) (any, error) {
	viewer, id := viewerOf(r), r.PathValue("id")
	q, profile, err := s.c.Profile(r.Context(), viewer, id)
	if err != nil {
		return nil, err
	}
	page := queryPage{Query: q, Operators: profile.Operators(), Instances: append([]history.Instance{}, profile.Instances...)}
	if q.State == history.Running {
		ctx, cancel := context.WithTimeout(r.Context(), progressTimeout)
		defer cancel()
		page.Progress = s.c.QueryProgress(ctx, viewer, id)
	}
	return page, nil
}

func (s *site) cancel(r *http.Request) (any, error) {
	return struct{}{}, s.c.CancelQuery(viewerOf(r), r.PathValue("id"))
}
