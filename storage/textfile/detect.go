package textfile

import (
	"bytes"
	"context"
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/querndb/quern/internal/sqlerr"
)

const byteOrderMark = "\xef\xbb\xbf"

// signatures are the first bytes of files that are not plain text.
var signatures = []struct{ start, name string }{
	{"\x1f\x8b", Gzip},
	{"\x28\xb5\x2f\xfd", Zstd},
	{"\x50\x2a\x4d\x18", Zstd}, // a skippable frame, as parallel compressors write first
	{"PK\x03\x04", "a ZIP archive or workbook"},
	{"\xd0\xcf\x11\xe0", "an Excel workbook"},
	{"\xfd7zXZ\x00", "xz"},
	{"BZh91AY&", "bzip2"},
	{"\x04\x22\x4d\x18", "lz4"},
	{"PAR1\x15", "Parquet"},
	{"\xff\xfe\x00\x00", "UTF-32"},
	{"\x00\x00\xfe\xff", "UTF-32"},
}

// Detect fills in what s.Coding leaves open, from the parts that sampling will read.
func (s *Source) Detect(ctx context.Context, budget int64) error {
	if s.Compression == "" {
		if err := s.detectCompression(ctx); err != nil {
			return err
		}
	}
	if s.Encoding != "" {
		return nil
	}
	undecoded := *s
	undecoded.Encoding = UTF8
	var buffer Buffer
	defer buffer.Close()
	var tally encodingTally
	for _, part := range undecoded.SampleParts(budget) {
		if err := buffer.Open(ctx, undecoded, part.Begin, part.End); err != nil {
			return err
		}
		if s.Encoding = markedEncoding(buffer.Text); s.Encoding != "" && part.Begin == 0 {
			return nil
		}
		if err := tally.addPart(&buffer, part); err != nil {
			return err
		}
	}
	s.Encoding = tally.encoding()
	return nil
}

func (s *Source) detectCompression(ctx context.Context) error {
	stream, err := Source{s.Files, s.File, Coding{None, UTF8}}.Open(ctx, 0, s.File.Size)
	if err != nil {
		return err
	}
	defer stream.Close()
	var start [8]byte
	n, _, err := stream.fill(start[:])
	s.Compression = None
	for _, signature := range signatures {
		if strings.HasPrefix(string(start[:n]), signature.start) {
			s.Compression = signature.name
		}
	}
	if s.Compression != None && s.Compression != Gzip && s.Compression != Zstd {
		return sqlerr.New(sqlerr.FeatureNotSupported, "file %q is %s, which cannot be read as text", s.File.Path, s.Compression)
	}
	return err
}

// markedEncoding returns the encoding that the start of a file gives away, or "".
func markedEncoding(start []byte) string {
	switch {
	case bytes.HasPrefix(start, []byte(byteOrderMark)):
		return UTF8
	case len(start) < 4 && !bytes.HasPrefix(start, []byte("\xff\xfe")):
		return ""
	case start[0] == 0xff && start[1] == 0xfe, start[0] != 0 && start[1] == 0 && start[2] != 0 && start[3] == 0:
		return "utf-16le"
	case start[0] == 0xfe && start[1] == 0xff, start[0] == 0 && start[1] != 0 && start[2] == 0 && start[3] != 0:
		return "utf-16be"
	}
	return ""
}

// An encodingTally counts the bytes beyond ASCII.
type encodingTally struct {
	valid, invalid int // as UTF-8
	// touching counts the invalid ones that follow another such byte.
	touching int
}

func (t *encodingTally) addPart(buffer *Buffer, part Part) error {
	for part.Begin > 0 && buffer.At < len(buffer.Text) && !utf8.RuneStart(buffer.Text[buffer.At]) {
		buffer.At++
	}
	for {
		end := len(buffer.Text)
		if !buffer.Final || part.Cut { // leave a character that may be incomplete
			for limit := max(end-utf8.UTFMax, buffer.At); end > limit && buffer.Text[end-1] >= utf8.RuneSelf; {
				if end--; utf8.RuneStart(buffer.Text[end]) {
					break
				}
			}
		}
		t.add(buffer.Text[buffer.At:end])
		if buffer.At = end; buffer.Final || buffer.Offset() >= part.Limit {
			return nil
		}
		if err := buffer.Fill(); err != nil {
			return err
		}
	}
}

func (t *encodingTally) add(text []byte) {
	if utf8.Valid(text) {
		if !isASCII(text) {
			t.valid += len(text) - utf8.RuneCount(text)
		}
		return
	}
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if t.valid += size - 1; r == utf8.RuneError && size == 1 {
			if t.invalid++; i > 0 && text[i-1] >= utf8.RuneSelf {
				t.touching++
			}
		}
		i += size
	}
}

func isASCII(text []byte) bool {
	var all uint64
	for ; len(text) >= 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	for _, c := range text {
		all |= uint64(c)
	}
	return all&0x8080808080808080 == 0
}

// encoding chooses Windows-1252 only for what looks like Western text: accents one
// by one, and next to no UTF-8. Anything else is left to fail at its first bad byte.
func (t *encodingTally) encoding() string {
	if t.invalid > 20*t.valid && 3*t.touching <= t.invalid+3 {
		return Windows1252
	}
	return UTF8
}
