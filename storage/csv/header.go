package csv

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/storage/infer"
)

// maxTitleRows is the most rows above a table that are skipped unasked.
const maxTitleRows = 32

// missingValues are what people write for none. They are text, but no sign of a header.
var missingValues = []string{"", "-", "?", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", `\N`}

// isTyped reports whether a cell is a number, a date or the like, or a code of digits:
// something that a column is unlikely to be called.
func isTyped(cell string) bool {
	var evidence infer.Evidence
	evidence.Observe(memory.AsBytes(cell), infer.Spelling{})
	return len(cell) > 1 && !evidence.IsText() || cell != "" && strings.Trim(cell, "0123456789") == ""
}

// A body is what the rows below some row show of each column.
type body struct {
	used, typed []bool
}

func bodyOf(rows []trialRow, width int) body {
	b := body{used: make([]bool, width), typed: make([]bool, width)}
	for column := range width {
		var typed, text int
		for _, row := range rows {
			switch {
			case column >= len(row.cells) || row.cells[column] == "":
			case isTyped(row.cells[column]):
				typed++
			default:
				text++
			}
		}
		b.used[column], b.typed[column] = typed+text > 0, typed > text
	}
	return b
}

// compare counts the row's cells above typed columns: those that are typed too, and
// those that are words.
func (b body) compare(row trialRow) (alike, unlike int) {
	for column, cell := range row.cells[:min(len(row.cells), len(b.typed))] {
		switch {
		case !b.typed[column] || slices.Contains(missingValues, cell):
		case isTyped(cell):
			alike++
		default:
			unlike++
		}
	}
	return alike, unlike
}

// namesAll reports whether a row has a word for each column in use. The first, where
// data frames put their index, may have none.
func (b body) namesAll(row trialRow) bool {
	for column, used := range b.used {
		if used && (column >= len(row.cells) || column > 0 && row.cells[column] == "") {
			return false
		}
	}
	return isYears(row) || !slices.ContainsFunc(row.cells, isTyped)
}

func filled(row trialRow) (count int) {
	for _, cell := range row.cells {
		if cell != "" {
			count++
		}
	}
	return count
}

// firstRow returns the number of the row at which the table starts, below any titles.
// It passes over no row that could be data or the table's header.
func (t *trial) firstRow() int {
	first := 0
	if t.width < 2 {
		return first
	}
	for at := 1; at < min(len(t.rows), maxTitleRows+1); at++ {
		row := t.rows[at]
		if len(row.cells) < t.width-1 || len(row.cells) > t.width+1 || !isYears(row) && slices.ContainsFunc(row.cells, isTyped) {
			continue
		}
		b := bodyOf(t.rows[at+1:], t.width)
		_, unlike := b.compare(row)
		isTitle := func(above trialRow) bool {
			if alike, _ := b.compare(above); alike > 0 && len(above.cells) == t.width && (!row.afterGap || filled(above) > 2 || isTyped(above.cells[0])) {
				return false
			}
			switch count := filled(above); {
			case strings.HasPrefix(above.cells[0], "#") && len(above.cells) != t.width:
				return true
			case count == 1 && above.cells[0] != "":
				return unlike > 0 || row.afterGap || t.width > 2
			case count < filled(row) && !b.namesAll(above):
				return unlike > 0 || row.afterGap
			}
			return row.afterGap && unlike > 0 && at > 1 && filled(above) <= 2
		}
		if b.namesAll(row) && !slices.ContainsFunc(t.rows[:at], func(above trialRow) bool { return !isTitle(above) }) {
			if first = at; unlike > 0 {
				break
			}
		}
	}
	return first
}

// isHeader reports whether the row at the given number names the columns.
func (t *trial) isHeader(at int) bool {
	row := t.rows[at]
	alike, unlike := bodyOf(t.rows[at+1:], len(row.cells)).compare(row)
	switch {
	case isYears(row):
		return true
	case alike > 0 || unlike > 0:
		// A word that recurs below is a value and not a name.
		return unlike > 0 && (alike == 0 || !t.recurs(at)) || isNumbering(row)
	}
	return !slices.ContainsFunc(row.cells, isTyped)
}

// recurs reports whether one of a row's words is also in its column further down.
func (t *trial) recurs(at int) bool {
	for _, below := range t.rows[at+1:] {
		for column, cell := range t.rows[at].cells[:min(len(t.rows[at].cells), len(below.cells))] {
			if cell != "" && cell == below.cells[column] && !isTyped(cell) {
				return true
			}
		}
	}
	return false
}

// isYears reports whether a row is words, then two or more years at equal steps.
func isYears(row trialRow) bool {
	const earliest, latest, longestStep = 1800, 2200, 10
	first := slices.IndexFunc(row.cells, isTyped)
	if first < 1 {
		return false
	}
	var years []int
	for _, cell := range row.cells[first:] {
		if year, err := strconv.Atoi(cell); err == nil && year >= earliest && year <= latest {
			years = append(years, year)
		} else if isTyped(cell) {
			return false
		}
	}
	for i := 1; i < len(years); i++ {
		if step := years[i] - years[i-1]; step != years[1]-years[0] || step == 0 || max(step, -step) > longestStep {
			return false
		}
	}
	return len(years) > 1
}

// isNumbering reports whether a row is ",0,1,2", as a data frame names its columns.
func isNumbering(row trialRow) bool {
	for i, cell := range row.cells[1:] {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return row.cells[0] == "" && len(row.cells) > 2
}

// columnNames returns width distinct names, keeping the given ones where it can.
func columnNames(given []string, width int) []string {
	names := make([]string, width)
	taken := make(map[string]bool, width)
	for i, name := range given[:min(len(given), width)] {
		if name != "" && !taken[name] {
			names[i], taken[name] = name, true
		}
	}
	repeats := make(map[string]int)
	for i := range names {
		if names[i] != "" {
			continue
		}
		base := fmt.Sprintf("column%d", i+1)
		if i < len(given) && given[i] != "" {
			base = given[i]
		}
		for names[i] = base; taken[names[i]]; names[i] = fmt.Sprintf("%s_%d", base, repeats[base]+1) {
			repeats[base]++
		}
		taken[names[i]] = true
	}
	return names
}
