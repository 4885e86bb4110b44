package history

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The most bytes that are kept of a text.
const (
	MaxSQLBytes  = 16 << 10
	MaxLineBytes = 1 << 10 // an error, a name, or a line of a plan
)

const (
	ellipsis = "…"
	withheld = " [the rest may hold a secret, and is not kept]"
)

// secretStart matches up to where a secret may begin. It works on text, not on tokens,
// because a statement that does not parse is kept too.
var secretStart = sync.OnceValue(func() *regexp.Regexp {
	const (
		gap      = `(?:\s|/\*.*?\*/|--[^\n]*\n)*`
		role     = `(\b(?:create|alter)\b.*?\b(?:role|user|group)\b.*?\bpassword)`
		option   = `((?:password|secret|token|credential)\w*["']?)` + gap + `(?:=>|:=|=|,)?` + gap + `(?:e|u&)?['$]`
		userInfo = `(://)[^/\s'@]*:[^/\s']*@`
	)
	return regexp.MustCompile(`(?is)` + role + `|` + option + `|` + userInfo)
})

// Describe returns what may be kept of a statement: its start, up to any secret. If it
// had one, its error and the details of its plan, which may quote it, must not be kept.
func Describe(sql string) (text string, hadSecret bool) {
	lower := strings.ToLower(sql)
	suspect := slices.ContainsFunc([]string{"password", "secret", "token", "credential", "://"},
		func(word string) bool { return strings.Contains(lower, word) })
	if !suspect {
		return Clip(sql, MaxSQLBytes), false
	}
	match := secretStart().FindStringSubmatchIndex(sql)
	if match == nil {
		return Clip(sql, MaxSQLBytes), false
	}
	return Clip(sql[:slices.Max(match[2:])], MaxSQLBytes) + withheld, true
}

// Clip returns valid text with no NUL, of about limit bytes at most, that keeps no
// longer string alive.
func Clip(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + ellipsis
	}
	return strings.Clone(strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd"))
}
