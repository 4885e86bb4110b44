package pattern

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
)

func badRegexp(reason string) error {
	return sqlerr.New(sqlerr.InvalidRegularExpression, "invalid regular expression: %s", reason)
}

// options are PostgreSQL's flags.
type options struct {
	ignoreCase, expanded, literal bool
	dotStopsAtNewline             bool // and so does a negated class
	anchorsMatchAtNewline         bool
}

func (o *options) set(flags string) error {
	for _, flag := range flags {
		switch flag {
		case 'i', 'c':
			o.ignoreCase = flag == 'i'
		case 'x', 't':
			o.expanded = flag == 'x'
		case 'q':
			o.literal = true
		case 'n', 'm', 'p', 'w', 's':
			o.dotStopsAtNewline, o.anchorsMatchAtNewline = flag != 's' && flag != 'w', flag != 's' && flag != 'p'
		case 'b', 'e':
			return sqlerr.Unsupported("the regular expression option %q", flag)
		default:
			return sqlerr.New(sqlerr.InvalidParameterValue, "invalid regular expression option: %q", string(flag))
		}
	}
	return nil
}

var embeddedOptions = regexp.MustCompile(`^\(\?([a-z]+)\)`)

// A translator rewrites one of PostgreSQL's advanced regular expressions in Go's syntax.
type translator struct {
	options
	rest string
	out  []byte
}

func translate(source, flags string) (string, error) {
	var t translator
	if err := t.set(flags); err != nil {
		return "", err
	}
	if t.rest = source; !t.literal {
		t.rest, t.literal = strings.CutPrefix(strings.TrimPrefix(source, "***:"), "***=")
	}
	if m := embeddedOptions.FindStringSubmatch(t.rest); m != nil && !t.literal {
		if t.rest = t.rest[len(m[0]):]; t.set(m[1]) != nil {
			return "", badRegexp("invalid embedded option")
		}
	}
	for i, on := range []bool{t.ignoreCase, !t.dotStopsAtNewline, t.anchorsMatchAtNewline} {
		if on {
			t.out = append(t.out, '(', '?', "ism"[i], ')')
		}
	}
	if t.literal {
		return string(t.out) + regexp.QuoteMeta(t.rest), nil
	}
	if t.rest != "" && strings.Contains("*+?", t.rest[:1]) {
		return "", badRegexp("quantifier operand invalid")
	}
	for t.rest != "" {
		if err := t.step(); err != nil {
			return "", err
		}
	}
	return string(t.out), nil
}

func (t *translator) accept(prefix string) (ok bool) {
	t.rest, ok = strings.CutPrefix(t.rest, prefix)
	return ok
}

func (t *translator) copyByte() { t.out, t.rest = append(t.out, t.rest[0]), t.rest[1:] }

