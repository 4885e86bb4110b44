package answer

import (
	"errors"
	"strings"
)

// NullText is how NULL is spelled, unquoted, in CSV.
const NullText = `\N`

// ParseCSV splits text into rows. Unlike encoding/csv it tells a quoted field
// from NULL, and keeps a blank line as a row of one empty string.
func ParseCSV(text string) ([]Row, error) {
	var rows []Row
	var row Row
	for text != "" {
		field, rest, ok := cutField(text)
		if !ok || rest == "" || (rest[0] != ',' && rest[0] != '\n') {
			return nil, errors.New("malformed CSV near " + Row{text[:min(len(text), 40)]}.String())
		}
		row = append(row, field)
		if rest[0] == '\n' {
			rows, row = append(rows, row), nil
		}
		text = rest[1:]
	}
	if row != nil {
		return nil, errors.New("malformed CSV: the last row has no end")
	}
	return rows, nil
}

// cutField returns the first field of text, and the rest from its terminator on.
func cutField(text string) (field, rest string, ok bool) {
	if text[0] != '"' {
		end := strings.IndexAny(text, ",\n")
		if end < 0 {
			return "", "", false
		}
		if text[:end] == NullText {
			return Null, text[end:], true
		}
		return text[:end], text[end:], true
	}
	for i := 1; i < len(text); i++ {
		if strings.HasPrefix(text[i:], `""`) {
			i++
		} else if text[i] == '"' {
			return strings.ReplaceAll(text[1:i], `""`, `"`), text[i+1:], true
		}
	}
	return "", "", false
}

// AppendCSV appends row to dst as a line that ParseCSV reads back.
func AppendCSV(dst []byte, row Row) []byte {
	for i, v := range row {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch {
		case v == Null:
			v = NullText
		case v == NullText || strings.ContainsAny(v, ",\"\r\n"):
			v = `"` + strings.ReplaceAll(v, `"`, `""`) + `"`
		}
		dst = append(dst, v...)
	}
	return append(dst, '\n')
}
