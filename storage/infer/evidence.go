// Package infer finds the type of a column from the text of its values, and reads
// such text as that type. It is not a supported API.
//
// Inference never changes a value. A type is chosen only if it holds every value
// seen, in the one way that the value can be read; otherwise the column is text.
// A Parser then refuses any later value that the type would change.
package infer

import (
	"bytes"
	"strconv"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
)

const (
	// maxExactScale is the most decimals of a column that is numeric although their
	// number varies. With more, the values were printed from floats.
	maxExactScale = 6
	// maxWrittenScale is the most decimals that surely stay within a double's range.
	maxWrittenScale = 300
)

// readings is a set of ways to read a value.
type readings uint8

const (
	asBool       readings = 1 << iota
	asPoint               // 1,234.5
	asComma               // 1.234,5
	asDayFirst            // any date, with 03/04 in April
	asMonthFirst          // any date, with 03/04 in March
	asTime

	asNumber   = asPoint | asComma
	asDate     = asDayFirst | asMonthFirst
	asAnything = asBool | asNumber | asDate | asTime
)

// traits is a set of things that some value showed.
type traits uint16

const (
	sawExponent traits = 1 << iota
	sawNotFinite
	sawBeyondInt64
	sawBeyondFloat
	sawThousands
	sawShortLead // fewer than three digits before a thousands mark, unlike in a list
	sawOpenDate
	sawTime
	sawZone
	sawNoZone
)

// Evidence is what the values of a column have shown so far. The zero value has
// seen none.
type Evidence struct {
	seen     bool
	ruledOut readings
	traits   traits
	numbers  [2]numberEvidence // asPoint, asComma
}

type numberEvidence struct {
	seen                     bool
	traits                   traits
	whole, scale, leastScale int
}

func (e *numberEvidence) merge(other numberEvidence) {
	if !e.seen || other.seen && other.leastScale < e.leastScale {
		e.leastScale = other.leastScale
	}
	e.seen, e.traits = e.seen || other.seen, e.traits|other.traits
	e.whole, e.scale = max(e.whole, other.whole), max(e.scale, other.scale)
}

// Merge adds what other has seen.
func (e *Evidence) Merge(other *Evidence) {
	e.seen, e.ruledOut, e.traits = e.seen || other.seen, e.ruledOut|other.ruledOut, e.traits|other.traits
	e.numbers[0].merge(other.numbers[0])
	e.numbers[1].merge(other.numbers[1])
}

// Seen reports whether there has been a value.
func (e *Evidence) Seen() bool { return e.seen }

// IsText reports whether some value has ruled out every other type.
func (e *Evidence) IsText() bool { return e.ruledOut == asAnything }

func (e *Evidence) allows(r readings) bool { return r&^e.ruledOut != 0 }

// keep rules out all but the given readings.
func (e *Evidence) keep(r readings) { e.seen, e.ruledOut = true, e.ruledOut|asAnything&^r }

// Observe takes a value that could be anything, as in a CSV file. Blanks around it
// do not count, and a blank value fits every type.
func (e *Evidence) Observe(text []byte, given Spelling) {
	if e.IsText() {
		return
	}
	if text = trim(text); len(text) == 0 {
		return
	}
	var fits readings
	if e.allows(asPoint) && given.Decimal != ',' && e.observeNumber(0, text, '.', given.thousands('.')) {
		fits |= asPoint
	}
	if e.allows(asComma) && given.Decimal != '.' && e.observeNumber(1, text, ',', given.thousands(',')) {
		fits |= asComma
	}
	if fits == 0 {
		fits = e.observeMoment(text, given.Order)
	}
	if fits == 0 {
		if _, ok := parseBool(text); ok {
			fits = asBool
		}
	}
	e.keep(fits)
}

// ObserveNumber takes a number that is spelled as in SQL.
func (e *Evidence) ObserveNumber(text []byte) {
	if e.allows(asPoint) && e.observeNumber(0, text, '.', 0) {
		e.keep(asPoint)
	} else {
		e.keep(0)
	}
}

// ObserveString takes a value that is known to be text, unless it is a date or
// timestamp whose spelling, or the given order, says which part is the day.
func (e *Evidence) ObserveString(text []byte, order DateOrder) {
	var m moment
	if e.allows(asDate) && m.scan(text) && m.hasDate && (!m.open || order != "") {
		e.keep(e.observeMoment(text, order))
	} else {
		e.keep(0)
	}
}

// ObserveBool takes a value that is known to be a boolean.
func (e *Evidence) ObserveBool() { e.keep(asBool) }

func (e *Evidence) observeNumber(reading int, text []byte, mark, thousands byte) bool {
	if _, scale, ok := plainNumber(text, mark); ok && len(text) <= floatDigits {
		whole := len(text) - scale - min(scale, 1)
		e.numbers[reading].merge(numberEvidence{seen: true, whole: whole, scale: scale, leastScale: scale})
		return true
	}
	if isNotFinite(text) {
		e.traits |= sawNotFinite
		return true
	}
	var room [64]byte
	plain, n, ok := scanNumber(room[:0], text, mark, thousands)
	if !ok || n.code {
		return false
	}
	found := numberEvidence{seen: true, whole: n.whole, scale: n.scale, leastScale: n.scale}
	found.traits = when(n.exponent, sawExponent) | when(n.lead > 0, sawThousands) | when(n.lead == 1 || n.lead == 2, sawShortLead) |
		when(!n.holdsAsFloat(plain), sawBeyondFloat)
	if n.whole > types.NarrowPrecision {
		_, err := strconv.ParseInt(memory.AsString(plain), 10, 64)
		found.traits |= when(err != nil, sawBeyondInt64)
	}
	e.numbers[reading].merge(found)
	return true
}

func (e *Evidence) observeMoment(text []byte, order DateOrder) (fits readings) {
	var m moment
	if !e.allows(asDate|asTime) || !m.scan(text) || m.shortYear && order == "" {
		return 0
	}
	if !m.hasDate {
		return asTime
	}
	_, exists := m.days(DayFirst)
	if exists && order != MonthFirst {
		fits |= asDayFirst
	}
	if m.open {
		_, exists = m.days(MonthFirst)
	}
	if exists && order != DayFirst {
		fits |= asMonthFirst
	}
	e.traits |= when(m.open, sawOpenDate) | when(m.hasTime, sawTime) | when(m.hasZone, sawZone) | when(!m.hasZone, sawNoZone)
	return fits
}

func when(condition bool, t traits) traits {
	if condition {
		return t
	}
	return 0
}

func parseBool(text []byte) (value, ok bool) {
	switch string(text) {
	case "true", "True", "TRUE", "t":
		return true, true
	case "false", "False", "FALSE", "f":
		return false, true
	}
	return false, false
}

func trim(text []byte) []byte {
	if len(text) == 0 || text[0] > ' ' && text[len(text)-1] > ' ' {
		return text
	}
	return bytes.Trim(text, " \t")
}
