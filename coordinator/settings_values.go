package coordinator

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/querndb/quern/internal/bytesize"
	"github.com/querndb/quern/internal/telemetry"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

func verbatim(text string) string { return text }

func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if text = strings.ToLower(text); slices.Contains(choices, text) {
			return text, nil
		}
		return "", errors.New("one of " + strings.Join(choices, ", "))
	}
}

func upTo(most int) func(string) (int, error) {
	return func(text string) (int, error) {
		if n, err := strconv.Atoi(text); err == nil && n >= 0 && n <= most {
			return n, nil
		}
		return 0, fmt.Errorf("a whole number from 0 to %d", most)
	}
}

func parseBool(text string) (bool, error) {
	value, err := types.Parse(types.Bool, text, time.UTC)
	if err != nil {
		return false, errors.New("on or off")
	}
	return value.Bool(), nil
}

func formatBool(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

// timeUnits are PostgreSQL's, largest first.
var timeUnits = []struct {
	name   string
	length time.Duration
}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}, {"us", time.Microsecond}}

// parseDuration reads a bare number as milliseconds.
func parseDuration(text string) (time.Duration, error) {
	number := strings.TrimRight(text, "dhminsu ")
	name := strings.TrimSpace(text[len(number):])
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	for _, unit := range timeUnits {
		if unit.name != name && (name != "" || unit.name != "ms") {
			continue
		}
		if n *= float64(unit.length); err == nil && n >= 0 && n < math.MaxInt64/2 {
			return time.Duration(n), nil
		}
	}
	return 0, errors.New("a time such as 500ms, 30s, 5min or 2h")
}

func formatDuration(d time.Duration) string {
	if d == 0 {
		return "0"
	}
	for _, unit := range timeUnits {
		if d%unit.length == 0 {
			return fmt.Sprintf("%d%s", d/unit.length, unit.name)
		}
	}
	return fmt.Sprintf("%gus", float64(d)/float64(time.Microsecond))
}

func parseHold(text string) (int64, error) {
	if strings.EqualFold(text, "all") {
		return holdAll, nil
	}
	size, err := bytesize.Parse(text)
	if err != nil {
		return 0, errors.New("a size such as 16MiB, or all")
	}
	return size, nil
}

func formatHold(size int64) string {
	if size == holdAll {
		return "all"
	}
	return bytesize.Format(size)
}

// parseSchemas allows names that no schema has, as PostgreSQL does.
func parseSchemas(text string) ([]string, error) {
	if schemas, ok := planner.ParseNames(text); ok {
		return schemas, nil
	}
	return nil, errors.New("names of schemas, with commas between them")
}

func formatSchemas(schemas []string) string { return planner.FormatNames(schemas...) }

func parseTraceParent(text string) (string, error) {
	if text != "" && telemetry.TraceID(text) == "" {
		return "", errors.New("a W3C traceparent, 00-TRACE-SPAN-FLAGS, or ''")
	}
	return text, nil
}
