// Package render shows results and errors to people.
package render

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"

	"github.com/querndb/quern/internal/sqlerr"
)

// Harmless spells out every character, but newline, that a terminal would obey
// rather than show.
func Harmless(text string) string {
	if isPlainASCII(text) {
		return text
	}
	var out strings.Builder
	for i, r := range text {
		switch {
		case r == '\n':
			out.WriteRune(r)
		case r == '\t':
			out.WriteString(`\t`)
		case r == '\r':
			out.WriteString(`\r`)
		case r < utf8.RuneSelf && unicode.IsControl(r), r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			fmt.Fprintf(&out, `\x%02X`, text[i])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&out, `\u%04X`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

func isPlainASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// lineWidth returns the terminal cells that one harmless line takes.
func lineWidth(line string) int {
	if isPlainASCII(line) {
		return len(line)
	}
	return runewidth.StringWidth(line)
}

// textWidth returns the width of the longest line.
func textWidth(text string) (width int) {
	for line := range strings.SplitSeq(text, "\n") {
		width = max(width, lineWidth(line))
	}
	return width
}

// cutLine takes from text the first line that fits width, breaking at a space if it can.
func cutLine(text string, width int) (line, rest string) {
	line, rest, _ = strings.Cut(text, "\n")
	const mostBytesPerCell = 32 // keeps the cost of a very long line linear
	if len(line) <= mostBytesPerCell*width && lineWidth(line) <= width {
		return line, rest
	}
	line = runewidth.Truncate(strings.ToValidUTF8(line[:min(len(line), mostBytesPerCell*width)], ""), width, "")
	if line == "" {
		_, size := utf8.DecodeRuneInString(text)
		line = text[:size]
	}
	if space := strings.LastIndexByte(line, ' '); space > len(line)/2 {
		line = line[:space+1]
	}
	return line, text[len(line):]
}

// Error prints err with its SQLSTATE, its place in statement and its hint. The
// statement starts on line firstLine of the input.
func Error(w io.Writer, err error, statement string, firstLine int) {
	e := sqlerr.From(err)
	fmt.Fprintf(w, "ERROR %s: %s\n", e.Code, Harmless(e.Message))
	if e.Position > 0 && statement != "" {
		at := min(e.Position-1, len(statement))
		before, after := statement[:at], statement[at:]
		label := fmt.Sprintf("LINE %d: ", firstLine+strings.Count(before, "\n"))
		before = before[strings.LastIndexByte(before, '\n')+1:]
		after, _, _ = strings.Cut(after, "\n")
		before, after = label+excerpt(before, true), excerpt(after, false)
		fmt.Fprintf(w, "%s%s\n%*s\n", before, after, lineWidth(before)+1, "^")
	}
	if e.Hint != "" {
		fmt.Fprintf(w, "HINT: %s\n", Harmless(e.Hint))
	}
}

// excerpt keeps the part of a line that is nearest to an error: its end or its start.
func excerpt(line string, keepEnd bool) string {
	const charactersBefore, charactersAfter = 40, 24
	runes := []rune(strings.NewReplacer("\t", " ", "\r", "").Replace(line))
	switch {
	case keepEnd && len(runes) > charactersBefore:
		return "..." + Harmless(string(runes[len(runes)-charactersBefore:]))
	case !keepEnd && len(runes) > charactersAfter:
		return Harmless(string(runes[:charactersAfter])) + "..."
	}
	return Harmless(string(runes))
}
