package template

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/querndb/quern/internal/sqlerr"
)

var numberKeywords = strings.Fields("9 0 . , D G EEEE FM L MI PL PR RN SG S TH V")

// A Number is a compiled template for numbers. It belongs to one goroutine.
type Number struct {
	tokens           []token
	whole, decimals  int // digit positions on each side of the point
	shift            int // those after V, which count among the whole
	firstZero        int // the first position written as 0, if it is before the point; else -1
	keptDecimals     int // up to the last written as 0
	has              map[string]bool
	signFollowsDigit bool // S comes after the digits

	// What has says of the keywords that matter for each number written.
	fill, roman, scientific, bracketed bool

	leadingSigns string // the pair for the place before the first digit, if that takes one
	digits       []byte // Append's: one for each position; a space where there is none
}

// CompileNumber compiles a template.
func CompileNumber(template string) (*Number, error) {
	n := &Number{tokens: tokenize(template, numberKeywords), firstZero: -1, has: map[string]bool{}}
	for i, t := range n.tokens {
		switch t.keyword {
		case "9", "0":
			n.addDigit(t.keyword == "0")
		case "D":
			n.tokens[i].keyword = "."
		case "G":
			n.tokens[i].keyword = ","
		case "S":
			n.signFollowsDigit = n.whole+n.decimals > 0 || n.has["."]
		}
		keyword := n.tokens[i].keyword
		if n.has[keyword] && (keyword == "." || keyword == "S") {
			return nil, sqlerr.New(sqlerr.SyntaxError, "%q may appear only once in a number's template", t.written)
		}
		n.has[keyword] = true
	}
	if n.has["V"] && n.has["."] || n.has["S"] && (n.has["MI"] || n.has["PL"] || n.has["SG"] || n.has["PR"]) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "the template %q has keywords that cannot be used together", template)
	}
	n.fill, n.roman, n.scientific, n.bracketed = n.has["FM"], n.has["RN"], n.has["EEEE"], n.has["PR"]
	switch {
	case n.has["MI"] || n.has["SG"] || n.signFollowsDigit:
	case n.has["S"]:
		n.leadingSigns = "-+"
	case n.bracketed:
		n.leadingSigns = "< "
	default:
		n.leadingSigns = "- "
	}
	return n, nil
}

func (n *Number) addDigit(zero bool) {
	switch {
	case n.has["."]:
		if n.decimals++; zero {
			n.keptDecimals = n.decimals
		}
		return
	case n.has["V"]:
		n.shift++
	}
	if zero && n.firstZero < 0 {
		n.firstZero = n.whole
	}
	n.whole++
}

// Decimals returns the number of decimals to which Append's digits must be rounded.
func (n *Number) Decimals() int { return n.decimals + n.shift }

// IsScientific reports whether the template is for AppendScientific.
func (n *Number) IsScientific() bool { return n.scientific }

// AppendScientific appends f with an exponent.
func (n *Number) AppendScientific(dst []byte, f float64) []byte {
	return fmt.Appendf(dst, "% .*e", n.decimals, f)
}

// A numberWriter is the state of one Append.
type numberWriter struct {
	*Number
	dst                []byte
	at                 int // the next position
	negative           bool
	signDue, hasDigits bool
}

// Append appends a number, given as plain digits with exactly Decimals decimals.
func (n *Number) Append(dst []byte, number string) []byte {
	number, negative := strings.CutPrefix(number, "-")
	whole, decimals, _ := strings.Cut(number, ".")
	if n.roman {
		return n.appendRoman(dst, whole, negative)
	}
	w := numberWriter{Number: n, dst: dst, signDue: n.leadingSigns != "", negative: negative && strings.Trim(number, "0.") != ""}
	n.digits = n.layOut(n.digits[:0], whole, decimals)
	for i := range n.tokens {
		w.write(&n.tokens[i])
	}
	return w.dst
}