func (t *translator) step() error {
	switch {
	case t.accept(`\m`), t.accept("[[:<:]]"):
		return t.wordEdge(t.rest == "" || strings.Contains(`.)| `, t.rest[:1]))
	case t.accept(`\M`), t.accept("[[:>:]]"):
		before := strings.TrimRight(string(t.out), "*+?")
		return t.wordEdge(before == "" || strings.HasSuffix(before, "(?s)") || strings.Contains(`.(| `, before[len(before)-1:]))
	case t.accept(`\`):
		return t.escape(false)
	case t.accept("["):
		return t.bracket()
	case t.accept("(?:"):
		t.out = append(t.out, "(?:"...)
	case t.accept("(?#"):
		_, t.rest, _ = strings.Cut(t.rest, ")")
	case t.accept("(?="), t.accept("(?!"), t.accept("(?<="), t.accept("(?<!"):
		return sqlerr.Unsupported("lookahead or lookbehind in a regular expression")
	case t.accept("(?"):
		return badRegexp("quantifier operand invalid")
	case t.expanded && t.accept("#"):
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	case t.expanded && strings.Contains(" \t\n\r\f\v", t.rest[:1]):
		t.rest = t.rest[1:]
	default:
		t.copyByte()
	}
	return nil
}

// wordEdge writes the start or end of a word as either edge, which is the same
// beside a word's character.
func (t *translator) wordEdge(ambiguous bool) error {
	if ambiguous {
		return sqlerr.Unsupported(`\m or \M that is not beside a word in a regular expression`)
	}
	t.out = append(t.out, `\b`...)
	return nil
}

var (
	classEscapes = map[byte]string{
		'd': `\d`, 'D': `\D`, 'w': `\w`, 'W': `\W`, 's': `[:space:]`, 'S': `[:^space:]`,
		'a': `\a`, 'b': `\x08`, 'B': `\\`, 'e': `\x1b`, 'f': `\f`, 'n': `\n`, 'r': `\r`, 't': `\t`, 'v': `\v`, '0': `\0`,
	}
	constraintEscapes = map[byte]string{'A': `\A`, 'Z': `\z`, 'y': `\b`, 'Y': `\B`}
)

func (t *translator) escape(inBracket bool) error {
	if t.rest == "" {
		return badRegexp(`invalid escape \ sequence`)
	}
	c := t.rest[0]
	if c >= 0x80 {
		return nil
	}
	t.rest = t.rest[1:]
	switch {
	case c|0x20 == 's' && !inBracket:
		t.out = append(t.out, "["+classEscapes[c]+"]"...)
	case classEscapes[c] != "":
		t.out = append(t.out, classEscapes[c]...)
	case constraintEscapes[c] != "" && !inBracket:
		t.out = append(t.out, constraintEscapes[c]...)
	case c >= '1' && c <= '9':
		return sqlerr.Unsupported("a back reference in a regular expression")
	case c == 'x', c == 'u', c == 'U':
		digits := len(t.rest) - len(strings.TrimLeft(t.rest, "0123456789abcdefABCDEF"))
		digits = min(digits, map[byte]int{'x': digits, 'u': 4, 'U': 8}[c])
		code, err := strconv.ParseUint(t.rest[:digits], 16, 31)
		if err != nil {
			return badRegexp(`invalid escape \ sequence`)
		}
		t.out, t.rest = fmt.Appendf(t.out, `\x{%x}`, code), t.rest[digits:]
	case c|0x20 >= 'a' && c|0x20 <= 'z':
		return badRegexp(`invalid escape \ sequence`)
	default:
		t.out = fmt.Appendf(t.out, `\x{%x}`, c)
	}
	return nil
}

func (t *translator) bracket() error {
	t.out = append(t.out, '[')
	if t.accept("^") {
		if t.out = append(t.out, '^'); t.dotStopsAtNewline {
			t.out = append(t.out, `\n`...)
		}
	}
	if strings.HasPrefix(t.rest, "]") || strings.HasPrefix(t.rest, "-") {
		t.out = append(t.out, '\\')
		t.copyByte()
	}
	for !t.accept("]") {
		switch {
		case t.rest == "":
			return badRegexp("brackets [] not balanced")
		case t.accept("[."), t.accept("[="):
			return sqlerr.Unsupported("a collating element in a regular expression")
		case t.accept("[:"):
			var name string
			name, t.rest, _ = strings.Cut(t.rest, ":]")
			t.out = append(t.out, "[:"+name+":]"...)
		case t.accept(`\`):
			if err := t.escape(true); err != nil {
				return err
			}
		default:
			t.copyByte()
		}
	}
	t.out = append(t.out, ']')
	return nil
}

// SimilarToRegexp rewrites a pattern of SIMILAR TO as a regular expression, whose
// one group is the part between escaped double quotes.
func SimilarToRegexp(pattern, escape string) (string, error) {
	var b strings.Builder
	b.WriteString("^(?:")
	escaped, inBracket, quotes := false, false, 0
	for _, r := range pattern {
		piece := string(r)
		switch {
		case escaped && r == '"' && !inBracket:
			if quotes++; quotes > 2 {
				return "", sqlerr.New(sqlerr.InvalidUseOfEscape, "SQL regular expression may not contain more than two escape-double-quote separators")
			}
			piece = []string{"){1,1}?(", "){1,1}(?:"}[quotes-1]
		case escaped:
			piece = `\` + piece
		case piece == escape:
			escaped = true
			continue
		case r == '\\', !inBracket && strings.ContainsRune(".^$", r):
			piece = `\` + piece
		case inBracket, r == '[':
			inBracket = r != ']' || strings.HasSuffix(b.String(), ":")
		case r == '%':
			piece = ".*"
		case r == '_':
			piece = "."
		case r == '(':
			piece = "(?:"
		}
		b.WriteString(piece)
		escaped = false
	}
	translated := b.String() + ")$"
	if before, after, ok := strings.Cut(translated, "){1,1}?("); ok { // what precedes the group matches as little as it can
		translated = strings.ReplaceAll(before, ".*", ".*?") + ")(" + after
	}
	return translated, checkEscape(escape)
}
