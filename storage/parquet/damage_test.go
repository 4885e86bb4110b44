package parquet

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	arrow "github.com/apache/arrow/go/v15/parquet"
	other "github.com/parquet-go/parquet-go"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/parquet/meta"
)

func TestInvalidText(t *testing.T) {
	// The second value's length, 0xa9, would complete the first's last character.
	for _, values := range [][2]string{{"caf\xff", "x"}, {"caf\xc3", strings.Repeat("x", 0xa9)}} {
		for _, dictionary := range []bool{true, false} {
			table := &vector.Batch{Rows: 2, Columns: []*vector.Vector{vector.Of(types.Text, types.StringValue(values[0]), types.StringValue(values[1]))}}
			file := save(t, encode(t, table, nil, arrow.WithDictionaryDefault(dictionary)))
			_, _, err := read(t, newFormat(t, 0), file, format.Request{Scan: scanOf(fieldsOf(table))})
			expectError(t, err, sqlerr.CharacterNotInRepertoire, `column "c0"`, "caf")
		}
	}
}

func TestReplacedFile(t *testing.T) {
	table := steppedTable(10)
	f, file := newFormat(t, 0), save(t, encode(t, table, nil))
	check(t, f, file, table, format.Request{Scan: scanOf(fieldsOf(table))})
	if err := os.WriteFile(file.Path, encode(t, steppedTable(20), nil), 0o600); err != nil {
		t.Fatal(err)
	}
	_, _, err := read(t, f, file, format.Request{Scan: scanOf(fieldsOf(table))})
	expectError(t, err, sqlerr.CodeOf(files.Changed(file.Path)), files.Changed(file.Path).Error())
}

func TestNotParquet(t *testing.T) {
	whole := encode(t, steppedTable(10), nil)
	for _, contents := range [][]byte{nil, []byte("<html>Not found</html>"), whole[:len(whole)-1]} {
		_, _, _, err := newFormat(t, 0).Describe(t.Context(), save(t, contents))
		expectError(t, err, sqlerr.BadFileFormat, "data.parquet")
	}
}

// oneFile is a file system that holds the same bytes under every path.
type oneFile struct {
	files.System
	*bytes.Reader
}

func (f oneFile) Open(context.Context, string) (files.File, error)       { return f, nil }
func (f oneFile) Reopen(context.Context, files.Info) (files.File, error) { return f, nil }
func (oneFile) Stat(context.Context, string) (files.Info, error) {
	return files.Info{Version: "1"}, nil
}
func (oneFile) Version() string { return "1" }
func (oneFile) Close() error    { return nil }

var errEnough = errors.New("enough rows")

// readAnything reads each column of a file, whole and through a filter, and
// requires any failure to be a proper error.
func readAnything(t *testing.T, f *Format, contents []byte) {
	f.files = oneFile{Reader: bytes.NewReader(contents)}
	f.ClearCache()
	file := &plan.File{Path: "any.parquet", Version: "1"}
	accept := func(err error) {
		if err != nil && !errors.Is(err, errEnough) && (sqlerr.CodeOf(err) == sqlerr.Internal || !strings.Contains(err.Error(), file.Path)) {
			t.Fatalf("%s: %v", sqlerr.CodeOf(err), err)
		}
	}
	fields, rows, _, err := f.Describe(t.Context(), file)
	if accept(err); err != nil || rows > 1<<20 {
		return
	}
	for i := range min(len(fields), 30) {
		pair := []types.Field{fields[i], fields[(i+1)%len(fields)]}
		subject := expr.Column(1, pair[0].Type)
		filter := expr.Predicate(expr.IsNull, subject)
		if pair[0].Type.IsInteger() {
			filter = expr.Predicate(expr.Equal, subject, expr.Constant(subject.Type, types.IntValue(2)))
		}
		for _, scan := range []*plan.Scan{scanOf(pair[:1]), scanOf(pair, filter)} {
			_, err := eachBatch(t, f, file, format.Request{Scan: scan, Memory: memory.NewRoot(32 << 20), BatchRows: 50}, touch())
			accept(err)
		}
	}
}

// touch returns a visitor that looks at every value, up to a point.
func touch() func(*vector.Batch) error {
	rows := 0
	return func(b *vector.Batch) error {
		for _, c := range b.Columns {
			for i := range b.Rows {
				c.Value(i)
			}
		}
		if rows += b.Rows; rows > 2000 {
			return errEnough
		}
		return nil
	}
}

func sampleFiles(t testing.TB) (samples [][]byte) {
	r := rand.New(rand.NewPCG(6, 6))
	for i := 0; i+2 < len(everyType); i += 2 {
		table := randomTable(r, everyType[i:i+3], 70)
		samples = append(samples, encode(t, table, nil,
			arrow.WithDictionaryDefault(i%4 == 0), arrow.WithDataPageSize(100), arrow.WithBatchSize(30)))
	}
	for version := 1; version <= 2; version++ {
		contents, _ := foreignFile(t, 40, other.DataPageVersion(version), other.BloomFilters(other.SplitBlockFilter(8, "even")))
		samples = append(samples, withoutChecksums(t, contents))
	}
	return samples
}

// withoutChecksums lets damage reach the decoders, by turning each page's checksum
// into a string of the same size, which a reader ignores.
func withoutChecksums(t testing.TB, contents []byte) []byte {
	footer := must(readFooter(oneFile{Reader: bytes.NewReader(contents)}, ""))
	for _, chunk := range footer.groups[0].Chunks {
		start := chunk.DataOffset
		if chunk.DictionaryOffset > 0 {
			start = chunk.DictionaryOffset
		}
		for at := start; at < start+chunk.Compressed; {
			page, size, err := meta.DecodePage(contents[at:])
			if err != nil {
				t.Fatal(err)
			}
			dropChecksum(contents[at : at+int64(size)])
			at += int64(size) + int64(page.Compressed)
		}
	}
	return contents
}

func dropChecksum(header []byte) {
	skipField := func(b []byte) []byte {
		for b = b[1:]; b[0] >= 0x80; {
			b = b[1:]
		}
		return b[1:]
	}
	field := skipField(skipField(skipField(header)))
	if field[0] != 0x15 {
		return
	}
	length := len(field) - len(skipField(field)) - 2
	field[0], field[1] = 0x18, byte(length)
}

func TestDamagedFiles(t *testing.T) {
	r, f := rand.New(rand.NewPCG(7, 7)), newFormat(t, 0)
	for _, sample := range sampleFiles(t) {
		for range 150 {
			damaged := bytes.Clone(sample)
			for range 1 + r.IntN(3) {
				damaged[r.IntN(len(damaged))] ^= byte(1 + r.IntN(255))
			}
			readAnything(t, f, damaged)
		}
	}
}

func FuzzFile(f *testing.F) {
	for i, sample := range sampleFiles(f) {
		f.Add(sample, i%2 == 0)
	}
	formats := map[bool]*Format{false: newFormat(f, 0), true: newFormat(f, 8<<20)}
	f.Fuzz(func(t *testing.T, contents []byte, cached bool) { readAnything(t, formats[cached], contents) })
}
