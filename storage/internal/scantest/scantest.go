// Package scantest reads and writes whole tables, for the tests of storage.
package scantest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

// Files is a file system that can only open files: each named by its index.
type Files struct {
	files.System
	Contents []string
}

// Reopen implements files.System.
func (f Files) Reopen(ctx context.Context, info files.Info) (files.File, error) {
	return f.Open(ctx, info.Path)
}

// Open implements files.System.
func (f Files) Open(_ context.Context, path string) (files.File, error) {
	var i int
	_, err := fmt.Sscanf(path, "file%d", &i)
	return file{strings.NewReader(f.Contents[i])}, err
}

type file struct{ *strings.Reader }

func (file) Version() string { return "1" }
func (file) Close() error    { return nil }

// A TextFormat is the part of a text format that reads.
type TextFormat interface {
	Describe(ctx context.Context, table *plan.Table, options *format.Options) error
	Splits(ctx context.Context, file *plan.File, scan *plan.Scan) ([]plan.Split, error)
	NewReader(request format.Request) (format.Reader, error)
}

// A Result is a table as text: "name type" and values, each joined by "|".
type Result struct {
	Columns string
	Rows    []string
	Splits  int
}

func (r Result) String() string { return strings.Join(append([]string{r.Columns}, r.Rows...), "\n") }

// Read reads all of the files as one table.
func (f Files) Read(ctx context.Context, text TextFormat, options map[string]string) (Result, error) {
	table := &plan.Table{}
	for i, content := range f.Contents {
		table.Files = append(table.Files, plan.File{Path: fmt.Sprintf("file%d", i), Size: int64(len(content)), Version: "1"})
	}
	if err := text.Describe(ctx, table, format.NewOptions(options)); err != nil {
		return Result{}, err
	}
	scan := All(table)
	var splits []plan.Split
	for i := range table.Files {
		some, err := text.Splits(ctx, &table.Files[i], scan)
		if err != nil {
			return Result{}, err
		}
		splits = append(splits, some...)
	}
	reader, err := text.NewReader(format.Request{Scan: scan, BatchRows: vector.MaxRows})
	if err != nil {
		return Result{}, err
	}
	return Drain(ctx, reader, scan, splits)
}

// All returns a scan of every field of table.
func All(table *plan.Table) *plan.Scan {
	scan := &plan.Scan{Table: table}
	var namer plan.Namer
	for i, field := range table.Fields {
		scan.Read, scan.Fields = append(scan.Read, namer.Column(field.Name, field.Type)), append(scan.Fields, i)
	}
	return scan
}

// Drain reads the splits of scan in order, and closes reader.
func Drain(ctx context.Context, reader format.Reader, scan *plan.Scan, splits []plan.Split) (Result, error) {
	defer reader.Close(map[string]int64{})
	var columns []string
	for _, column := range plan.New(scan).Columns() {
		columns = append(columns, column.Name+" "+strings.TrimSuffix(column.Type.String(), " without time zone"))
	}
	result := Result{Columns: strings.Join(columns, "|"), Splits: len(splits)}
	for _, split := range splits {
		if err := reader.Open(ctx, split); err != nil {
			return result, err
		}
		for {
			batch, err := reader.Next()
			if errors.Is(err, wait.ErrYield) {
				continue
			}
			if err != nil {
				return result, err
			}
			if batch == nil {
				break
			}
			result.Rows = append(result.Rows, Rows(batch)...)
		}
	}
	return result, nil
}

// Rows returns a batch as in a Result.
func Rows(batch *vector.Batch) []string {
	rows, values := make([]string, batch.Rows), make([]string, len(batch.Columns))
	for row := range rows {
		for i, column := range batch.Columns {
			if values[i] = "NULL"; !column.IsNull(row) {
				values[i] = types.Format(column.Type(), column.Peek(row), nil)
			}
		}
		rows[row] = strings.Join(values, "|")
	}
	return rows
}

// A Case is files, and either their table as a Result prints it or how reading fails.
type Case struct {
	Name    string
	File    string
	Others  []string
	Options map[string]string
	Want    string
	// Fails is the SQLSTATE, a space, and text that the message holds.
	Fails string
}

// Run checks cases against the format that open returns.
func Run(t *testing.T, open func(files.System) TextFormat, cases []Case) {
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			system := Files{Contents: append([]string{c.File}, c.Others...)}
			got, err := system.Read(t.Context(), open(system), c.Options)
			if c.Fails != "" {
				Refused(t, err, c.Fails)
			} else if err != nil || got.String() != c.Want {
				t.Errorf("got error %v and\n%.2000s\nwant\n%s", err, got, c.Want)
			}
		})
	}
}

// Refused checks that err is as in Case.Fails.
func Refused(t *testing.T, err error, want string) {
	t.Helper()
	code, text, _ := strings.Cut(want, " ")
	if err == nil || string(sqlerr.CodeOf(err)) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %s %v, want %s", sqlerr.CodeOf(err), err, want)
	}
}

// Write returns the file that a writer makes of batch.
func Write(t rapid.TB, newWriter func(io.Writer, []types.Field, *format.Options, expr.Env) (format.Writer, error),
	fields []types.Field, batch *vector.Batch, options map[string]string,
) string {
	var file bytes.Buffer
	writer, err := newWriter(&file, fields, format.NewOptions(options), expr.Env{})
	if err == nil {
		err = errors.Join(writer.Write(batch), writer.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.String()
}

// Draw returns random rows, rich in NULLs and punctuation, and their columns' declaration.
func Draw(t *rapid.T) (fields []types.Field, batch *vector.Batch, declaration string) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab1 ,;|\t\"'\\\n\r{}é🚢")), 0, 12, -1)
	number := func(limit int64) *rapid.Generator[types.Value] {
		return rapid.Map(rapid.Int64Range(-limit, limit), types.IntValue)
	}
	kinds := []struct {
		t      types.Type
		values *rapid.Generator[types.Value]
	}{
		{types.Int64, number(1<<63 - 1)},
		{types.Text, rapid.Map(text, types.StringValue)},
		{types.Decimal(18, 3), number(1e18 - 1)},
		{types.Float64, rapid.Map(rapid.Float64(), types.FloatValue)},
		{types.Date, number(1e6)},
		{types.TimestampTZ, number(1e17)},
		{types.Bool, rapid.Map(rapid.Bool(), types.BoolValue)},
		{types.List(types.Text), rapid.Map(text, func(s string) types.Value {
			return types.NestedValue(types.List(types.Text), types.StringValue(s), types.Null)
		})},
	}
	batch = &vector.Batch{Rows: rapid.IntRange(1, 60).Draw(t, "rows")}
	var declared []string
	for i, kind := range kinds[:rapid.IntRange(1, len(kinds)).Draw(t, "columns")] {
		values := rapid.SliceOfN(rapid.OneOf(kind.values, rapid.Just(types.Null)), batch.Rows, batch.Rows).Draw(t, "values")
		fields = append(fields, types.Field{Name: string(rune('a' + i)), Type: kind.t})
		batch.Columns, declared = append(batch.Columns, vector.Of(kind.t, values...)), append(declared, fields[i].Name+" "+kind.t.String())
	}
	return fields, batch, strings.Join(declared, ", ")
}
