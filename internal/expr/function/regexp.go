package function

import (
	"slices"
	"strings"

	"github.com/querndb/quern/internal/expr/pattern"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
)

func regularExpressions() []definition {
	exactCase, anyCase := regexpMatcher(""), regexpMatcher("i")
	return []definition{
		defTest("~ regexp_like(text, text) boolean", "Whether a regular expression matches; `!~` negates.", matching(exactCase)).safeIf(compiles(exactCase)),
		defTest("~*(text, text) boolean", "The same, ignoring case; `!~*` negates.", matching(anyCase)).safeIf(compiles(anyCase)),
		def("regexp_like(text, text, text) boolean", "The same, with flags.", searching(layout{flags: 2}, regexpLike)),
		def("similar_to_escape(text, text?) text", "The regular expression for the pattern of `x SIMILAR TO pattern [ESCAPE c]`.", perRow(similarToRegexp)),
		def("substring(text, text) text", "`substring(text FROM regexp)`: the first group, or else the match.", searching(layout{}, firstGroup)),
		def("substring(text, text, text) text", "`substring(text SIMILAR pattern ESCAPE c)`.", searching(layout{similar: true}, firstGroup)),
		def("regexp_replace(text, text, text, text?) text", "Replaces the first match, or all with the flag `g`. `\\1` to `\\9` and `\\&` stand for what matched.",
			searching(layout{flags: 3, global: true}, regexpReplace)),
		def("regexp_replace(text, text, text, integer, integer?, text?) text", "The same from a position, for the nth match, or all if n is 0.",
			searching(layout{start: 3, nth: 4, flags: 5, global: true}, regexpReplace)),
		def("regexp_match(text, text, text?) text[]", "The groups of the first match, or else the match.", searching(layout{flags: 2}, regexpMatch)),
		def("regexp_matches(text, text, text?) text[][]", "The same as a row, or one for each match with the flag `g`.",
			searching(layout{flags: 2, global: true}, regexpMatches)).with(ReturnsSet),
		def("regexp_split_to_array(text, text, text?) text[]", "Splits at the matches.", searching(layout{flags: 2}, regexpSplit)),
		def("regexp_split_to_table(text, text, text?) text[]", "The same, as rows.", searching(layout{flags: 2}, regexpSplit)).with(ReturnsSet),
		def("regexp_count(text, text, integer?, text?) integer", "The number of matches, from a position.", searching(layout{start: 2, flags: 3}, regexpCount)),
		def("regexp_substr(text, text, integer?, integer?, text?, integer?) text", "A match, given the position, which match, the flags and which group.",
			searching(layout{start: 2, nth: 3, flags: 4}, regexpSubstr)),
		def("regexp_instr(text, text, integer?, integer?, integer?, text?, integer?) integer",
			"Where a match starts, or ends if the fifth argument is 1; otherwise as `regexp_substr`.", searching(layout{start: 2, nth: 3, flags: 5}, regexpInstr)),
	}
}

func regexpMatcher(flags string) func(string) (matcher, error) {
	return func(source string) (matcher, error) {
		re, err := pattern.CompileRegexp(source, flags)
		if err != nil {
			return matcher{}, err
		}
		return matcher{needle: re.Needle(), match: re.Match, re: re}, nil
	}
}

