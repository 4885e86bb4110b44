package function

import (
	"math"
	"strings"

	"github.com/querndb/quern/internal/expr/pattern"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func likePatterns() []definition {
	return []definition{
		defTest("like(anystring, anystring) boolean", "`x LIKE pattern [ESCAPE c]`.", matching(compileLike)).safeIf(compiles(compileLike)),
		defTest("ilike(text, text) boolean", "`x ILIKE pattern`, which ignores case.", matching(compileILike)).safeIf(compiles(compileILike)),
		defTest("starts_with ^@(text, text) boolean", "Whether the text starts with the prefix.", matching(compilePrefix)).safe(),
		def("like_escape(text, text) text", "", perRow(func(_ *Call, a row) (types.Value, error) {
			escaped, err := pattern.LikeEscape(a.str(0), a.str(1))
			return types.StringValue(escaped), err
		})),
	}
}

// A matcher is a compiled pattern of any kind.
type matcher struct {
	prefix string // with which every match starts
	needle string // which every match contains
	second string // and another such, which is shorter
	match  func(string) bool
	re     *pattern.Regexp // nil for the other kinds
}

// matchers remembers the last pattern, whose searches end when the statement does.
func (s Session) matchers(compile func(string) (matcher, error)) memo[matcher] {
	return memo[matcher]{make: func(source string) (matcher, error) {
		m, err := compile(source)
		if m.re != nil {
			m.re.Done = s.Done
		}
		return m, err
	}}
}

func compileLike(source string) (matcher, error) {
	like, err := pattern.CompileLike(source)
	if err != nil {
		return matcher{}, err
	}
	needle, second := like.Needles()
	return matcher{prefix: like.Prefix(), needle: needle, second: second, match: like.Match}, nil
}

func compileILike(source string) (matcher, error) {
	like, err := pattern.CompileLike(string(appendLower(nil, source)))
	var folded []byte
	return matcher{match: func(s string) bool {
		folded = appendLower(folded[:0], s)
		return like.Match(memory.AsString(folded))
	}}, err
}

func compilePrefix(prefix string) (matcher, error) {
	return matcher{prefix: prefix, match: func(s string) bool { return strings.HasPrefix(s, prefix) }}, nil
}

// compiles reports whether a call's pattern is a constant that is well formed.
func compiles(compile func(string) (matcher, error)) func(*Call) bool {
	return func(c *Call) bool {
		source, ok := c.constant(1)
		if !ok {
			return false
		}
		_, err := compile(source.Str())
		return err == nil
	}
}

// matching makes the test of a text against a pattern.
func matching(compile func(string) (matcher, error)) func(*Call) Test {
	return func(c *Call) Test {
		last := c.matchers(compile)
		var also []uint64
		return func(mask []uint64, in *Input) error {
			strs := flat[vector.String](in, 0)
			if in.Args[1].Encoding() == vector.Constant {
				if m, err := last.get(in.Args[1].Peek(0).Str()); err == nil {
					if m.candidates(mask, strs); m.second != "" && simd.Count(mask) > len(strs)/8 {
						also = resize(also, len(mask))
						simd.MayContain(also, memory.Cast[simd.StringView](strs), m.second)
						for w, word := range also {
							mask[w] &= word
						}
					}
					confirm(mask, func(i int) bool { return m.match(strs[i].Str()) })
					return c.interrupted()
				}
			}
			clear(mask)
			for i := range strs {
				if in.Valid.IsNull(i) {
					continue
				}
				m, err := last.get(in.Args[1].Peek(i).Str())
				if err != nil {
					return err
				}
				mask[i>>6] |= simd.Bit(m.match(strs[i].Str())) << (i & 63)
			}
			return c.interrupted()
		}
	}
}

// inHead is how many bytes of a string its view always holds.
const inHead = 4

// candidates marks every string that matches, and as few others as it cheaply can.
func (m matcher) candidates(mask []uint64, strs []vector.String) {
	views := memory.Cast[simd.StringView](strs)
	if m.needle != "" && (m.needle != m.prefix || len(m.prefix) > 2*inHead) {
		simd.MayContain(mask, views, m.needle)
		return
	}
	known := m.prefix[:min(len(m.prefix), inHead)]
	head, _ := vector.View(memory.AsBytes(known)).Words()
	simd.MatchViews(mask, views, simd.StringView{head}, simd.StringView{math.MaxUint32 >> (32 - 8*len(known)) << 32})
}
