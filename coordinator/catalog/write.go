package catalog

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// A Write is what one statement has staged.
type Write struct {
	Statement plan.StatementID
	// Regions are those that hold a piece of it.
	Regions []plan.RegionID
	Tables  []TableWrite
}

// A TableWrite is the part of a Write in one table.
type TableWrite struct {
	// Table is as the plan had it. The commit fails if it has since been dropped, or has
	// gained a column for which the staged rows would have the wrong value.
	Table             *plan.Table
	Inserted, Deleted int64
	// Bytes is by how much the table grows; a rewrite takes off what it replaces.
	Bytes int64
	// Rewrite says that rows only moved, so that Inserted and Deleted are ignored.
	Rewrite bool
}

// Usage is what a native table holds.
type Usage struct {
	Rows int64 `json:"rows"`
	// Bytes includes deleted rows until they are rewritten.
	Bytes int64 `json:"bytes"`
	// Changed is the last commit that inserted or deleted rows, and Deleted the last that
	// deleted any or cleared the table. A rewrite is neither.
	Changed plan.Commit `json:"changed,omitempty"`
	Deleted plan.Commit `json:"deleted,omitempty"`
	// Rewritten is the last rewrite, after which rows have other ids.
	Rewritten plan.Commit `json:"rewritten,omitempty"`
}

// A verdict is the stored form of a cluster.Verdict.
type verdict struct {
	Commit    plan.Commit      `json:"commit"`
	Statement plan.StatementID `json:"statement,omitempty"`
	Cleared   []plan.TableID   `json:"cleared,omitempty"`
}

var (
	usages   = LocalKind[Usage]("usage")         // by tableKey
	reached  = LocalKind[plan.Commit]("reached") // by regionKey
	verdicts = LocalKind[verdict]("undelivered") // by verdictKey
)

func regionKey(region plan.RegionID) string { return strconv.Itoa(int(region)) }

func verdictKey(region plan.RegionID, commit plan.Commit) string {
	return fmt.Sprintf("%d/%016x", region, commit)
}

// Usage returns that of a native table.
func (s *State) Usage(table plan.TableID) Usage {
	usage, _ := usages.Get(s, tableKey(table))
	return usage
}

// Reached returns the last commit that has a verdict for a region, or 0. It serves as
// Split.Await for this state's snapshot and for every older one.
func (s *State) Reached(region plan.RegionID) plan.Commit {
	commit, _ := reached.Get(s, regionKey(region))
	return commit
}

// ReachedRegions returns the regions that any commit has reached.
func (s *State) ReachedRegions() (regions []plan.RegionID) {
	for key := range reached.All(s) {
		if region, err := strconv.ParseInt(key, 10, 32); err == nil {
			regions = append(regions, plan.RegionID(region))
		}
	}
	slices.Sort(regions)
	return regions
}

// Undelivered returns, in order, a region's verdicts that come after a commit. They may
// include some that were Delivered, which a region skips.
func (s *State) Undelivered(region plan.RegionID, after plan.Commit) (list []cluster.Verdict) {
	last := verdictKey(region, math.MaxInt64)
	for e := range s.from(verdicts.Ref(verdictKey(region, after+1))) {
		if e.Name > last {
			break
		}
		v := e.value.(verdict)
		list = append(list, cluster.Verdict{Commit: v.Commit, Statement: v.Statement, Cleared: v.Cleared})
	}
	return list
}

// record gives a write the next number.
func (d *Draft) record(write Write) error {
	commit := d.count(func(n *counters) { n.Commit++ }).Commit
	byRegion := map[plan.RegionID]verdict{}
	for _, region := range write.Regions {
		byRegion[region] = verdict{Statement: write.Statement}
	}
	seen := map[plan.TableID]bool{}
	for _, table := range d.cleared {
		if seen[table.ID] {
			continue
		}
		seen[table.ID] = true
		for _, region := range table.Regions {
			v := byRegion[region]
			v.Cleared = append(v.Cleared, table.ID)
			byRegion[region] = v
		}
		if d.Table(table.ID) != nil {
			usages.Put(d, tableKey(table.ID), Usage{Changed: commit, Deleted: commit, Rewritten: d.Usage(table.ID).Rewritten})
		}
	}
	d.cleared = nil
	for _, change := range write.Tables {
		if err := d.recheck(change); err != nil {
			return err
		}
		id := change.Table.Native.ID
		usages.Put(d, tableKey(id), d.Usage(id).after(change, commit))
	}
	for region, v := range byRegion {
		v.Commit = commit
		verdicts.Put(d, verdictKey(region, commit), v)
		reached.Put(d, regionKey(region), commit)
	}
	return nil
}

func (u Usage) after(change TableWrite, commit plan.Commit) Usage {
	u.Bytes = max(u.Bytes+change.Bytes, 0)
	if change.Rewrite {
		u.Rewritten = commit
		return u
	}
	u.Rows += change.Inserted - change.Deleted
	if change.Inserted > 0 || change.Deleted > 0 {
		u.Changed = commit
	}
	if change.Deleted > 0 {
		u.Deleted = commit
	}
	return u
}

// recheck makes sure that a write still fits its table. A new row may lack a column that
// was added meanwhile, if it is then like the rows that were there. One that replaces
// another may not, since it would lose that row's value.
func (s *State) recheck(change TableWrite) error {
	planned := change.Table
	table := s.Table(planned.Native.ID)
	if table == nil {
		return sqlerr.New(sqlerr.UndefinedTable, "relation %q was dropped while the statement ran", planned.Name)
	}
	if change.Inserted == 0 && !change.Rewrite {
		return nil
	}
	var last plan.FieldID
	for _, field := range planned.Native.Fields {
		last = max(last, field.ID)
	}
	for _, column := range table.Columns {
		lacksValue := column.Absent.IsNull() && (column.NotNull || column.Default != "")
		if column.ID > last && (change.Rewrite || change.Deleted > 0 || lacksValue) {
			return sqlerr.New(sqlerr.SerializationFailure, "column %q was added to relation %q while the statement ran", column.Name, planned.Name).
				WithHint("Run the statement again.")
		}
	}
	return nil
}

// ForgetRegion drops what is kept about the commits of a region that no table has any more.
func (d *Draft) ForgetRegion(region plan.RegionID) {
	d.forgetVerdicts(region, math.MaxInt64)
	d.remove(reached.Ref(regionKey(region)))
}

func (d *Draft) forgetVerdicts(region plan.RegionID, through plan.Commit) {
	var refs []Ref
	last := verdictKey(region, through)
	for e := range d.from(verdicts.Ref(verdictKey(region, 0))) {
		if e.Name > last {
			break
		}
		refs = append(refs, e.Ref)
	}
	for _, ref := range refs {
		d.remove(ref)
	}
}

// Delivered notes that a region has taken its verdicts up to a commit. They are forgotten
// with the next write, so this costs none of its own.
func (c *Catalog) Delivered(region plan.RegionID, through plan.Commit) {
	c.delivered.mu.Lock()
	defer c.delivered.mu.Unlock()
	c.delivered.through[region] = max(c.delivered.through[region], through)
}

// deliveries are those that the state does not show yet.
type deliveries struct {
	mu      sync.Mutex
	through map[plan.RegionID]plan.Commit
}

func (d *deliveries) pending() map[plan.RegionID]plan.Commit {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.through)
}

func (d *deliveries) forgotten(done map[plan.RegionID]plan.Commit) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.through, func(region plan.RegionID, through plan.Commit) bool { return done[region] == through })
}
