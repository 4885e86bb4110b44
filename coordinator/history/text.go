package history

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/querndb/quern/planner/syntax"
)

// The most bytes that are kept of a text.
const (
	MaxSQLBytes  = 16 << 10
	MaxLineBytes = 1 << 10 // an error, a name, or a line of a plan
)

const (
	ellipsis = "…"
	withheld = "***"
)

// otherSecrets matches up to where a credential for some other system may begin: in an
// option such as secret_key => '…', or in a URL.
var otherSecrets = sync.OnceValue(func() *regexp.Regexp {
	const (
		gap      = `(?:\s|/\*.*?\*/|--[^\n]*\n)*`
		option   = `((?:password|secret|credential|session_token)\w*["']?)` + gap + `(?:=>|:=|=|,)?` + gap + `(?:e|u&)?(?:'|\$\D)`
		userInfo = `(://)[^/\s'@]*:[^/\s']*@`
	)
	return regexp.MustCompile(`(?is)` + option + `|` + userInfo)
})

// Describe returns what may be kept of a statement: its start, up to any secret. If it
// had one, its error and the details of its plan, which may quote it, must not be kept.
func Describe(sql string) (text string, hadSecret bool) {
	sql = strings.TrimSpace(sql)
	text = syntax.Redact(sql)
	lower := strings.ToLower(text)
	suspect := slices.ContainsFunc([]string{"password", "secret", "credential", "session_token", "://"},
		func(word string) bool { return strings.Contains(lower, word) })
	if suspect {
		if match := otherSecrets().FindStringSubmatchIndex(text); match != nil {
			text = text[:slices.Max(match[2:])] + withheld
		}
	}
	return Clip(text, MaxSQLBytes), text != sql
}

// Clip returns valid text with no NUL, of about limit bytes at most, that keeps no
// longer string alive.
func Clip(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + ellipsis
	}
	return strings.Clone(strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd"))
}
