package parquet

import (
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
)

func TestWriterKeepsTypesAndValues(t *testing.T) {
	for compression := range compressions {
		for _, rows := range []int{0, 300} {
			table := randomTable(rand.New(rand.NewPCG(4, 4)), everyType, rows)
			options := map[string]string{"compression": compression}
			if compression == "" {
				options = nil
			}
			f, file := newFormat(t, 0), save(t, encode(t, table, options))
			fields, _, _, err := f.Describe(t.Context(), file)
			if err != nil || !types.Struct(fields...).Equal(types.Struct(fieldsOf(table)...)) {
				t.Fatalf("%q: the columns came back as %v, %v", compression, fields, err)
			}
			check(t, f, file, table, format.Request{Scan: scanOf(fields)})
		}
	}
}

func TestWriterStatisticsAreRight(t *testing.T) {
	for seed := range uint64(4) {
		const groupRows = 9000
		table := randomTable(rand.New(rand.NewPCG(seed, 5)), everyType[:18], 2*groupRows)
		footer := must(newFormat(t, 0).footer(t.Context(), save(t, encode(t, table, map[string]string{"row_group_size": "9000"}))))
		for g, group := range footer.groups {
			for c, column := range table.Columns {
				typ := column.Type()
				var values []types.Value
				var nulls int64
				for row := g * groupRows; row < (g+1)*groupRows; row++ {
					if value := column.Peek(row); value.IsNull() {
						nulls++
					} else if !typ.IsFloat() || !math.IsNaN(value.Float()) {
						values = append(values, value)
					}
				}
				if typ.Kind == types.KindInterval || len(values) == 0 {
					continue
				}
				order := func(a, b types.Value) int { return types.Compare(typ, a, b) }
				stats := &group.Chunks[c].Statistics
				low, high := footer.fields[c].leaves[0].recorded(stats)
				least, most := slices.MinFunc(values, order), slices.MaxFunc(values, order)
				// A bound is exact, or stands outside a long string and starts as that does.
				bounds := func(bound, value types.Value, side int) bool {
					if len(value.Str()) <= maxBoundBytes {
						return order(bound, value) == 0
					}
					return side*order(bound, value) > 0 && strings.HasPrefix(bound.Str(), value.Str()[:maxBoundBytes/2])
				}
				if stats.Nulls != nulls || !bounds(low, least, -1) || !bounds(high, most, 1) {
					t.Errorf("%s: recorded %d NULLs and %v to %v, want %d and %v to %v", typ, stats.Nulls, low, high, nulls, least, most)
				}
			}
		}
	}
}

var errFull = errors.New("the disk is full")

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestWriterErrors(t *testing.T) {
	for _, rows := range []int{1, 130000} {
		table := steppedTable(rows)
		w := must(NewWriter(fullDisk{}, fieldsOf(table), nil))
		if err := errors.Join(w.Write(table), w.Close()); !errors.Is(err, errFull) {
			t.Errorf("writing %d rows to a full disk gave %v", rows, err)
		}
	}
	table := &vector.Batch{Rows: 1, Columns: []*vector.Vector{vector.Of(types.Interval, types.DurationValue(types.Duration{Micros: 1}))}}
	w := must(NewWriter(io.Discard, fieldsOf(table), nil))
	if err := errors.Join(w.Write(table), w.Close()); sqlerr.CodeOf(err) != sqlerr.DatetimeFieldOverflow {
		t.Errorf("an interval that Parquet cannot hold gave %v", err)
	}
	for _, options := range []map[string]string{{"compression": "lzo"}, {"row_group_size": "0"}, {"colour": "red"}} {
		if _, err := NewWriter(io.Discard, fieldsOf(table), options); err == nil {
			t.Errorf("%v was accepted", options)
		}
	}
}

func TestBothKindsOfTimestampHaveTheOlderAnnotation(t *testing.T) {
	const timestampMicros = "\x25\x14" // field 6 after field 4, and 10 in zigzag
	for _, typ := range []types.Type{types.Timestamp, types.TimestampTZ} {
		var file strings.Builder
		if err := must(NewWriter(&file, []types.Field{{Name: "moment", Type: typ}}, nil)).Close(); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(file.String(), "moment"+timestampMicros) {
			t.Errorf("%s has no converted type: %q", typ, file.String())
		}
	}
}
