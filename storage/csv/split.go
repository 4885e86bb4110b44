package csv

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/infer"
	"github.com/querndb/quern/storage/textfile"
)

// A line end starts a row only if it is outside quotes, which the bytes near it cannot
// prove. So there are two ways to cut a file. If no value in the sample holds a line
// end, and a stretch of whole rows follows each cut, the cuts are taken as found.
// Otherwise the quotes are followed from the start of the file. A wrong cut is never
// a wrong answer: the split before it ends within quotes, and fails.

// probeBytes is the length of that stretch.
const probeBytes = 16 << 10

// Splits divides a file among drivers, at the starts of rows.
func (f *Format) Splits(ctx context.Context, file *plan.File, _ *plan.Scan) ([]plan.Split, error) {
	var r reading
	if err := textfile.GetReading(file, &r); err != nil {
		return nil, err
	}
	step := f.SplitBytes(file)
	if r.Serial || !r.Seekable() || file.Size < r.Start+2*step {
		return textfile.Splits(file, nil), nil
	}
	return f.Divide(ctx, file, file.Options[textfile.ReadingOption], func(opened files.File) (textfile.Cuts, error) {
		if !r.Multiline {
			if found, err := r.probeCuts(ctx, file.Path, opened, step); found != nil || err != nil {
				return found, err
			}
		}
		return r.traceCuts(ctx, textfile.Source{Files: f.Files, File: file, Coding: r.Coding}, step)
	})
}

// probeCuts looks for a row's start every step bytes. It returns nil if one is in doubt.
func (l *layout) probeCuts(ctx context.Context, path string, file files.File, step int64) (textfile.Cuts, error) {
	found := make(textfile.Cuts, (file.Size()-l.Start)/step-1)
	errDoubt := errors.New("doubt")
	err := files.Each(ctx, path, len(found), func(i int) error {
		offset := l.Start + int64(i+1)*step
		text := make([]byte, probeBytes, probeBytes+textfile.Padding)
		n, err := file.ReadAt(text, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		start, ok := l.plainRowStart(textfile.Pad(text[:n]))
		if found[i] = offset + int64(start); !ok {
			return errDoubt
		}
		return nil
	})
	if errors.Is(err, errDoubt) {
		return nil, nil
	}
	return found, err
}

// plainRowStart returns the start of the first line in text. It reports whether all
// that follows reads as whole rows, of which there is one at least, with no quote out
// of place and none open at the end of a line.
func (l *layout) plainRowStart(text []byte) (start int, ok bool) {
	end := bytes.IndexAny(text, "\r\n")
	if end < 0 {
		return 0, false
	}
	start = afterLineEnd(text, end)
	cells := make([]infer.Span, l.Width+1)
	for at := skipLineEnds(text, start); at < len(text); at = skipLineEnds(text, end) {
		var count int
		var result outcome
		if count, end, result = l.split(cells, text, at, false); result == unfinished {
			return start, ok && !bytes.ContainsAny(text[at:], "\r\n")
		}
		if l.isEmptyRow(text[at:end]) && result == complete {
			continue
		}
		if result != complete || count < l.Width && !l.Pad || count > l.Width && !l.Trailing || !l.isPlainRow(text, cells[:count]) {
			return 0, false
		}
		ok = true
	}
	return start, ok
}

// isPlainRow reports whether a row is on one line, with no cell that could be the end
// of a quoted value.
func (l *layout) isPlainRow(text []byte, cells []infer.Span) bool {
	row := text[cells[0].Start:cells[len(cells)-1].End]
	if l.Quote == 0 || bytes.IndexByte(row, l.Quote) < 0 {
		return true
	}
	for _, cell := range cells {
		if !l.isQuoted(text, cell) && bytes.HasSuffix(bytes.TrimRight(text[cell.Start:cell.End], " "), []byte{l.Quote}) {
			return false
		}
	}
	return bytes.IndexByte(row, '\n') < 0 && bytes.IndexByte(row, '\r') < 0
}

// traceCuts reads the whole file, and cuts at the first row after every step bytes. At
// a fault it stops, and leaves the last split to report it.
func (l *layout) traceCuts(ctx context.Context, source textfile.Source, step int64) (textfile.Cuts, error) {
	var buffer textfile.Buffer
	defer buffer.Close()
	if source.Encoding != textfile.UTF8 {
		return nil, nil // offsets in its text are not those in the file
	}
	if err := buffer.Open(ctx, source, 0, source.File.Size); err != nil {
		return nil, err
	}
	if err := buffer.SkipTo(l.Start); err != nil {
		return nil, err
	}
	var found textfile.Cuts
	for next := l.Start + step; !buffer.Final || buffer.At < len(buffer.Text); {
		if buffer.Offset() >= next {
			found, next = append(found, buffer.Offset()), buffer.Offset()+step
		}
		target := buffer.At + int(min(next-buffer.Offset(), int64(len(buffer.Text))))
		reached, result := l.skipRows(buffer.Text, buffer.At, target)
		if buffer.At = reached; result == complete {
			continue
		}
		if result != unfinished || buffer.Final {
			break
		}
		if err := buffer.Fill(); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// skipRows goes from the row at text[at] to the first that starts after target, or as
// near as the text allows. It looks only at quotes and at the line ends between them.
func (d *dialect) skipRows(text []byte, at, target int) (row int, result outcome) {
	for row = at; ; {
		quote := len(text)
		if found := bytes.IndexByte(text[at:], d.Quote); found >= 0 && d.Quote != 0 {
			quote = at + found
		}
		if from := max(at, target); from < quote {
			if end := bytes.IndexAny(text[from:quote], "\r\n"); end >= 0 && from+end+1 < len(text) {
				return afterLineEnd(text, from+end), complete
			}
		}
		if end := bytes.LastIndexAny(text[at:max(at, min(quote, len(text)-1))], "\r\n"); end >= 0 {
			row = afterLineEnd(text, at+end)
		}
		if quote == len(text) {
			return row, unfinished
		}
		before := quote
		for d.Trim && before > row && text[before-1] == ' ' {
			before--
		}
		if at = quote + 1; before == row || text[before-1] == d.Delimiter {
			if _, at, result = d.skipQuoted(text, quote, false); result != complete {
				return row, result
			}
		}
	}
}
