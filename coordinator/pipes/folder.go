package pipes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strconv"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage"
	"github.com/querndb/quern/storage/durable"
	"github.com/querndb/quern/storage/files"
)

// The layout of a folder, which docs/pipes.md describes.
const (
	layoutName, layoutVersion = "quern-pipe", 1

	manifestName, stagingName  = "_pipe.json", "_staging"
	commitColumn, weightColumn = "_commit", "_weight"

	maxManifestBytes = 1 << 20
)

var stepName = regexp.MustCompile(`^(\d{20})-(?:snapshot|changes)\.`)

// A manifest is a stored format.
type manifest struct {
	Layout  string      `json:"layout"`
	Version int         `json:"version"`
	Stream  string      `json:"stream"`
	Format  plan.Format `json:"format"`
	Columns []column    `json:"columns"`
}

// A folder is the outlet to files. A step is one file, named after the commit that it ends with.
type folder struct {
	*Manager
	pipe   pipe
	stream string
}

func (f *folder) path(name string) string { return files.Join(f.pipe.Target, name) }

func (f *folder) close() {}

func (f *folder) open(ctx context.Context, at progress) (plan.Commit, error) {
	claimed, err := f.survey(ctx)
	if err == nil && !claimed {
		err = f.claim(ctx)
	}
	if err == nil { // before the list, so that no rename that a store has yet to carry out can follow it
		err = f.Files.Remove(ctx, f.path(stagingName))
	}
	if err != nil {
		return 0, err
	}
	entries, err := f.Files.List(ctx, f.pipe.Target)
	if err != nil {
		return 0, err
	}
	// Readers may remove the files that they have read.
	offset := at.Delivered
	if at.Snapshot {
		offset = nowhere
	}
	for _, entry := range entries {
		if name := stepName.FindStringSubmatch(files.Base(entry.Path)); name != nil {
			through, _ := strconv.ParseInt(name[1], 10, 64)
			offset = max(offset, plan.Commit(through))
		}
	}
	return offset, f.sync(f.pipe.Target) // the last name may not have reached the disk
}

// survey refuses a folder that is neither the pipe's nor empty.
func (f *folder) survey(ctx context.Context) (claimed bool, err error) {
	entries, err := f.Files.List(ctx, f.pipe.Target)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	taken := sqlerr.New(sqlerr.DuplicateFile, "the folder %q is not empty, and is not this pipe's", f.pipe.Target).WithHint("Give each pipe a new folder.")
	if !slices.ContainsFunc(entries, func(e files.Info) bool { return files.Base(e.Path) == manifestName }) {
		if slices.ContainsFunc(entries, func(e files.Info) bool { return !files.IsMarker(files.Base(e.Path), e.IsFolder) }) {
			return false, taken
		}
		return false, nil
	}
	file, err := f.Files.Open(ctx, f.path(manifestName))
	if err != nil {
		return false, err
	}
	defer func() { _ = file.Close() }() // it was only read
	var found manifest
	switch err := json.NewDecoder(io.NewSectionReader(file, 0, min(file.Size(), maxManifestBytes))).Decode(&found); {
	case err != nil:
		return false, sqlerr.New(sqlerr.DataCorrupted, "could not read %q: %v", f.path(manifestName), err)
	case found.Stream != f.stream:
		return false, taken
	case found.Layout != layoutName || found.Version != layoutVersion:
		return false, sqlerr.Unsupported("version %d of a pipe's folder", found.Version)
	}
	return true, nil
}

func (f *folder) claim(ctx context.Context) error {
	staged := f.path(stagingName + "/" + manifestName)
	w, err := f.Files.Create(ctx, staged)
	if err != nil {
		return err
	}
	defer w.Abort()
	if err := json.NewEncoder(w).Encode(manifest{layoutName, layoutVersion, f.stream, f.pipe.Format, f.pipe.columns()}); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	if err := f.publish(ctx, staged, manifestName); err != nil {
		return err
	}
	return f.sync(files.Parent(f.pipe.Target))
}

// shape orders the changes so that they can be replayed: an update deletes, and then inserts.
func (f *folder) shape(s step) func(string) string {
	return func(rows string) string {
		values := listOf(f.pipe.Columns, ", ", func(i int, c catalog.Column) string {
			if holds(c.Type, types.KindInterval) { // Parquet has room for only some
				return quoted(i, c) + "::text AS " + quoted(i, c)
			}
			return quoted(i, c)
		})
		sql := fmt.Sprintf("SELECT %s, %q, %q FROM (%s) r", values, commitName, weightName, rows)
		if s.snapshot {
			return sql
		}
		return fmt.Sprintf("%s ORDER BY %q, %q", sql, commitName, weightName)
	}
}

func (f *folder) deliver(ctx context.Context, s step) error {
	logical, err := f.plan(ctx, f.pipe, s, f.shape(s))
	if err != nil {
		return err
	}
	write := &plan.Write{Format: f.pipe.Format, OneFile: true, Out: []plan.Column{logical.Namer.Column("path", types.Text), logical.Namer.Column("rows", types.Int64)}}
	if write.Format == plan.CSV {
		write.Options = map[string]string{"header": "true"}
	}
	for _, c := range f.pipe.Columns {
		write.Names = append(write.Names, c.Name)
	}
	kind, staged := "changes", f.path(stagingName+"/"+rand.Text())
	if s.snapshot {
		kind = "snapshot"
	}
	name := fmt.Sprintf("%020d-%s%s", s.through, kind, storage.Extension(write))
	write.Path, write.Names, logical.Root = staged, append(write.Names, commitColumn, weightColumn), plan.New(write, logical.Root)
	if err := f.Files.MakeFolder(ctx, f.path(stagingName)); err != nil {
		return err
	}
	switch rows, err := f.Host.Copy(ctx, f.pipe.sending(logical)); {
	case err != nil:
		return err
	case rows == 0 && !s.snapshot:
		return f.Files.Remove(ctx, staged)
	}
	return f.publish(ctx, staged, name)
}

// publish names a file only once it is durable. A cancel could leave a rename to land later.
func (f *folder) publish(ctx context.Context, staged, name string) error {
	if err := f.sync(staged); err != nil {
		return err
	}
	if err := f.Files.Rename(context.WithoutCancel(ctx), staged, f.path(name)); err != nil {
		return err
	}
	return f.sync(f.pipe.Target)
}

// sync puts a local file or folder on disk. A remote store has done so when it took it.
func (f *folder) sync(path string) error {
	if files.IsRemote(path) {
		return nil
	}
	return durable.OS{}.SyncFolder(path)
}
