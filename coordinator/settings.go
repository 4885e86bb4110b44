package coordinator

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/planner/distribute"
)

// settings are what SET changes. A statement takes a copy.
type settings struct {
	applicationName  string
	traceParent      string
	joinDistribution string
	zone             *time.Location
	schemas          []string // replaced, never changed
	statementTimeout time.Duration
	idleTimeout      time.Duration
	resultHold       int64
	rewrites         bool
	useViews         bool
	viewStaleness    time.Duration
	worker           plan.Settings
	client           clientSettings
}

func (c *Coordinator) defaultSettings() settings {
	return settings{
		joinDistribution: distribute.Auto,
		zone:             time.UTC,
		schemas:          []string{bind.DefaultSchema},
		idleTimeout:      c.config.IdleTimeout,
		resultHold:       holdInMemory,
		rewrites:         true,
		useViews:         true,
	}
}

// A setting gives a name to a part of settings. show prints what set reads.
type setting struct {
	name, description string
	show              func(*settings) string
	set               func(*settings, string) error
}

var allSettings = append([]setting{
	field("application_name", "The client's name for itself.",
		func(s *settings) *string { return &s.applicationName }, func(v string) (string, error) { return v, nil }, verbatim),
	fixed("client_encoding", "The encoding of all text.", "UTF8", "UTF-8", "'UTF-8'", "unicode", "SQL_ASCII"),
	fixed("DateStyle", "How dates are printed.", "ISO, MDY", "ISO"),
	field("idle_result_timeout", "Cancels a query whose result goes unread for this long; 0 never does.",
		func(s *settings) *time.Duration { return &s.idleTimeout }, parseDuration, formatDuration),
	fixed("IntervalStyle", "How intervals are printed.", "postgres"),
	field("join_distribution", "How a join's inputs meet, where both ways are valid: auto, broadcast or shuffle.",
		func(s *settings) *string { return &s.joinDistribution }, oneOf(distribute.Auto, distribute.Broadcast, distribute.Shuffle), verbatim),
	field("materialized_view_staleness", "How far behind its tables a materialized view may be, and still answer a query of them.",
		func(s *settings) *time.Duration { return &s.viewStaleness }, parseDuration, formatDuration),
	field("result_hold", "How much of a result is held back, so that the query can survive a lost worker: a size, or all.",
		func(s *settings) *int64 { return &s.resultHold }, parseHold, formatHold),
	field("search_path", "The schemas in which a bare name is looked for.",
		func(s *settings) *[]string { return &s.schemas }, parseSchemas, formatSchemas),
	fixed("server_encoding", "The encoding of all text.", "UTF8"),
	fixed("server_version", "The release of PostgreSQL whose SQL is spoken.", "18.0"),
	fixed("standard_conforming_strings", "A backslash in '...' is an ordinary character.", "on", "true"),
	field("statement_timeout", "Cancels a statement that takes longer; 0 never does.",
		func(s *settings) *time.Duration { return &s.statementTimeout }, parseDuration, formatDuration),
	{
		name: "TimeZone", description: "The zone in which a timestamptz is read and printed.",
		show: func(s *settings) string { return cmp.Or(s.worker.TimeZone, "UTC") },
		set: func(s *settings, value string) error {
			zone, err := types.LoadZone(value)
			if err != nil {
				return errors.New("an IANA name such as Europe/Paris")
			}
			s.zone, s.worker.TimeZone = zone, value
			return nil
		},
	},
	field("traceparent", "The W3C trace context that the session's queries join.",
		func(s *settings) *string { return &s.traceParent }, parseTraceParent, verbatim),
	field("use_materialized_views", "Whether a query is answered from the materialized views that cover it.",
		func(s *settings) *bool { return &s.useViews }, parseBool, formatBool),

	field("debug.batch_rows", "For tests: the most rows in a source's batch; 0 is the default.",
		func(s *settings) *int { return &s.worker.BatchRows }, upTo(vector.MaxRows), strconv.Itoa),
	field("debug.block_bytes", "For tests: the most bytes in an exchange block; 0 is the default.",
		func(s *settings) *int { return &s.worker.BlockBytes }, upTo(1<<20), strconv.Itoa),
	field("debug.force_spill", "For tests: every operator that can spill does.",
		func(s *settings) *bool { return &s.worker.ForceSpill }, parseBool, formatBool),
	field("debug.rewrites", "For tests: off applies only the rewrites that a plan cannot run without.",
		func(s *settings) *bool { return &s.rewrites }, parseBool, formatBool),
	field("debug.zero_hashes", "For tests: every key collides in the hash tables.",
		func(s *settings) *bool { return &s.worker.ZeroHashes }, parseBool, formatBool),
}, settingsForClients...)

// field makes a setting of one field. An error from parse says what it wants.
func field[T any](name, description string, of func(*settings) *T, parse func(string) (T, error), format func(T) string) setting {
	return setting{
		name: name, description: description,
		show: func(s *settings) string { return format(*of(s)) },
		set: func(s *settings, text string) error {
			value, err := parse(text)
			if err == nil {
				*of(s) = value
			}
			return err
		},
	}
}

// fixed makes a setting that clients ask about, and that has one value under some spellings.
func fixed(name, description string, spellings ...string) setting {
	return setting{
		name: name, description: description,
		show: func(*settings) string { return spellings[0] },
		set: func(_ *settings, text string) error {
			if slices.ContainsFunc(spellings, func(spelling string) bool { return strings.EqualFold(spelling, text) }) {
				return nil
			}
			return sqlerr.Unsupported("a value of %s other than %q", name, spellings[0])
		},
	}
}

func findSetting(name string) (*setting, error) {
	i := slices.IndexFunc(allSettings, func(s setting) bool { return strings.EqualFold(s.name, name) })
	if i < 0 {
		hint := "SHOW ALL lists the settings."
		switch name {
		case "tables":
			hint = `The shell's \d lists the tables, as does information_schema.tables.`
		case "threads", "memory_limit", "work_mem", "max_parallel_workers_per_gather":
			hint = "The flags --threads and --memory size each worker."
		}
		return nil, sqlerr.New(sqlerr.UndefinedObject, "unrecognized configuration parameter %q", name).WithHint("%s", hint)
	}
	return &allSettings[i], nil
}

func (s *settings) set(name, value string) error {
	found, err := findSetting(name)
	if err != nil {
		return err
	}
	if err = found.set(s, value); err == nil || sqlerr.CodeOf(err) == sqlerr.FeatureNotSupported {
		return err
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for parameter %q: %q", found.name, value).WithHint("It takes %v.", err)
}

func (s *settings) show(name string) (string, error) {
	found, err := findSetting(name)
	if err != nil {
		return "", err
	}
	return found.show(s), nil
}

var settingFields = catalog.TextFields("name", "setting", "description")

// relation returns the result of SHOW name, or of SHOW ALL for "".
func (s *settings) relation(name string) (columns []types.Field, rows [][]types.Value, err error) {
	if name == "" {
		for _, each := range allSettings {
			rows = append(rows, catalog.TextRow(each.name, each.show(s), each.description))
		}
		return settingFields, rows, nil
	}
	found, err := findSetting(name)
	if err != nil {
		return nil, nil, err
	}
	return catalog.TextFields(found.name), append(rows, catalog.TextRow(found.show(s))), nil
}
