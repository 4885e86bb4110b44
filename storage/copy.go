package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

const (
	// overwriteOption lets a COPY replace a folder of data files.
	overwriteOption   = "overwrite"
	compressionOption = "compression"
)

// Stage checks a COPY's destination and options, makes write.Path absolute, and
// sets write.Staging to a new hidden folder. Call it for each attempt, and end the
// attempt with Publish or Abort.
func (s *Store) Stage(ctx context.Context, write *plan.Write) (err error) {
	if write.Path, err = files.Absolute(write.Path); err != nil {
		return err
	}
	if write.Format != plan.Parquet {
		write.Options = impliedOptions(write)
	}
	// A writer that is thrown away refuses bad options before the query runs.
	probe, err := s.NewWriter(write.Format, io.Discard, []types.Field{{Name: "probe", Type: types.Text}}, write.Options, expr.Env{})
	if err != nil {
		return err
	}
	if err := probe.Close(); err != nil {
		return err
	}
	if _, err := s.checkDestination(ctx, write); err != nil {
		return err
	}
	// Staging in a folder that exists means that a failure leaves no new ones. A remote
	// store is not climbed: the credentials may reach only the destination's folder.
	home := files.Parent(write.Path)
	for !files.IsRemote(home) && s.isMissing(ctx, home) && files.Parent(home) != home && s.isReachable(ctx, files.Parent(home)) {
		home = files.Parent(home)
	}
	staging := files.Temporary(home)
	if err := s.files.MakeFolder(ctx, staging); err != nil {
		return sqlerr.New(sqlerr.CodeOf(err), "could not write %q: %w", write.Path, err)
	}
	write.Staging = staging
	return nil
}

// impliedOptions adds to a text format's options what the file's name shows.
func impliedOptions(write *plan.Write) map[string]string {
	options := make(map[string]string)
	if compression := compressionOf(write.Path); compression != "" {
		options[compressionOption] = compression
	}
	if _, extension := splitName(write.Path); extension == ".tsv" && write.Format == plan.CSV {
		options["delimiter"] = "\t"
	}
	maps.Copy(options, write.Options)
	return options
}

func (s *Store) isMissing(ctx context.Context, path string) bool {
	_, err := s.files.Stat(ctx, path)
	return errors.Is(err, fs.ErrNotExist)
}

func (s *Store) isReachable(ctx context.Context, path string) bool {
	_, err := s.files.Stat(ctx, path)
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

// checkDestination refuses a path that the COPY may not replace, and reports whether
// something is there. A file replaces a file, as in PostgreSQL. A folder replaces an
// empty one or, if asked to, one that holds nothing but data files.
func (s *Store) checkDestination(ctx context.Context, write *plan.Write) (exists bool, err error) {
	info, err := s.files.Stat(ctx, write.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case write.OneFile && info.IsFolder:
		return true, sqlerr.New(sqlerr.WrongObjectType, "could not write the file %q: it is a folder", write.Path)
	case write.OneFile:
		return true, nil
	case !info.IsFolder:
		return true, sqlerr.New(sqlerr.WrongObjectType, "could not write the folder %q: it is a file", write.Path)
	}
	return true, s.checkReplaceable(ctx, write.Path, format.NewOptions(write.Options).Bool(false, overwriteOption))
}

func (s *Store) checkReplaceable(ctx context.Context, folder string, overwrite bool) error {
	entries, err := s.files.List(ctx, folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(entries) > 0 && !overwrite {
		return sqlerr.New(sqlerr.DuplicateFile, "the folder %q is not empty", folder).WithHint("Add the option OVERWRITE true to replace it.")
	}
	for _, entry := range entries {
		switch isMarker := files.IsMarker(files.Base(entry.Path), entry.IsFolder); {
		case entry.IsFolder && !entry.IsLink && !isMarker:
			err = s.checkReplaceable(ctx, entry.Path, overwrite)
		case entry.IsFolder || formatOf(entry.Path) == "" && !isMarker:
			err = sqlerr.New(sqlerr.DuplicateFile, "will not overwrite a folder that holds %q, which is not a data file", entry.Path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Publish makes the staged files, named as the Write emitted them, appear at
// write.Path. Whether or not it fails, it removes the staging folder.
func (s *Store) Publish(ctx context.Context, write *plan.Write, staged []string) error {
	err := s.publish(ctx, write, staged)
	// A hidden folder left behind is no reason to report a complete COPY as failed.
	_ = s.Abort(ctx, write)
	return err
}

func (s *Store) publish(ctx context.Context, write *plan.Write, staged []string) error {
	if write.OneFile && len(staged) != 1 {
		return sqlerr.New(sqlerr.Internal, "COPY to one file wrote %d", len(staged))
	}
	err := files.Each(ctx, write.Staging, len(staged), func(i int) error {
		if !s.isMissing(ctx, files.Join(write.Staging, staged[i])) {
			return nil
		}
		return sqlerr.New(sqlerr.IOError, "could not write %q: the coordinator cannot see the part %q", write.Path, staged[i]).
			WithHint("The workers and the coordinator must share the folder.")
	})
	if err != nil {
		return err
	}
	exists, err := s.checkDestination(ctx, write)
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if parent := files.Parent(write.Path); s.isMissing(ctx, parent) {
		if err := s.files.MakeFolder(ctx, parent); err != nil {
			return err
		}
	}
	switch {
	case write.OneFile:
		return s.files.Rename(ctx, files.Join(write.Staging, staged[0]), write.Path)
	case len(staged) == 0 && s.isMissing(ctx, write.Staging): // an object store has no empty folders
		return s.files.Remove(ctx, write.Path)
	case exists:
		return s.replaceFolder(ctx, write.Staging, write.Path)
	default:
		return s.files.Rename(ctx, write.Staging, write.Path)
	}
}

// replaceFolder keeps the old folder, under a hidden name, until the new is in place.
func (s *Store) replaceFolder(ctx context.Context, from, to string) error {
	old := from + "-old"
	if err := s.files.Rename(ctx, to, old); err != nil {
		return err
	}
	if err := s.files.Rename(ctx, from, to); err != nil {
		return errors.Join(err, s.files.Rename(ctx, old, to))
	}
	_ = s.files.Remove(ctx, old) // as for the staging folder
	return nil
}

// Abort removes what an attempt staged. It works on a cancelled context, and after
// Publish does nothing.
func (s *Store) Abort(ctx context.Context, write *plan.Write) error {
	if write.Staging == "" {
		return nil
	}
	return s.files.Remove(context.WithoutCancel(ctx), write.Staging)
}

// Extension returns the ending, such as ".csv.gz", for the files of a Write.
func Extension(write *plan.Write) string {
	if write.Format == plan.Parquet {
		return ".parquet"
	}
	compression := format.NewOptions(write.Options).Choice([]string{"gzip", "zstd"}, compressionOption)
	extension := map[plan.Format]string{plan.CSV: ".csv", plan.JSON: ".jsonl"}[write.Format]
	return extension + map[string]string{"gzip": ".gz", "zstd": ".zst"}[compression]
}
