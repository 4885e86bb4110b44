package storage

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

// A Spec says which files make a table.
type Spec struct {
	// Name is for plans and messages; "" takes it from Paths.
	Name string
	// Format is "" to go by the files' extensions.
	Format plan.Format
	// Paths are files, folders or globs; local ones may be relative.
	Paths []string
	// Options are the named arguments of read_csv and its like, under lower-case
	// names, as PostgreSQL would print them: a list is {a,b}. Unknown ones are refused.
	Options map[string]string

	// version and size are set if Discover has just seen that Paths is one remote file,
	// which saves asking again.
	version string
	size    int64
}

// Table describes the files of spec as they are now. Call it for every query.
func (s *Store) Table(ctx context.Context, spec Spec) (*plan.Table, error) {
	matches, name, err := s.find(ctx, spec)
	if err != nil {
		return nil, err
	}
	codec, err := s.codec(name)
	if err != nil {
		return nil, err
	}
	table := &plan.Table{Name: spec.Name, Format: name, Files: make([]plan.File, len(matches))}
	if table.Name == "" {
		table.Name = spec.Paths[0]
	}
	for i, match := range matches {
		table.Files[i] = plan.File{Path: match.Path, Size: match.Size, Version: match.Version}
	}
	options := format.NewOptions(spec.Options)
	paths := takePathOptions(options)
	if !options.Bool(true, "union_by_name") {
		options.Refuse("union_by_name", "cannot be false: columns are always matched by name")
	}
	if err := codec.Describe(ctx, table, options); err != nil {
		return nil, err
	}
	if len(table.Fields) > format.MaxColumns {
		return nil, sqlerr.New(sqlerr.TooManyColumns, "%q has %d columns, more than the limit of %d", table.Name, len(table.Fields), format.MaxColumns)
	}
	if err := paths.addFields(table, matches); err != nil {
		return nil, err
	}
	return table, nil
}

// find returns the files of spec, of which there is at least one, and their format.
func (s *Store) find(ctx context.Context, spec Spec) ([]files.Match, plan.Format, error) {
	if len(spec.Paths) == 0 {
		return nil, "", sqlerr.New(sqlerr.InvalidParameterValue, "the list of files is empty")
	}
	if spec.version != "" {
		file := files.Info{Path: spec.Paths[0], Size: spec.size, Version: spec.version}
		return []files.Match{{Info: file, Root: files.Parent(file.Path)}}, spec.Format, nil
	}
	var all []files.Match
	for _, pattern := range spec.Paths {
		matches, err := files.Glob(ctx, s.files, pattern)
		if err == nil && spec.Format == "" && len(matches) > 0 {
			spec.Format, err = commonFormat(pattern, matches)
		}
		if err != nil {
			return nil, "", err
		}
		if matches = dataFiles(matches, spec.Format); len(matches) == 0 {
			return nil, "", sqlerr.New(sqlerr.UndefinedFile, "no %s files match %q", cmp.Or(spec.Format, "data"), pattern)
		}
		all = append(all, matches...)
	}
	return all, spec.Format, nil
}

// dataFiles drops what a folder holds besides data, such as notes. A file that a
// pattern itself matched is kept, whatever its name.
func dataFiles(matches []files.Match, name plan.Format) []files.Match {
	named := slices.ContainsFunc(matches, func(m files.Match) bool { return formatOf(m.Path) == name })
	return slices.DeleteFunc(matches, func(m files.Match) bool {
		if m.Folder == "" {
			return false
		}
		if own := formatOf(m.Path); own != "" {
			return own != name
		}
		_, extension := splitName(m.Path)
		return named && (extension != "" || files.Base(m.Path) == "README")
	})
}

// commonFormat returns the one format that the names of some files show.
func commonFormat(pattern string, matches []files.Match) (plan.Format, error) {
	var common plan.Format
	var witness string
	for _, match := range matches {
		switch own := formatOf(match.Path); {
		case own == "" || own == common:
		case common == "":
			common, witness = own, match.Path
		default:
			return "", sqlerr.New(sqlerr.BadFileFormat, "%q and %q are in different formats, so they cannot be one table", witness, match.Path).
				WithHint("Choose with read_parquet, read_csv or read_json.")
		}
	}
	if _, extension := splitName(matches[0].Path); common == "" && extension == ".txt" {
		return plan.CSV, nil
	}
	if common == "" {
		return "", sqlerr.New(sqlerr.BadFileFormat, "cannot tell the format of %q from the names of its files", pattern).
			WithHint("Choose with read_parquet, read_csv or read_json.")
	}
	return common, nil
}

// Discover returns a Spec for each data file or folder in dir, without opening any.
// Where two would have one name, the later keeps its extension. The specs are for one query.
func (s *Store) Discover(ctx context.Context, dir string) ([]Spec, error) {
	dir, err := files.Absolute(dir)
	if err != nil {
		return nil, err
	}
	entries, err := s.files.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	var specs []Spec
	taken := make(map[string]bool)
	for _, entry := range entries {
		spec := Spec{Name: files.Base(entry.Path), Format: formatOf(entry.Path), Paths: []string{entry.Path}}
		if files.IsMarker(spec.Name, false) || spec.Format == "" && !entry.IsFolder {
			continue
		}
		if stem, _ := splitName(entry.Path); spec.Format != "" && !taken[stem] {
			spec.Name = stem
		}
		if files.IsRemote(dir) && !entry.IsFolder {
			spec.version, spec.size = entry.Version, entry.Size
		}
		taken[spec.Name] = true
		specs = append(specs, spec)
	}
	return specs, nil
}

// formatOf returns the format that a file's name shows, or "".
func formatOf(file string) plan.Format {
	switch _, extension := splitName(file); extension {
	case ".parquet", ".parq", ".pq":
		return plan.Parquet
	case ".csv", ".tsv", ".tab", ".psv", ".tbl":
		return plan.CSV
	case ".json", ".jsonl", ".ndjson":
		return plan.JSON
	}
	return ""
}

// splitName returns a file's name without its extension, and that extension in
// lower case. Both leave out an ending that names a compression.
func splitName(file string) (stem, extension string) {
	name := files.Base(file)
	if compressionOf(name) != "" {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return strings.TrimSuffix(name, path.Ext(name)), strings.ToLower(path.Ext(name))
}

// compressionOf returns the compression that a file's name shows, or "".
func compressionOf(file string) string {
	switch strings.ToLower(path.Ext(file)) {
	case ".gz", ".gzip":
		return "gzip"
	case ".zst", ".zstd":
		return "zstd"
	}
	return ""
}
