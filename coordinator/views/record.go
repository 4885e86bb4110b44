package views

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A Record is what the catalog keeps of a view besides its table and its definition. Its
// JSON is a stored format.
type Record struct {
	// Table holds the view's rows, and has its name, owner and grants.
	Table plan.TableID `json:"table"`
	Options
	// Zone and Created are the time zone and the clock under which it is always evaluated.
	Zone    string    `json:"zone"`
	Created time.Time `json:"created"`
	Progress
}

// Progress is the part of a Record that commits with each epoch's rows.
type Progress struct {
	// Epoch counts the epochs that have been committed. Refreshed is when the last began.
	Epoch     int64     `json:"epoch"`
	Refreshed time.Time `json:"refreshed,omitzero"`
	// Built is when the last began that filled the view anew.
	Built time.Time `json:"built,omitzero"`
	// Through is the commit as of which the view has read tables, as opposed to other views.
	Through plan.Commit `json:"through"`
	// Complete is the last time at which the view is known to have lacked no commit.
	Complete time.Time `json:"complete,omitzero"`
	// Offsets have, for each native source, the last commit whose changes are in the view.
	Offsets map[plan.TableID]plan.Commit `json:"offsets,omitempty"`
	// Polled says that it reads files or plain views, whose changes no commit announces.
	Polled bool `json:"polled,omitempty"`

	// Reason is why it is refreshed in full; "" if it is incremental.
	Reason string `json:"reason,omitempty"`
	// Format identifies what the view and its State hold. It is "" if it is not populated.
	Format string         `json:"format,omitempty"`
	State  []plan.TableID `json:"state,omitempty"`
	// Offer is the name of the view's offer, if it has one.
	Offer string `json:"offer,omitempty"`
}

// fileVersions have, for each of a view's sources, the files that are in it, by path.
type fileVersions []map[string]string

var (
	records = catalog.Kind[Record]("view maintenance") // by key
	// consumed are apart from the records, since most epochs do not change them.
	consumed = catalog.Kind[fileVersions]("view files") // likewise
	// builtHere marks the views whose offsets are commits of this cluster's.
	builtHere = catalog.LocalKind[struct{}]("view build")
)

func key(view plan.TableID) string { return fmt.Sprintf("%016x", int64(view)) }

func (r Record) ref() catalog.Ref { return records.Ref(key(r.Table)) }

// RecordOf returns the record of the view whose rows are in a table.
func RecordOf(state *catalog.State, table plan.TableID) (Record, bool) {
	return records.Get(state, key(table))
}

// Records returns those of all views, oldest first.
func Records(state *catalog.State) (all []Record) {
	for _, r := range records.All(state) {
		all = append(all, r)
	}
	return all
}

// Populated reports whether the view has been filled, and so can be read.
func (r Record) Populated() bool { return r.Format != "" }

// Mode is "incremental" or "full".
func (r Record) Mode() string {
	if r.Reason != "" {
		return "full"
	}
	return "incremental"
}

func (r Record) tables() []plan.TableID { return append([]plan.TableID{r.Table}, r.State...) }

func (r Record) sources() []plan.TableID { return slices.Sorted(maps.Keys(r.Offsets)) }

// restored reports whether the view has come from a backup, which does not say what it lacks.
func (r Record) restored(state *catalog.State) bool {
	_, here := builtHere.Get(state, key(r.Table))
	return r.Populated() && !here
}

// lastChange returns the newest commit to a native source that is not in the view, or 0.
func (r Record) lastChange(state *catalog.State) (last plan.Commit) {
	if r.restored(state) {
		return max(state.Commit(), 1)
	}
	for source, offset := range r.Offsets {
		if changed := state.Usage(source).Changed; changed > offset {
			last = max(last, changed)
		}
	}
	return last
}

// Options are a view's WITH options. The zero value has the defaults.
type Options struct {
	// Manual leaves it to REFRESH. Otherwise Interval is the least time between refreshes.
	Manual   bool          `json:"manual,omitempty"`
	Interval time.Duration `json:"interval,omitempty"`
	Paused   bool          `json:"paused,omitempty"`
	// MaxScanRows and MaxExecMillis bound an epoch, but for one of a single commit.
	MaxScanRows   int64 `json:"max_scan_rows,omitempty"`
	MaxExecMillis int64 `json:"max_exec_millis,omitempty"`
}

// The defaults of the bounds on an epoch.
const (
	DefaultMaxScanRows   = 100_000
	DefaultMaxExecMillis = 1000
)

const (
	maxBound                 = 1 << 40
	minInterval, maxInterval = time.Millisecond, 366 * 24 * time.Hour
)

// follows reports whether the view is to take in every change at once.
func (r Record) follows() bool { return r.scheduled() && r.Interval == 0 }

func (r Record) scheduled() bool { return r.Populated() && !r.Manual && !r.Paused }

// refresh returns the option of that name.
func (o Options) refresh() string {
	switch {
	case o.Manual:
		return "manual"
	case o.Interval > 0:
		return types.Format(types.Interval, types.DurationValue(types.Duration{Micros: o.Interval.Microseconds()}), nil)
	}
	return "continuous"
}

// with returns o with some options set, and others back at their defaults.
func (o Options) with(set map[string]string, reset []string) (Options, error) {
	defaults := map[string]string{"refresh": "continuous", "paused": "false",
		"max_scan_rows": strconv.Itoa(DefaultMaxScanRows), "max_exec_millis": strconv.Itoa(DefaultMaxExecMillis)}
	for _, name := range slices.Concat(reset, slices.Sorted(maps.Keys(set))) {
		value, known := defaults[name]
		if !known {
			return o, sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized option %q of a materialized view", name).
				WithHint("The options are %s.", strings.Join(slices.Sorted(maps.Keys(defaults)), ", "))
		}
		if given, ok := set[name]; ok {
			value = given
		}
		if wanted := o.set(name, value); wanted != "" {
			return o, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value %q for option %q", value, name).WithHint("It takes %s.", wanted)
		}
	}
	return o, nil
}

// set returns what the option takes, if value is not that.
func (o *Options) set(name, value string) (wanted string) {
	switch name {
	case "refresh":
		o.Manual, o.Interval = strings.EqualFold(value, "manual"), 0
		if o.Manual || strings.EqualFold(value, "continuous") {
			return ""
		}
		parsed, err := types.Parse(types.Interval, value, nil)
		micros := parsed.Duration().Span()
		if err != nil || !micros.IsInt64() || int64(micros.Lo) < minInterval.Microseconds() || int64(micros.Lo) > maxInterval.Microseconds() {
			return "'continuous', 'manual', or an interval from a millisecond to a year, such as '5 minutes'"
		}
		o.Interval = time.Duration(micros.Lo) * time.Microsecond
	case "paused":
		parsed, err := types.Parse(types.Bool, value, nil)
		if o.Paused = parsed.Bool(); err != nil {
			return "true or false"
		}
	default:
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || n < 1 || n > maxBound {
			return fmt.Sprintf("a whole number from 1 to %d", int64(maxBound))
		}
		if name == "max_scan_rows" {
			o.MaxScanRows = n
		} else {
			o.MaxExecMillis = n
		}
	}
	return ""
}
