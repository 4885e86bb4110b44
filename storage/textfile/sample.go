package textfile

import (
	"math"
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
