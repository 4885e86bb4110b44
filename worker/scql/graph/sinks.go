package graph

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/files"
)

// columnNames returns the names that the outputs of a sink carry.
func (n *node) columnNames() (names []string) {
	for _, t := range n.outputs("Out") {
		if len(t.StringData) != 1 {
			n.fail("the output %q must hold the name of its column", t.Name)
		}
		names = append(names, t.StringData...)
	}
	n.elsewhere = append(n.elsewhere, "Out") // no node may read them
	return names
}

func compilePublish(n *node) action {
	names := n.columnNames()
	return func(s *step) error {
		values := s.all("In")
		if err := sameRows(values...); err != nil {
			return err
		}
		for i, v := range values {
			const bytesPerRow = 48 // of a message, and of its encoding
			if err := s.Job.Memory().Reserve(v.size() + bytesPerRow*int64(v.rows())); err != nil {
				return err
			}
			t := &pb.Tensor{Name: names[i], ElemType: v.elem, Shape: shapeOf(v.rows(), 1), Annotation: &pb.TensorAnnotation{}}
			err := s.inBatches(v.rows(), func(from, rows int) error {
				fillTensor(t, v.column, from, rows)
				return nil
			})
			if err != nil {
				return err
			}
			present(t, n.Zone)
			s.result.Columns = append(s.result.Columns, t)
		}
		return nil
	}
}

// present moves the data of a tensor to the field for its type.
func present(t *pb.Tensor, zone time.Duration) {
	dropFullValidity(t)
	switch t.ElemType {
	case pb.PrimitiveDataType_TIMESTAMP:
		for i := range t.Int64Data {
			t.Int64Data[i] += int64(zone / time.Second)
		}
	case pb.PrimitiveDataType_DATETIME:
		for _, seconds := range t.Int64Data {
			t.StringData = append(t.StringData, formatTime(seconds, zone))
		}
		t.Int64Data = nil
	case pb.PrimitiveDataType_FLOAT32:
		for _, f := range t.DoubleData {
			t.FloatData = append(t.FloatData, float32(f))
		}
		t.DoubleData = nil
	case pb.PrimitiveDataType_INT8, pb.PrimitiveDataType_INT16, pb.PrimitiveDataType_INT32:
		if slices.ContainsFunc(t.Int64Data, func(i int64) bool { return i != int64(int32(i)) }) {
			t.ElemType = pb.PrimitiveDataType_INT64
			return
		}
		for _, i := range t.Int64Data {
			t.Int32Data = append(t.Int32Data, int32(i))
		}
		t.Int64Data = nil
	default:
	}
}

func formatTime(seconds int64, zone time.Duration) string {
	return time.Unix(seconds, 0).Add(zone).UTC().Format(time.DateTime)
}

// The values of quoting_style.
const (
	quoteNothing = iota
	quoteStrings
	quoteAll
)

// A csvStyle is how DumpFile writes. The engine's own writer has no such choices.
type csvStyle struct {
	delimiter, terminator string
	quoting               int64
	zone                  time.Duration
}

