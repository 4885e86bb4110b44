package storage

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

// nullPartition is how Hive spells NULL in a folder's name.
const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// PartitionFolder returns the name of the Hive folder for one value of a column.
func PartitionFolder(name string, t types.Type, value types.Value) string {
	text := nullPartition
	if t.Kind == types.KindBool && !value.IsNull() {
		text = fmt.Sprint(value.Bool())
	} else if !value.IsNull() {
		text = escapePartition(types.Format(t, value, nil))
	}
	if value.Str() == nullPartition {
		text = "%5F" + text[1:]
	}
	if name = escapePartition(name); strings.HasPrefix(name, ".") {
		name = "%2E" + name[1:] // or the folder would be a marker
	}
	return name + "=" + text
}

func escapePartition(text string) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if c < ' ' || c == 0x7f || strings.IndexByte(`"#%'*/:<=>?[\]^{|}`, c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

func unescapePartition(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		text = plain
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// pathOptions say which columns come from the files' paths.
type pathOptions struct {
	hive, filename bool
	declared       []types.Field
}

func takePathOptions(options *format.Options) pathOptions {
	return pathOptions{
		hive:     options.Bool(true, "hive_partitioning"),
		filename: options.Bool(false, "filename"),
		declared: options.Fields("hive_types"),
	}
}

// A pathColumn has a value for each file, as text until its type is known.
type pathColumn struct {
	name   string
	values []types.Value
}

// addFields appends the path fields to table. A column that the files themselves
// have is read from them, and not from their paths.
func (o pathOptions) addFields(table *plan.Table, matches []files.Match) error {
	var columns []pathColumn
	if o.hive {
		columns = partitionColumns(matches)
	}
	for _, field := range o.declared {
		if !slices.ContainsFunc(columns, func(c pathColumn) bool { return c.name == field.Name }) {
			return format.NoSuchColumn("hive_types", field.Name)
		}
	}
	if o.filename {
		paths := make([]types.Value, len(matches))
		for i, match := range matches {
			paths[i] = types.StringValue(strings.ToValidUTF8(match.Path, "\uFFFD"))
		}
		columns = append(columns, pathColumn{"filename", paths})
	}
	for _, column := range columns {
		if fieldIndex(table.Fields, column.name) >= 0 {
			continue
		}
		t := partitionType(column.values)
		if at := fieldIndex(o.declared, column.name); at >= 0 {
			t = o.declared[at].Type
		}
		if err := addPathField(table, column, t); err != nil {
			return err
		}
	}
	return nil
}

func partitionColumns(matches []files.Match) []pathColumn {
	var columns []pathColumn
	for i, match := range matches {
		// Above the root, a run of Hive folders counts; the rest is only where it lies.
		top := match.Root
		for strings.Contains(files.Base(top), "=") {
			top = files.Parent(top)
		}
		for folder := range strings.SplitSeq(strings.TrimPrefix(files.Parent(match.Path), top), "/") {
			name, text, ok := strings.Cut(folder, "=")
			if !ok || name == "" {
				continue
			}
			name = unescapePartition(name)
			at := slices.IndexFunc(columns, func(c pathColumn) bool { return c.name == name })
			if at < 0 {
				at = len(columns)
				columns = append(columns, pathColumn{name, slices.Repeat([]types.Value{types.Null}, len(matches))})
			}
			if text != nullPartition {
				columns[at].values[i] = types.StringValue(unescapePartition(text))
			}
		}
	}
	return columns
}

// partitionType returns the first type that would print every value as it is written.
func partitionType(values []types.Value) types.Type {
	if !slices.ContainsFunc(values, func(v types.Value) bool { return !v.IsNull() }) {
		return types.Text
	}
	for _, t := range []types.Type{types.Int64, types.Date, types.Timestamp, types.Bool} {
		differs := func(text types.Value) bool {
			if text.IsNull() {
				return false
			}
			if t.Kind == types.KindBool {
				return !strings.EqualFold(text.Str(), "true") && !strings.EqualFold(text.Str(), "false")
			}
			value, err := types.Parse(t, text.Str(), nil)
			return err != nil || types.Format(t, value, nil) != text.Str()
		}
		if !slices.ContainsFunc(values, differs) {
			return t
		}
	}
	return types.Text
}

func addPathField(table *plan.Table, column pathColumn, t types.Type) error {
	stats := plan.FieldStats{Min: types.Null, Max: types.Null}
	distinct := make(map[types.Value]bool)
	for i, value := range column.values {
		file := &table.Files[i]
		if value.IsNull() {
			stats.NullFraction += 1 / float64(len(table.Files))
		} else {
			var err error
			if value, err = types.Parse(t, value.Str(), nil); err != nil {
				return fmt.Errorf("file %q, partition %q: %w", file.Path, column.name, err)
			}
			if distinct[value] = true; types.Compare(t, value, stats.Min) < 0 {
				stats.Min = value
			}
			if stats.Max.IsNull() || types.Compare(t, value, stats.Max) > 0 {
				stats.Max = value
			}
		}
		file.PathValues = append(file.PathValues, value)
	}
	stats.Distinct = float64(len(distinct))
	// The slices may be a cache's, so they are copied rather than extended.
	table.Fields = append(slices.Clip(table.Fields), types.Field{Name: column.name, Type: t})
	if table.Stats != nil {
		table.Stats = append(slices.Clip(table.Stats), stats)
	}
	table.PathFields++
	return nil
}

// pathField returns the index in File.PathValues of a scan's i'th column; negative
// if it is stored in the files.
func pathField(scan *plan.Scan, i int) int {
	return scan.Fields[i] - (len(scan.Table.Fields) - scan.Table.PathFields)
}

// pruneByPath returns the files whose path fields pass the filters that read no others.
func pruneByPath(scan *plan.Scan, env expr.Env) ([]*plan.File, error) {
	kept := make([]*plan.File, len(scan.Table.Files))
	for i := range kept {
		kept[i] = &scan.Table.Files[i]
	}
	var columns []plan.Column
	var fields []int
	for i, column := range scan.Read {
		if field := pathField(scan, i); field >= 0 {
			columns, fields = append(columns, column), append(fields, field)
		}
	}
	ids := plan.IDs(columns)
	for _, condition := range scan.Filters {
		if len(ids) == 0 || condition.IsVolatile() || slices.ContainsFunc(condition.Columns(), func(id expr.ColumnID) bool { return !slices.Contains(ids, id) }) {
			continue
		}
		filter, err := expr.NewFilter(condition, ids, env)
		if err != nil {
			return nil, err
		}
		kept = selectFiles(kept, filter, vector.NewBatch(plan.Types(columns)), fields)
	}
	return kept, nil
}

// selectFiles keeps the files whose given path fields pass filter. If it fails they
// stay: whether that is the query's failure depends on their rows.
func selectFiles(all []*plan.File, filter *expr.Filter, batch *vector.Batch, fields []int) []*plan.File {
	defer batch.Release()
	var kept []*plan.File
	for some := range slices.Chunk(all, vector.MaxRows) {
		batch.Reset(len(some))
		for row, file := range some {
			for i, field := range fields {
				batch.Columns[i].SetValue(row, file.PathValues[field])
			}
		}
		rows, err := filter.Select(batch)
		if err != nil {
			rows = vector.AllRows(len(some))
		}
		for _, row := range rows {
			kept = append(kept, some[row])
		}
	}
	return kept
}
