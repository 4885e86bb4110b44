package dynamic

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/operators/keys"
)

// A KeySet travels as little-endian words: its form, low, high, then the words of its
// bitmap or Bloom filter, then its listed keys, whose number is the upper half of the first
// word. A change to the hash in package keys needs a new form.
const (
	formRange = iota + 1
	formBitmap
	formBloom

	headerWords = 3
)

// Encode returns s as bytes for another worker.
func (s *KeySet) Encode() []byte {
	form, words := uint64(formRange), s.bloom
	if s.bitmap != nil {
		form, words = formBitmap, s.bitmap.Words
	} else if s.bloom != nil {
		form = formBloom
	}
	if len(words) > maxBloomWords {
		form, words = formRange, nil
	}
	data := make([]byte, 0, 8*(headerWords+len(words)+len(s.listed)))
	for _, section := range [][]uint64{{form | uint64(len(s.listed))<<32, uint64(s.low), uint64(s.high)}, words} {
		for _, word := range section {
			data = binary.LittleEndian.AppendUint64(data, word)
		}
	}
	for _, key := range s.listed {
		data = binary.LittleEndian.AppendUint64(data, uint64(key))
	}
	return data
}

// Decode reads what Encode wrote. A form from a later release gives Everything.
func Decode(data []byte) (*KeySet, error) {
	malformed := sqlerr.New(sqlerr.ProtocolViolation, "malformed runtime filter of %d bytes", len(data))
	if len(data)%8 != 0 || len(data) < 8*headerWords {
		return nil, malformed
	}
	words := make([]uint64, len(data)/8)
	for i := range words {
		words[i] = binary.LittleEndian.Uint64(data[8*i:])
	}
	s, body := &KeySet{low: int64(words[1]), high: int64(words[2])}, words[headerWords:]
	summary := len(body) - int(words[0]>>32)
	if summary < 0 {
		return nil, malformed
	}
	for _, key := range body[summary:] {
		s.listed = append(s.listed, int64(key))
	}
	if body = body[:summary]; !slices.IsSorted(s.listed) {
		return nil, malformed
	}
	switch uint32(words[0]) {
	case formRange:
	case formBitmap:
		s.bitmap = &keys.Bitmap{Low: s.low &^ 63, Words: body}
		if s.isEmpty() || uint64(len(body)) != uint64(s.high-s.bitmap.Low)>>6+2 || body[len(body)-1] != 0 {
			return nil, malformed
		}
	case formBloom:
		if s.bloom = body; bits.OnesCount(uint(len(body))) != 1 {
			return nil, malformed
		}
	default:
		return Everything(), nil
	}
	return s, nil
}
