package seriespath

import (
	"slices"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
)

// The limits of a Set. Only the patterns with a wildcard are tried one by one.
const (
	MaxPatterns  = 1 << 16
	MaxWildcards = 256
)

// A Set is patterns, indexed to match the series of many devices: tables and views.
type Set struct {
	// named are the choices whose schema and device are literal, by those.
	named map[string]map[string][]choice
	wild  []choice
}

// A choice is the levels of a schema and a device, and perhaps of a column.
type choice []level

// ParseSet reads patterns with commas, and perhaps spaces after those, between them.
func ParseSet(text string) (*Set, error) {
	var patterns []Pattern
	for len(patterns) <= MaxPatterns {
		p, rest, err := parseFirst(text)
		if err != nil {
			return nil, err
		}
		if patterns = append(patterns, p); rest == "" {
			break
		}
		text = strings.TrimLeft(rest[1:], " \t\r\n")
	}
	return NewSet(patterns...)
}

// NewSet fails only past the limits.
func NewSet(patterns ...Pattern) (*Set, error) {
	if len(patterns) > MaxPatterns {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "at most %d paths can be given at once", MaxPatterns)
	}
	s, wildcards := &Set{named: map[string]map[string][]choice{}}, 0
	for _, p := range patterns {
		before := len(s.wild)
		for _, c := range slices.Concat(expand(p.levels, 2), expand(p.levels, 3)) {
			if !c[0].isLiteral() || !c[1].isLiteral() {
				s.wild = append(s.wild, c)
				continue
			}
			schema, device := c[0].parts[0], c[1].parts[0]
			if s.named[schema] == nil {
				s.named[schema] = map[string][]choice{}
			}
			s.named[schema][device] = append(s.named[schema][device], c)
		}
		if wildcards += min(len(s.wild)-before, 1); wildcards > MaxWildcards {
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "at most %d paths can have a wildcard for a schema or a table", MaxWildcards)
		}
	}
	return s, nil
}

// Prefix returns the start of the name of every device of a schema in which anything can
// match, or false if there can be none.
func (s *Set) Prefix(schema string) (prefix string, ok bool) {
	note := func(start string) {
		if !ok {
			prefix, ok = start, true
		}
		for !strings.HasPrefix(start, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	for device := range s.named[schema] {
		note(device)
	}
	for _, c := range s.wild {
		if c[0].matches(schema) {
			note(c[1].parts[0])
		}
	}
	return prefix, ok
}

// A Match is what a Set says of one device.
type Match struct {
	// Device says that its own path matches.
	Device  bool
	columns []level
}

// On matches a device.
func (s *Set) On(schema, device string) (m Match) {
	for _, choices := range [][]choice{s.named[schema][device], s.wild} {
		for _, c := range choices {
			switch {
			case !c[0].matches(schema) || !c[1].matches(device):
			case len(c) == 2:
				m.Device = true
			default:
				m.columns = append(m.columns, c[2])
			}
		}
	}
	return m
}

// Possible is false if neither the device nor any series that it might have matches.
func (m Match) Possible() bool { return m.Device || len(m.columns) > 0 }

// Has reports whether one of the device's series matches.
func (m Match) Has(column string) bool {
	return slices.ContainsFunc(m.columns, func(l level) bool { return l.matches(column) })
}
