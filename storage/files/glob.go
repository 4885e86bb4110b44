package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/querndb/quern/internal/sqlerr"
)

// Limits on a search for files.
const (
	// MaxMatches is the most files that one pattern may match.
	MaxMatches = 1_000_000
	// maxLinks is the most linked folders on the way to a file; a cycle soon passes it.
	maxLinks = 8
)

// A Match is a file that Glob found.
type Match struct {
	Info
	// Root is the deepest folder that the pattern spelled out in full.
	Root string
	// Folder is the folder that the pattern matched, or "" if it matched the file.
	Folder string
}

// IsMarker reports whether a name is one that writers give to things other than
// data, such as _SUCCESS and .part-0.crc. A Hive folder such as _day=1 is not.
func IsMarker(name string, isFolder bool) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && (!isFolder || !strings.Contains(name, "="))
}

// Glob returns, in order of path, the files that pattern matches and those below
// the folders that it matches. The syntax is that of path.Match, and a part "**"
// stands for any number of folders. Wildcards and folders pass over markers.
// A path that exists is taken as written, whatever characters it has.
func Glob(ctx context.Context, system System, pattern string) ([]Match, error) {
	whole, err := Absolute(pattern)
	if err != nil {
		return nil, err
	}
	var parts []string
	start, err := system.Stat(ctx, whole)
	if wild := strings.IndexAny(pattern, "*?["); err != nil && wild >= 0 {
		cut := strings.LastIndexByte(pattern[:wild], '/') + 1
		parts = strings.FieldsFunc(pattern[cut:], func(r rune) bool { return r == '/' })
		parts = slices.CompactFunc(parts, func(a, b string) bool { return a == "**" && b == "**" })
		if whole, err = Absolute(cmp.Or(pattern[:cut], ".")); err == nil {
			start, err = system.Stat(ctx, whole)
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return nil, nil
		}
	}
	if err != nil {
		return nil, err
	}
	s := search{system: system, pattern: pattern, root: whole}
	if !start.IsFolder {
		s.root = Parent(whole)
	}
	if err := s.visit(ctx, start, parts, "", 0); err != nil {
		return nil, err
	}
	slices.SortStableFunc(s.matches, func(a, b Match) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(s.matches, func(a, b Match) bool { return a.Path == b.Path }), nil
}

type search struct {
	system        System
	pattern, root string

	mu      sync.Mutex
	matches []Match
}

// visit finds what parts match below at. folder is the matched folder that at is in.
func (s *search) visit(ctx context.Context, at Info, parts []string, folder string, links int) error {
	if !at.IsFolder {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(parts) == 0 || len(parts) == 1 && parts[0] == "**" {
			s.matches = append(s.matches, Match{Info: at, Root: s.root, Folder: folder})
		}
		if len(s.matches) > MaxMatches {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "%q matches more than %d files", s.pattern, MaxMatches)
		}
		return nil
	}
	if at.IsLink {
		if links++; links > maxLinks {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "too many levels of symbolic links in %q", at.Path)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, err := s.system.List(ctx, at.Path)
	if errors.Is(err, fs.ErrNotExist) && IsRemote(at.Path) {
		return nil // some object stores list a folder for a while after it has been emptied
	} else if err != nil {
		return err
	}
	if len(parts) == 0 || len(parts) == 1 && parts[0] == "**" {
		if slices.ContainsFunc(entries, func(e Info) bool { return Base(e.Path) == "_delta_log" }) {
			// Its folder also holds files that are no longer part of the table.
			return sqlerr.Unsupported("reading the Delta Lake table %q", at.Path)
		}
		if folder == "" {
			folder = at.Path
		}
		parts = []string{"*"}
	}
	if IsRemote(at.Path) { // each folder below costs a round trip
		return Each(ctx, at.Path, len(entries), func(i int) error { return s.visitEntry(ctx, entries[i], parts, folder, links) })
	}
	for _, entry := range entries {
		if err := s.visitEntry(ctx, entry, parts, folder, links); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) visitEntry(ctx context.Context, entry Info, parts []string, folder string, links int) error {
	name := Base(entry.Path)
	isMarker := IsMarker(name, entry.IsFolder)
	if parts[0] == "**" {
		if entry.IsFolder && !isMarker {
			if err := s.visit(ctx, entry, parts, folder, links); err != nil {
				return err
			}
		}
		parts = parts[1:]
	}
	matched, err := path.Match(strings.ReplaceAll(parts[0], "[!", "[^"), name)
	if err != nil {
		return sqlerr.New(sqlerr.InvalidParameterValue, "invalid file pattern %q", s.pattern)
	}
	if !matched || isMarker && parts[0][0] != name[0] {
		return nil
	}
	return s.visit(ctx, entry, parts[1:], folder, links)
}
