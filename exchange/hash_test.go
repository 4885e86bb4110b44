package exchange

import (
	"math"
	"testing"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func one(t types.Type, value types.Value) *vector.Vector { return vector.Of(t, value) }

func hashOf(keys ...*vector.Vector) uint64 { return new(Hasher).Hash(keys, 1)[0] }

// The hash is a stored format: these numbers may never change.
func TestGoldenHashes(t *testing.T) {
	integer, text := one(types.Int64, types.IntValue(42)), one(types.Text, types.StringValue("quern"))
	for name, c := range map[string]struct {
		keys []*vector.Vector
		want uint64
	}{
		"NULL":        {[]*vector.Vector{one(types.Text, types.Null)}, 0xc69d450a5100cb70},
		"true":        {[]*vector.Vector{one(types.Bool, types.BoolValue(true))}, 0xbac1a48c04010edd},
		"42":          {[]*vector.Vector{integer}, 0x9eea8c18b4ad7f86},
		"-1":          {[]*vector.Vector{one(types.Int32, types.IntValue(-1))}, 0x4be5d8b5abef1b19},
		"2^64":        {[]*vector.Vector{one(types.Decimal(38, 0), types.Int128Value(types.Int128{Hi: 1}))}, 0x1aed203f2eb44bb8},
		"-1.5":        {[]*vector.Vector{one(types.Float64, types.FloatValue(-1.5))}, 0x90bdc411249d2e40},
		"NaN":         {[]*vector.Vector{one(types.Float64, types.FloatValue(math.NaN()))}, 0xbf3e2d41c9d14e32},
		"1 month":     {[]*vector.Vector{one(types.Interval, types.DurationValue(types.Duration{Months: 1}))}, 0xc3be3f2bdb324a31},
		"empty text":  {[]*vector.Vector{one(types.Text, types.StringValue(""))}, 0xad351c3a82d9028f},
		"text":        {[]*vector.Vector{text}, 0xbb4de4036c1b8a0d},
		"two keys":    {[]*vector.Vector{integer, text}, 0xda8eb2f8e8bf0526},
		"other order": {[]*vector.Vector{text, integer}, 0xabeabf1bfeef9334},
	} {
		if got := hashOf(c.keys...); got != c.want {
			t.Errorf("%s: got %#x, want %#x", name, got, c.want)
		}
	}
	if got := [...]int{Partition(0, 3), Partition(1<<63, 3), Partition(math.MaxUint64, 3)}; got != [...]int{0, 1, 2} {
		t.Errorf("partitions: %v", got)
	}
}

func TestEqualValuesHashAlike(t *testing.T) {
	minus7, wide := types.IntValue(-7), types.Decimal(38, 0)
	narrow, constant, coded := vector.New(wide), vector.New(wide), vector.New(types.Int64)
	vector.Borrow(narrow, []int64{-7}, nil)
	constant.SetConstant(minus7, 1)
	coded.SetDictionary(vector.Of(types.Int64, types.Null, minus7), []uint32{1})
	float := func(f float64) *vector.Vector { return one(types.Float64, types.FloatValue(f)) }
	interval := func(d types.Duration) *vector.Vector { return one(types.Interval, types.DurationValue(d)) }
	seen := map[uint64]bool{}
	for i, class := range [][]*vector.Vector{
		{one(types.Int16, minus7), one(types.Int64, minus7), one(wide, minus7), narrow, constant, coded},
		{one(types.Int32, types.Null), one(wide, types.Null), one(types.Text, types.Null)},
		{float(0), float(math.Copysign(0, -1))},
		{float(math.NaN()), float(math.Float64frombits(0xfff8000000000123))},
		{interval(types.Duration{Months: 1}), interval(types.Duration{Days: 29, Micros: types.MicrosPerDay})},
	} {
		for j, v := range class {
			if hashOf(v) != hashOf(class[0]) {
				t.Errorf("class %d: member %d hashes differently", i, j)
			}
		}
		if seen[hashOf(class[0])] {
			t.Errorf("class %d hashes as an earlier one", i)
		}
		seen[hashOf(class[0])] = true
	}
}

func TestPartitionsAreEven(t *testing.T) {
	const partitions, rows = 7, 70_000
	for _, key := range numbered(0, rows).Columns {
		var counts [partitions]int
		for _, hash := range new(Hasher).Hash([]*vector.Vector{key}, rows) {
			counts[Partition(hash, partitions)]++
		}
		for _, count := range counts {
			if count < 9500 || count > 10500 {
				t.Fatalf("rows in each partition: %v", counts)
			}
		}
	}
}
