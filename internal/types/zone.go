package types

import (
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // named zones must work on a host that has no zone files

	"github.com/querndb/quern/internal/sqlerr"
)

// zoneAbbreviations are fixed offsets, in minutes east of Greenwich.
var zoneAbbreviations = map[string]int{
	"UTC": 0, "UT": 0, "UCT": 0, "GMT": 0, "Z": 0, "ZULU": 0, "WET": 0, "BST": 60, "CET": 60, "MET": 60, "WAT": 60,
	"CEST": 120, "MEST": 120, "EET": 120, "IST": 120, "SAST": 120, "EEST": 180, "MSK": 180, "EAT": 180, "PKT": 300,
	"ICT": 420, "HKT": 480, "SGT": 480, "AWST": 480, "JST": 540, "KST": 540, "ACST": 570, "AEST": 600, "ACDT": 630,
	"AEDT": 660, "NZST": 720, "NZDT": 780, "NDT": -150, "BRT": -180, "ADT": -180, "NST": -210, "AST": -240,
	"EDT": -240, "EST": -300, "CDT": -300, "CST": -360, "MDT": -360, "MST": -420, "PDT": -420, "PST": -480,
	"AKDT": -480, "AKST": -540, "HST": -600,
}

var (
	namedZones sync.Map // by lower-case name
	posixZone  = regexp.MustCompile(`^(?:[A-Za-z]{3,}|<[^>]+>)?([-+]?)(\d{1,2}(?::\d\d){0,2})$`)
	zoneWord   = regexp.MustCompile(`[a-z]+`)
)

// LoadZone finds a time zone by its IANA name or its abbreviation, in any case,
// or as a POSIX offset such as UTC+3, which counts hours west of Greenwich.
// Loading the String of the result gives the same zone.
func LoadZone(name string) (*time.Location, error) {
	key := strings.ToLower(name)
	if zone, ok := namedZones.Load(key); ok {
		return zone.(*time.Location), nil
	}
	if zone := findNamedZone(name); zone != nil {
		namedZones.Store(strings.Clone(key), zone)
		return zone, nil
	}
	if m := posixZone.FindStringSubmatch(name); m != nil {
		if west, ok := parseOffset(m[2]); ok {
			if m[1] == "-" {
				west = -west
			}
			return time.FixedZone(strings.Clone(name), -west), nil
		}
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "time zone %q not recognized", name)
}

func findNamedZone(name string) *time.Location {
	upper := strings.ToUpper(name)
	if upper == "UTC" {
		return time.UTC
	}
	if minutes, ok := zoneAbbreviations[upper]; ok {
		return time.FixedZone(strings.Clone(upper), minutes*60)
	}
	if upper == "" || upper == "LOCAL" || upper == "LOCALTIME" { // these would differ between workers
		return nil
	}
	titled := zoneWord.ReplaceAllStringFunc(strings.ToLower(name), func(word string) string {
		switch word {
		case "of", "es", "au":
			return word
		case "us", "gmt", "utc":
			return strings.ToUpper(word)
		}
		return strings.ToUpper(word[:1]) + word[1:]
	})
	for _, spelling := range []string{name, titled, upper} {
		if zone, err := time.LoadLocation(strings.Clone(spelling)); err == nil {
			return zone
		}
	}
	return nil
}

// ZoneOffset returns how far zone's clocks are ahead of UTC at an instant, in
// microseconds. A nil zone is UTC.
func ZoneOffset(instant int64, zone *time.Location) int64 {
	if zone == nil || zone == time.UTC {
		return 0
	}
	_, seconds := time.UnixMicro(instant).In(zone).Zone()
	return int64(seconds) * MicrosPerSecond
}

// ToLocal returns what zone's clocks show at an instant.
func ToLocal(instant int64, zone *time.Location) int64 {
	if IsInfiniteTimestamp(instant) {
		return instant
	}
	return instant + ZoneOffset(instant, zone)
}

// FromLocal returns the instant at which zone's clocks show local. A time that
// they show twice is the later instant; one that they skip is read by the old offset.
func FromLocal(local int64, zone *time.Location) int64 {
	if zone == nil || zone == time.UTC || IsInfiniteTimestamp(local) {
		return local
	}
	if after := ZoneOffset(local+MicrosPerDay, zone); ZoneOffset(local-after, zone) == after {
		return local - after
	}
	return local - ZoneOffset(local-MicrosPerDay, zone)
}
