// Package filetool is the work of "quern fs": listing, printing, copying, moving and
// removing files on any file system.
package filetool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

// A Tool runs the commands. Their arguments are paths as a user writes them.
type Tool struct {
	Files files.System
	Out   io.Writer
	// Progress is where a bar is drawn, or nil.
	Progress io.Writer
	// Recursive lets a command take all that is below a folder.
	Recursive bool
}

// find returns the file or folder at a path, or else the files that it matches as a glob.
func (t *Tool) find(ctx context.Context, pattern string) ([]files.Info, error) {
	path, err := files.Absolute(pattern)
	if err != nil {
		return nil, err
	}
	info, err := t.Files.Stat(ctx, path)
	if !errors.Is(err, fs.ErrNotExist) || !strings.ContainsAny(pattern, "*?[") {
		return []files.Info{info}, err
	}
	matches, err := files.Glob(ctx, t.Files, pattern)
	var found []files.Info
	for _, match := range matches {
		if match.Folder != "" {
			match.Info = files.Info{Path: match.Folder, IsFolder: true}
		}
		if !slices.ContainsFunc(found[max(len(found)-1, 0):], func(last files.Info) bool { return last.Path == match.Path }) {
			found = append(found, match.Info)
		}
	}
	if err == nil && len(found) == 0 {
		err = sqlerr.New(sqlerr.UndefinedFile, "no files match %q", pattern)
	}
	return found, err
}

// findAll refuses folders unless they are wanted.
func (t *Tool) findAll(ctx context.Context, patterns []string, folders bool) (all []files.Info, err error) {
	for _, pattern := range patterns {
		found, err := t.find(ctx, pattern)
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(found, func(info files.Info) bool { return info.IsFolder }); at >= 0 && !folders {
			return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is a folder", found[at].Path).WithHint("With cp and rm, add -r.")
		}
		all = append(all, found...)
	}
	return all, nil
}

// walk visits what is in a folder and, if deep, below it. It enters no linked folder.
func (t *Tool) walk(ctx context.Context, folder string, deep bool, visit func(files.Info) error) error {
	entries, err := t.Files.List(ctx, folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err = visit(entry); err == nil && deep && entry.IsFolder && !entry.IsLink {
			if err = t.walk(ctx, entry.Path, deep, visit); errors.Is(err, fs.ErrNotExist) && files.IsRemote(entry.Path) {
				err = nil // some object stores list a folder for a while after it has been emptied
			}
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// List prints a line for each file, and for what is in each folder.
func (t *Tool) List(ctx context.Context, patterns []string) error {
	found, err := t.findAll(ctx, patterns, true)
	for _, info := range found {
		if info.IsFolder {
			err = t.walk(ctx, info.Path, t.Recursive, t.print)
		} else {
			err = t.print(info)
		}
		if err != nil {
			break
		}
	}
	return err
}

func (t *Tool) print(info files.Info) error {
	size, modified, path := strconv.FormatInt(info.Size, 10), "-", info.Path
	if info.IsFolder {
		size, path = "-", path+"/"
	}
	if !info.Modified.IsZero() {
		modified = info.Modified.UTC().Format(time.RFC3339)
	}
	if strings.ContainsFunc(path, unicode.IsControl) {
		path = strconv.Quote(path)
	}
	_, err := fmt.Fprintf(t.Out, "%12s  %-20s  %s\n", size, modified, path)
	return err
}

// Cat prints files, one after another.
func (t *Tool) Cat(ctx context.Context, patterns []string) error {
	found, err := t.findAll(ctx, patterns, false)
	for _, info := range found {
		if err := t.stream(ctx, t.Out, info); err != nil {
			return err
		}
	}
	return err
}

// Remove deletes files, and folders if Recursive is set. It never empties a whole
// bucket or file system.
func (t *Tool) Remove(ctx context.Context, patterns []string) error {
	found, err := t.findAll(ctx, patterns, t.Recursive)
	if err = errors.Join(err, refuseRoots(found)); err != nil {
		return err
	}
	for _, info := range found {
		if err := t.Files.Remove(ctx, info.Path); err != nil {
			return err
		}
	}
	return nil
}

func refuseRoots(found []files.Info) error {
	for _, info := range found {
		if files.Parent(info.Path) == info.Path {
			return sqlerr.New(sqlerr.InvalidParameterValue, "will not remove or move all of %q", info.Path)
		}
	}
	return nil
}
