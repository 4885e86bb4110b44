package coordinator

import (
	"slices"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
)

// suspects are the workers that one query's attempts avoid, although they answer their
// heartbeats.
type suspects struct {
	// full has run out of disk.
	full *member
	// isolated may be cut off from its peers alone, and tried have been thought so.
	isolated *member
	tried    []*member
	// unexplained counts the losses after which every worker was as before.
	unexplained int
}

// without removes the suspects from workers, but never the last worker.
func (s *suspects) without(workers []*member) []*member {
	for _, suspect := range []*member{s.full, s.isolated} {
		if i := slices.Index(workers, suspect); i >= 0 && len(workers) > 1 {
			workers = slices.Delete(workers, i, i+1)
		}
	}
	return workers
}

// noteUnexplained picks the next worker to leave out: one whose address the loss names,
// or else, from the second loss on, each in turn.
func (s *suspects) noteUnexplained(loss error, workers []*member) {
	s.unexplained++
	untried := slices.DeleteFunc(slices.Clone(workers), func(w *member) bool { return slices.Contains(s.tried, w) })
	words := strings.Fields(loss.Error())
	named := slices.IndexFunc(untried, func(w *member) bool {
		return slices.Contains(words, w.registration.Exchange) || slices.Contains(words, w.registration.DataNode)
	})
	if s.isolated = nil; named >= 0 || s.unexplained > 1 && len(untried) > 0 {
		s.isolated = untried[max(named, 0)]
		s.tried = append(s.tried, s.isolated)
	}
}

// excuse reports whether a, which may be nil, failed for one worker's full disk and is
// worth repeating without it. After a second, it is the query that is too large.
func (s *suspects) excuse(a *attempt) bool {
	if a == nil || s.full != nil || len(a.workers) == 1 {
		return false
	}
	_, fault := a.ownFault()
	return fault != nil && sqlerr.CodeOf(fault) == sqlerr.DiskFull
}
