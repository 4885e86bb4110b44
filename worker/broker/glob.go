package broker

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

// maxAlternatives bounds the patterns that the braces of a glob stand for.
const maxAlternatives = 1024

// search returns what a glob of Hadoop's matches, in order of path. Unlike files.Glob,
// which finds a table's data, it returns folders and hidden names as they are. If
// recursive is set, a folder is followed by all that is below it.
func search(ctx context.Context, system files.System, glob string, recursive bool) ([]files.Info, error) {
	patterns, err := expandBraces(glob)
	if err != nil {
		return nil, err
	}
	s := searcher{system: system, glob: glob, recursive: recursive}
	for _, pattern := range patterns {
		scheme, authority, rest := files.SplitURL(pattern)
		root := scheme + "://" + authority
		if scheme == "" {
			root, rest = "/", pattern
		}
		if err := s.match(ctx, root, nil, strings.FieldsFunc(rest, func(r rune) bool { return r == '/' })); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(s.found, func(a, b files.Info) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(s.found, func(a, b files.Info) bool { return a.Path == b.Path }), nil
}

type searcher struct {
	system    files.System
	glob      string
	recursive bool
	found     []files.Info
}

// match finds what parts match below at. known describes at, or is nil.
func (s *searcher) match(ctx context.Context, at string, known *files.Info, parts []string) error {
	for ; len(parts) > 0 && isLiteral(parts[0]); parts = parts[1:] {
		at, known = files.Join(at, unescape(parts[0])), nil
	}
	if len(parts) == 0 && known != nil {
		return s.add(ctx, *known)
	}
	if len(parts) == 0 {
		info, err := s.system.Stat(ctx, at)
		if err != nil {
			return unlessAbsent(err)
		}
		return s.add(ctx, info)
	}
	part := strings.ReplaceAll(parts[0], "[!", "[^")
	if _, err := path.Match(part, ""); err != nil {
		return malformed(s.glob)
	}
	return s.eachIn(ctx, at, func(entry files.Info) error {
		if matched, _ := path.Match(part, files.Base(entry.Path)); !matched || len(parts) > 1 && !entry.IsFolder {
			return nil
		}
		return s.match(ctx, entry.Path, &entry, parts[1:])
	})
}

func (s *searcher) add(ctx context.Context, info files.Info) error {
	if len(s.found) == files.MaxMatches {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "%q matches more than %d files", s.glob, files.MaxMatches)
	}
	if s.found = append(s.found, info); !s.recursive || !info.IsFolder || info.IsLink {
		return nil
	}
	return s.eachIn(ctx, info.Path, func(entry files.Info) error { return s.add(ctx, entry) })
}

// eachIn visits what is in a folder, but for the files of writers that are still open.
func (s *searcher) eachIn(ctx context.Context, folder string, visit func(files.Info) error) error {
	entries, err := s.system.List(ctx, folder)
	if err != nil {
		return unlessAbsent(err)
	}
	for _, entry := range entries {
		if !entry.IsFolder && strings.HasPrefix(files.Base(entry.Path), files.TemporaryPrefix) {
			continue
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func unlessAbsent(err error) error {
	if isAbsent(err) {
		return nil
	}
	return err
}

func malformed(glob string) error { return refuse(failed, "invalid file pattern %q", glob) }

// indexUnescaped is strings.IndexAny, passing over what follows a backslash.
func indexUnescaped(text, chars string) int {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if strings.IndexByte(chars, text[i]) >= 0 {
			return i
		}
	}
	return -1
}

func isLiteral(part string) bool { return indexUnescaped(part, "*?[") < 0 }

func unescape(part string) string {
	var plain strings.Builder
	for i := 0; i < len(part); i++ {
		if part[i] == '\\' && i+1 < len(part) {
			i++
		}
		plain.WriteByte(part[i])
	}
	return plain.String()
}

// expandBraces returns a pattern for each choice among the {a,b} of a glob.
func expandBraces(glob string) (patterns []string, err error) {
	for pending := []string{glob}; len(pending) > 0; {
		pattern := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		open := indexUnescaped(pattern, "{")
		if open < 0 {
			patterns = append(patterns, pattern)
			continue
		}
		choices, rest, ok := cutChoices(pattern[open+1:])
		if !ok {
			return nil, malformed(glob)
		}
		if len(patterns)+len(pending)+len(choices) > maxAlternatives {
			return nil, refuse(badArgument, "the braces of %q stand for more than %d patterns", glob, maxAlternatives)
		}
		for _, choice := range choices {
			pending = append(pending, pattern[:open]+choice+rest)
		}
	}
	return patterns, nil
}

// cutChoices splits what follows an opening brace into its choices and what comes after.
func cutChoices(text string) (choices []string, rest string, ok bool) {
	for start, at, depth := 0, 0, 0; ; at++ {
		next := indexUnescaped(text[at:], "{,}")
		if next < 0 {
			return nil, "", false
		}
		switch at += next; {
		case text[at] == '{':
			depth++
		case depth > 0 && text[at] == '}':
			depth--
		case depth == 0:
			if choices, start = append(choices, text[start:at]), at+1; text[at] == '}' {
				return choices, text[start:], true
			}
		}
	}
}
