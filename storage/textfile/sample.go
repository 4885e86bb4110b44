package textfile

import (
	"math"
	"sync"

	"github.com/querndb/quern/internal/plan"
)

// How much text inference reads.
const (
	// A file is read whole if it is within its share of tableBudget, which is between
	// leastBudget and fileBudget.
	tableBudget = 64 << 20
	fileBudget  = 16 << 20
	leastBudget = 256 << 10
	// Of a larger file it reads the start and sampleWindows parts up to the end, which
	// together come to an eighth of that share.
	sampleWindows = 16
)

// Budget returns how much text to infer from in each of so many files.
func (o *ReadOptions) Budget(files int) int64 {
	if o.wholeSample {
		return math.MaxInt64
	}
	budget := int64(fileBudget)
	for budget > leastBudget && budget*int64(files) > tableBudget {
		budget /= 2 // in steps, so that one more file seldom makes inference start over
	}
	return budget
}

// A Part is some of the file that inference reads.
type Part struct {
	// Begin and End bound the file's bytes. The part stops at the first row past Limit
	// bytes of text.
	Begin, End, Limit int64
	// Cut says that End may fall within a row.
	Cut bool
}

// SampleParts returns the parts to infer from. The first starts the file; any others
// may start within a row.
func (s Source) SampleParts(budget int64) []Part {
	size := s.File.Size
	switch {
	case !s.Seekable():
		return []Part{{End: size, Limit: budget}}
	case size <= budget:
		return []Part{{End: size, Limit: math.MaxInt64}}
	}
	head := budget / 16
	window := head / sampleWindows
	parts := []Part{{End: size, Limit: head}}
	for i := range int64(sampleWindows) {
		end := size - (sampleWindows-1-i)*((size-head)/sampleWindows)
		parts = append(parts, Part{Begin: end - window, End: end, Limit: math.MaxInt64, Cut: end < size})
	}
	return parts
}

// EstimateRows scales up the rows that the buffer has consumed since its file's start.
func (b *Buffer) EstimateRows(rows int64) float64 {
	if b.Offset() == 0 {
		return float64(rows)
	}
	text := float64(b.offset+int64(len(b.Text))) / float64(b.stream.BytesRead()) * float64(b.stream.source.File.Size)
	return float64(rows) * text / float64(b.Offset())
}

// Sizes of splits. Each costs a look for its first row, so a large file gets larger ones.
const (
	leastSplit    = 2 << 20
	largestSplit  = 32 << 20
	splitsPerFile = 128
)

// SplitBytes returns the size to aim at for the splits of a file.
func SplitBytes(file *plan.File) int64 {
	return min(max(file.Size/splitsPerFile, leastSplit), largestSplit)
}

// Cuts are the offsets at which a file's splits meet. One that is not past those
// before it is ignored.
type Cuts []int64

// Weight implements the constraint of Memo.
func (c Cuts) Weight() int { return len(c) / 8 }

// Splits divides a file at cuts.
func Splits(file *plan.File, cuts Cuts) []plan.Split {
	splits := make([]plan.Split, 0, len(cuts)+1)
	var begin int64
	for _, end := range append(cuts[:len(cuts):len(cuts)], file.Size) {
		if end > begin {
			splits = append(splits, plan.Split{File: file, Begin: begin, End: end, Bytes: end - begin})
			begin = end
		}
	}
	return splits
}

// memoCapacity bounds the weight of a Memo, in columns or their like.
const memoCapacity = 1 << 18

// A Memo remembers what was worked out about versions of files. Past its capacity it
// forgets some at random. It is safe for concurrent use, and the zero value is empty.
type Memo[V interface{ Weight() int }] struct {
	mu      sync.Mutex
	entries map[memoKey]V
	weight  int
}

type memoKey struct {
	path, version, question string
}

// Get returns the answer to a question about file, computing it if need be. Answers
// are shared, so they must not be changed.
func (m *Memo[V]) Get(file *plan.File, question string, compute func() (V, error)) (V, error) {
	key := memoKey{file.Path, file.Version, question}
	m.mu.Lock()
	value, found := m.entries[key]
	m.mu.Unlock()
	if found {
		return value, nil
	}
	value, err := compute()
	if err == nil {
		m.put(key, value)
	}
	return value, err
}

// Clear forgets everything.
func (m *Memo[V]) Clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries, m.weight = nil, 0
}

func (m *Memo[V]) put(key memoKey, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, found := m.entries[key]; found {
		return
	}
	if m.entries == nil {
		m.entries = make(map[memoKey]V)
	}
	m.weight += 1 + value.Weight()
	for other, old := range m.entries {
		if m.weight <= memoCapacity {
			break
		}
		m.weight -= 1 + old.Weight()
		delete(m.entries, other)
	}
	m.entries[key] = value
}