func (n *Number) layOut(dst []byte, whole, decimals string) []byte {
	if n.shift > 0 {
		whole, decimals = whole+decimals, ""
	}
	if n.fill {
		decimals = decimals[:min(max(len(strings.TrimRight(decimals, "0")), n.keptDecimals), len(decimals))]
	}
	if whole = strings.TrimLeft(whole, "0"); whole == "" && (decimals == "" || n.whole == 0) {
		whole = "0"
	}
	if len(whole) > n.whole || whole != "" && whole[0] > '9' { // too long, or not finite
		return append(dst, strings.Repeat("#", n.whole+n.decimals)...)
	}
	dst = appendSpaces(dst, n.whole-len(whole))
	for i := n.firstZero; i >= 0 && i < len(dst); i++ {
		dst[i] = '0'
	}
	return appendSpaces(append(append(dst, whole...), decimals...), n.decimals-len(decimals))
}

// put writes c, which in fill mode is not written if it is a space.
func (w *numberWriter) put(c byte) {
	if c != ' ' || !w.fill {
		w.dst = append(w.dst, c)
	}
}

// putSign writes the first of a pair of signs for a negative number, else the second.
func (w *numberWriter) putSign(pair string) {
	if w.negative {
		w.put(pair[0])
	} else {
		w.put(pair[1])
	}
}

// start writes the sign that stands just before the first digit.
func (w *numberWriter) start() {
	if w.signDue {
		w.putSign(w.leadingSigns)
	}
	w.signDue = false
}

func (w *numberWriter) write(t *token) {
	switch t.keyword {
	case "9", "0":
		digit := w.digits[w.at]
		if w.at++; digit != ' ' {
			w.start()
			w.hasDigits = true
		}
		if w.put(digit); w.at == len(w.digits) && w.signFollowsDigit {
			w.putSign("-+")
		} else if w.at == len(w.digits) && w.bracketed {
			w.putSign("> ")
		}
	case ".":
		w.start()
		w.put('.')
	case ",":
		if w.hasDigits {
			w.put(',')
		} else {
			w.put(' ')
		}
	case "MI":
		w.putSign("- ")
	case "PL":
		w.putSign(" +")
	case "SG":
		w.putSign("-+")
	case "L":
		w.dst = append(w.dst, ' ') // the C locale has no currency symbol
	case "TH":
		if !w.negative && !w.has["."] && !slices.Contains(w.digits, '#') {
			w.dst = appendOrdinal(w.dst, t.written)
		}
	case "":
		w.dst = append(w.dst, t.written...)
	}
}

func (n *Number) appendRoman(dst []byte, whole string, negative bool) []byte {
	const width = 15
	numeral := strings.Repeat("#", width)
	if value, err := strconv.Atoi(whole); err == nil && !negative && value >= 1 && value <= 3999 {
		numeral = roman(value)
	}
	if !n.fill {
		dst = appendSpaces(dst, width-len(numeral))
	}
	for _, t := range n.tokens {
		if t.keyword == "RN" {
			dst = appendInCase(dst, numeral, t.written)
		}
	}
	return dst
}

// Parse reads text, and returns its number as plain digits.
func (n *Number) Parse(text string) (string, error) {
	if n.has["RN"] || n.has["EEEE"] || n.has["V"] {
		return "", sqlerr.Unsupported("RN, EEEE or V in the template of to_number")
	}
	var digits []byte
	sign, rest := "", text
	skip := func(set string) bool {
		found := rest != "" && strings.Contains(set, rest[:1])
		if found {
			rest = rest[1:]
		}
		return found
	}
	for _, t := range n.tokens {
		switch t.keyword {
		case "9", "0", ".", "S", "MI", "PL", "SG", "PR":
			if skip(" "); skip("-<") {
				sign = "-"
			}
			skip("+>")
			if isDigit := t.keyword[0] <= '9'; isDigit && rest != "" && (rest[0]-'0' <= 9 || rest[0] == '.' && n.has["."]) {
				digits = append(digits, rest[0])
			}
			if t.keyword[0] <= '9' && rest != "" {
				rest = rest[1:]
			}
		case ",":
			skip(",")
		case "", "L", "TH":
			if r, size := utf8.DecodeRuneInString(rest); !strings.ContainsRune("0123456789.,+-", r) {
				rest = rest[size:]
			}
		}
	}
	if skip("-") {
		sign = "-"
	}
	return sign + string(digits), nil
}
