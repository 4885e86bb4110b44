package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/querndb/quern/cmd/quern/internal/shell"
	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// resultFlags say how to print what a job publishes.
type resultFlags struct{ format, null string }

func (f *resultFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.format, "format", shell.FormatCSV, "print the result as `FORMAT`: table, csv or json")
	flags.StringVar(&f.null, "null", "NULL", "print NULL as `TEXT` in table and csv")
}

func (f *resultFlags) check() error {
	if !slices.Contains(shell.Formats, f.format) {
		return fmt.Errorf("--format must be one of %s", strings.Join(shell.Formats, ", "))
	}
	return nil
}

func (f *resultFlags) print(response *pb.RunExecutionPlanResponse) error {
	if response.NumRowsAffected > 0 {
		fmt.Fprintf(os.Stderr, "%s wrote %d rows.\n", response.PartyCode, response.NumRowsAffected)
	}
	if len(response.OutColumns) == 0 {
		return nil
	}
	var fields []types.Field
	rows := &vector.Batch{}
	for i, t := range response.OutColumns {
		column := f.column(t)
		if i > 0 && column.Len() != rows.Rows || len(t.DataValidity) > column.Len() {
			return sqlerr.New(sqlerr.ProtocolViolation, "the columns of the result differ in length")
		}
		for row, valid := range t.DataValidity {
			if !valid {
				column.SetNull(row)
			}
		}
		fields = append(fields, types.Field{Name: t.Name, Type: column.Type()})
		rows.Columns, rows.Rows = append(rows.Columns, column), column.Len()
	}
	return (&shell.Shell{Out: os.Stdout, Err: os.Stderr, Format: f.format, Null: f.null}).Print(fields, rows)
}

// column returns a tensor's data. CSV has no types, so there a float always looks like one, and
// a boolean is spelled out.
func (f *resultFlags) column(t *pb.Tensor) *vector.Vector {
	floats := t.DoubleData
	for _, x := range t.FloatData {
		shortest, _ := strconv.ParseFloat(strconv.FormatFloat(float64(x), 'g', -1, 32), 64)
		floats = append(floats, shortest)
	}
	switch spelled := f.format == shell.FormatCSV; {
	case len(t.BoolData) > 0 && spelled:
		return columnOf(types.Text, t.BoolData, func(b bool) types.Value { return types.StringValue(strconv.FormatBool(b)) })
	case len(t.BoolData) > 0:
		return columnOf(types.Bool, t.BoolData, types.BoolValue)
	case len(floats) > 0 && spelled:
		return columnOf(types.Text, floats, func(x float64) types.Value { return types.StringValue(spellFloat(x)) })
	case len(floats) > 0:
		return columnOf(types.Float64, floats, types.FloatValue)
	case len(t.Int32Data) > 0:
		return columnOf(types.Int64, t.Int32Data, func(i int32) types.Value { return types.IntValue(int64(i)) })
	case len(t.Int64Data) > 0:
		return columnOf(types.Int64, t.Int64Data, types.IntValue)
	}
	return columnOf(types.Text, t.StringData, types.StringValue)
}

func columnOf[T any](t types.Type, data []T, valueOf func(T) types.Value) *vector.Vector {
	column := vector.New(t)
	for _, x := range data {
		column.AppendValue(valueOf(x))
	}
	return column
}

func spellFloat(x float64) string {
	if x == math.Trunc(x) && math.Abs(x) < 1e16 {
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return types.Format(types.Float64, types.FloatValue(x), nil)
}
