package textfile

import "github.com/querndb/quern/internal/plan"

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

// Weight is what remembering the cuts costs.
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