func compileDumpFile(n *node) action {
	names, target := n.columnNames(), n.text("file_path")
	style := csvStyle{n.text("field_deliminator"), n.text("line_terminator"), n.integer("quoting_style", quoteNothing, quoteAll), n.Zone}
	if style.delimiter == "" || style.terminator == "" {
		n.fail("the delimiter and the line terminator must not be empty")
	}
	dir := n.Offer.DumpDir
	if files.Scheme(target) == "" && !path.IsAbs(target) {
		target = files.Join(dir, target)
	}
	if dir == "" || target == dir || !files.Within(target, dir) || slices.Contains(strings.Split(target, "/"), "..") {
		n.refuse(sqlerr.New(sqlerr.InsufficientPrivilege, `file_path is not under this party's "dump_dir"`))
	}
	return func(s *step) error {
		values := s.all("In")
		return s.writeFile(target, values, func(w io.Writer) error {
			var text []byte
			for i, name := range names {
				text = style.appendField(text, name, style.quoting != quoteNothing, i == len(names)-1)
			}
			for from := 0; from == 0 || from < values[0].rows(); from += vector.MaxRows {
				err := s.Compute(1, func(int) { text = style.appendRows(text, values, from) })
				if err == nil {
					_, err = w.Write(text)
				}
				if text = text[:0]; err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func (c csvStyle) appendRows(text []byte, values []*value, from int) []byte {
	for row := from; row < min(from+vector.MaxRows, values[0].rows()); row++ {
		for i, v := range values {
			field, quoted := "", c.quoting == quoteAll || c.quoting == quoteStrings && (v.class() == texts || v.elem == pb.PrimitiveDataType_DATETIME)
			switch x := v.column.Peek(row); {
			case x.IsNull():
				field, quoted = "NULL", false
			case v.elem == pb.PrimitiveDataType_DATETIME:
				field = formatTime(x.Int(), 0)
			case v.elem == pb.PrimitiveDataType_TIMESTAMP:
				field = strconv.FormatInt(x.Int()+int64(c.zone/time.Second), 10)
			case v.class() == booleans:
				field = strconv.FormatBool(x.Bool())
			default:
				field = types.Format(v.column.Type(), x, nil)
			}
			text = c.appendField(text, field, quoted, i == len(values)-1)
		}
	}
	return text
}

// appendField quotes, whatever the style, a field that could not otherwise be read back.
func (c csvStyle) appendField(text []byte, field string, quoted, last bool) []byte {
	if quoted || strings.ContainsAny(field, "\"\r\n") || strings.Contains(field, c.delimiter) || strings.Contains(field, c.terminator) {
		field = `"` + strings.ReplaceAll(field, `"`, `""`) + `"`
	}
	if text = append(text, field...); last {
		return append(text, c.terminator...)
	}
	return append(text, c.delimiter...)
}

// writeFile makes a new file, which appears whole or not at all.
func (s *step) writeFile(target string, values []*value, write func(io.Writer) error) error {
	ctx, system := s.Job.Context(), s.Job.Store().Files()
	if err := sameRows(values...); err != nil {
		return err
	} else if !s.Job.MayWrite() {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "the worker is read-only")
	}
	if _, err := system.Stat(ctx, target); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or[error](err, sqlerr.New(sqlerr.DuplicateFile, "the file %q exists", target))
	}
	file, err := system.Create(ctx, target)
	if err != nil {
		return err
	}
	defer file.Abort()
	if err := write(file); err != nil {
		return err
	}
	s.result.RowsWritten += int64(values[0].rows())
	return file.Close()
}

// compileInsertTable adds one Parquet file to the folder of a table.
func compileInsertTable(n *node) action {
	n.elsewhere = []string{"Out"}
	names := attribute(n, "column_names", len(n.inputs("In")), (*pb.Tensor).GetStringData)
	table, err := n.Offer.table(n.text("table_name"))
	if n.refuse(err); !table.Writable {
		n.refuse(sqlerr.New(sqlerr.InsufficientPrivilege, "this party does not offer the table %q for writing", table.Name))
	}
	return func(s *step) error {
		values := s.all("In")
		return s.writeFile(files.Join(table.Paths[0], "part-"+rand.Text()+".parquet"), values, func(w io.Writer) error {
			rows := s.asRelation(values)
			fields := make([]types.Field, len(names))
			for i, name := range names {
				fields[i] = types.Field{Name: name, Type: rows.Columns[i].Type()}
			}
			writer, err := s.Job.Store().NewWriter(plan.Parquet, w, fields, nil, expr.Env{})
			if err != nil {
				return err
			}
			part := vector.NewBatch(rows.Types())
			for from := 0; from < rows.Rows && err == nil; from += vector.MaxRows {
				part.Slice(rows, from, min(vector.MaxRows, rows.Rows-from))
				err = cmp.Or(s.Job.Context().Err(), writer.Write(part))
			}
			return cmp.Or(err, writer.Close())
		})
	}
}

// asRelation returns plain values with their times as timestamps.
func (s *step) asRelation(values []*value) *vector.Batch {
	rows := &vector.Batch{Rows: values[0].rows()}
	for _, v := range values {
		column := v.column
		if isTime(v.elem) {
			var shift int64
			if v.elem == pb.PrimitiveDataType_TIMESTAMP {
				shift = s.plan.Zone.Microseconds()
			}
			micros := slices.Clone(vector.Values[int64](column))
			for i := range micros {
				micros[i] = micros[i]*types.MicrosPerSecond + shift
			}
			column = vector.New(types.Timestamp)
			vector.Borrow(column, micros, v.column.Validity())
		}
		rows.Columns = append(rows.Columns, column)
	}
	return rows
}