func similarToRegexp(_ *Call, a row) (types.Value, error) {
	source, err := pattern.SimilarToRegexp(a.str(0), a.strOr(1, `\`))
	return types.StringValue(source), err
}

// A layout says which arguments, after the text and the pattern, mean what. Zero is none.
type layout struct {
	start, nth, flags int
	global            bool // the flag g is allowed
	similar           bool // the pattern is SIMILAR TO's, and its escape follows
}

// A search is one row's use of a regular expression.
type search struct {
	re     *pattern.Regexp
	text   string
	from   int // a byte offset
	nth    int // which match is wanted; 0 for all
	buffer []byte
	list   []byte // of one match's groups

	source, options string // of re
}

func searching(l layout, f func(s *search, a row) (types.Value, error)) builder {
	return func(c *Call) Kernel {
		var s search
		onlyTextVaries := l.start == 0 && !slices.Contains(c.constants[1:], nil)
		return perRow(func(c *Call, a row) (types.Value, error) {
			if onlyTextVaries && s.re != nil {
				s.text = a.str(0)
			} else if err := s.prepare(c.name, l, a); err != nil {
				return types.Null, err
			}
			s.re.Done = c.Done
			return f(&s, a)
		})(c)
	}
}

func (s *search) prepare(name string, l layout, a row) error {
	options := ""
	if l.similar {
		options = a.str(2)
	} else if l.flags != 0 {
		options = a.strOr(l.flags, "")
	}
	s.text, s.from, s.nth = a.str(0), 0, 1
	if !l.similar && strings.Contains(options, "g") {
		if s.nth = 0; !l.global {
			return invalid(`%s() does not support the "global" option`, name)
		}
	}
	if l.nth != 0 {
		if s.nth = a.intOr(l.nth, s.nth); s.nth < 0 || s.nth == 0 && !l.global {
			return invalid(`invalid value for parameter "n": %d`, s.nth)
		}
	}
	if l.start != 0 {
		start := a.intOr(l.start, 1)
		if start < 1 {
			return invalid(`invalid value for parameter "start": %d`, start)
		}
		if s.from = offsetOf(s.text, int64(start-1)); s.from == len(s.text) && start-1 > characters(s.text) {
			s.from++ // past the end, where nothing matches
		}
	}
	if s.re != nil && s.source == a.str(1) && s.options == options {
		return nil
	}
	return s.compile(strings.Clone(a.str(1)), strings.Clone(options), l.similar)
}

func (s *search) compile(source, options string, similar bool) (err error) {
	s.re, s.source, s.options = nil, source, options
	if similar {
		if source, err = pattern.SimilarToRegexp(source, options); err != nil {
			return err
		}
		options = ""
	}
	s.re, err = pattern.CompileRegexp(source, strings.ReplaceAll(options, "g", ""))
	return err
}

// first returns the first of the matches that are wanted.
func (s *search) first() pattern.Match {
	m := s.re.Find(s.text, s.from)
	for n := 1; m != nil && n < s.nth; n++ {
		m = s.re.Next(s.text, m)
	}
	return m
}

// next returns the wanted match after m.
func (s *search) next(m pattern.Match) pattern.Match {
	if s.nth != 0 || len(s.buffer) > MaxValueSize {
		return nil
	}
	return s.re.Next(s.text, m)
}

func (s *search) group(m pattern.Match, i int) types.Value {
	if part, ok := m.Group(s.text, i); ok {
		return types.StringValue(part)
	}
	return types.Null
}

// result returns the buffer, which is valid until the next row.
func (s *search) result() (types.Value, error) { return text(memory.AsString(s.buffer)) }

func regexpLike(s *search, _ row) (types.Value, error) { return boolean(s.re.Match(s.text)) }

func firstGroup(s *search, _ row) (types.Value, error) {
	return s.group(s.first(), min(s.re.Groups(), 1)), nil
}

func regexpReplace(s *search, a row) (types.Value, error) {
	copied := 0
	s.buffer = s.buffer[:0]
	for m := s.first(); m != nil; m = s.next(m) {
		s.buffer, copied = append(s.buffer, s.text[copied:m[0]]...), m[1]
		for with := a.str(2); with != "" && len(s.buffer) <= MaxValueSize; {
			piece, size := with[:1], 2
			switch {
			case with[0] != '\\' || len(with) == 1:
				size = 1
			case with[1] == '&':
				piece, _ = m.Group(s.text, 0)
			case with[1] >= '1' && with[1] <= '9':
				piece, _ = m.Group(s.text, int(with[1]-'0'))
			case with[1] != '\\':
				size = 1
			}
			s.buffer, with = append(s.buffer, piece...), with[size:]
		}
	}
	s.buffer = append(s.buffer, s.text[copied:]...)
	return s.result()
}

// groups returns a list that is valid until the next call.
func (s *search) groups(m pattern.Match) types.Value {
	s.list = s.list[:0]
	for i := min(s.re.Groups(), 1); i <= s.re.Groups(); i++ {
		s.list = types.AppendElement(s.list, types.Text, s.group(m, i))
	}
	return types.StringValue(memory.AsString(s.list))
}

func regexpMatch(s *search, _ row) (types.Value, error) {
	if m := s.first(); m != nil {
		return s.groups(m), nil
	}
	return types.Null, nil
}

var textList = types.List(types.Text)

func regexpMatches(s *search, _ row) (types.Value, error) {
	s.buffer = s.buffer[:0]
	for m := s.first(); m != nil; m = s.next(m) {
		s.buffer = types.AppendElement(s.buffer, textList, s.groups(m))
	}
	return s.result()
}

func regexpSplit(s *search, _ row) (types.Value, error) {
	start := 0
	s.buffer, s.nth = s.buffer[:0], 0
	for m := s.first(); m != nil; m = s.next(m) {
		if m[0] < m[1] || m[0] > start && m[0] < len(s.text) { // an empty match splits only between characters
			s.buffer, start = types.AppendElement(s.buffer, types.Text, types.StringValue(s.text[start:m[0]])), m[1]
		}
	}
	s.buffer = types.AppendElement(s.buffer, types.Text, types.StringValue(s.text[start:]))
	return s.result()
}

func regexpCount(s *search, _ row) (types.Value, error) {
	count := 0
	for m := s.first(); m != nil; m = s.re.Next(s.text, m) {
		count++
	}
	return integer(count)
}

// wantedGroup reads the argument that names a group. Without groups, 1 is the whole match.
func (s *search) wantedGroup(a row, arg int) (int, error) {
	group := a.intOr(arg, 0)
	if group < 0 {
		return 0, invalid(`invalid value for parameter "subexpr": %d`, group)
	}
	if group == 1 {
		return min(s.re.Groups(), 1), nil
	}
	return group, nil
}

func regexpSubstr(s *search, a row) (types.Value, error) {
	group, err := s.wantedGroup(a, 5)
	return s.group(s.first(), group), err
}

func regexpInstr(s *search, a row) (types.Value, error) {
	group, err := s.wantedGroup(a, 6)
	end, m := a.intOr(4, 0), s.first()
	switch {
	case end != 0 && end != 1:
		return types.Null, invalid(`invalid value for parameter "endoption": %d`, end)
	case err != nil || s.group(m, group).IsNull():
		return types.IntValue(0), err
	}
	return integer(characters(s.text[:m[2*group+end]]) + 1)
}
