package pattern

import (
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
)

const (
	// longText is the length from which a search first looks whether it is still wanted.
	longText = 256
	// longWork is the product of an expression's weight and a text's length from which a
	// search keeps looking. It is some tens of milliseconds at worst.
	longWork = 1 << 22
)

// weight is about the number of states that a search may have to follow at once.
func weight(n *syntax.Regexp) int {
	total := 1
	if n.Op == syntax.OpLiteral {
		total = len(n.Rune)
	}
	for _, sub := range n.Sub {
		total += weight(sub)
	}
	return total * max(n.Min, n.Max, 1)
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// givesUp reports whether a search of s is both costly and no longer wanted.
func (r *Regexp) givesUp(s string) bool {
	return (len(s) >= longText || r.weight >= longText) && isClosed(r.Done)
}

func (r *Regexp) isLong(s string) bool { return r.Done != nil && len(s)*r.weight >= longWork }

func (r *Regexp) slowMatch(s string) bool {
	if r.isLong(s) {
		return r.re.MatchReader(&interruptible{strings.NewReader(s), r.Done})
	}
	return r.re.MatchString(s)
}

func (r *Regexp) slowFind(re *regexp.Regexp, s string) Match {
	if r.isLong(s) {
		return re.FindReaderSubmatchIndex(&interruptible{strings.NewReader(s), r.Done})
	}
	return re.FindStringSubmatchIndex(s)
}

// An interruptible is a text that ends early once done is closed.
type interruptible struct {
	text *strings.Reader
	done <-chan struct{}
}

func (t *interruptible) ReadRune() (r rune, size int, err error) {
	if isClosed(t.done) {
		return 0, 0, io.EOF
	}
	return t.text.ReadRune()
}
