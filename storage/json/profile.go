package json

import (
	"context"
	"errors"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/textfile"
)

// A profile is what inference found in one file.
type profile struct {
	coding  textfile.Coding
	isArray bool
	root    shape
	// hasObjects says that the first record is an object, so all must be.
	hasObjects bool
	shapes     int
	rows       float64
	// sampled says that some records were not read.
	sampled bool
}

// Weight is what remembering the profile costs a textfile.Format.
func (p *profile) Weight() int { return p.shapes }

// A profiler makes a profile.
type profiler struct {
	profile
	scanner  recordScanner
	observer observer
	starts   []int // of the records last found
	options  *readOptions
}

func newProfile(ctx context.Context, source textfile.Source, o *readOptions, budget int64) (*profile, error) {
	if err := source.Detect(ctx, budget); err != nil {
		return nil, err
	}
	p := &profiler{profile: profile{coding: source.Coding}, options: o}
	p.observer = observer{lexer: &p.scanner.lexer, order: o.Order}
	buffer := &p.scanner.buffer
	defer buffer.Close()
	if err := buffer.Open(ctx, source, 0, source.File.Size); err != nil {
		return nil, err
	}
	parts := source.SampleParts(budget)
	if err := p.observeHead(parts[0].Limit); err != nil {
		return nil, err
	}
	for _, part := range parts[1:] {
		if err := buffer.Open(ctx, source, part.Begin, part.End); err != nil {
			return nil, err
		}
		p.observeWindow(part)
	}
	if p.observer.tooWide {
		return nil, sqlerr.New(sqlerr.TooManyColumns, "the records of %q have more than the limit of %d keys", source.File.Path, format.MaxColumns).
			WithHint("To read each record as one json value, add records => false.")
	}
	result := p.profile
	result.shapes = min(p.observer.shapes, maxShapes)
	return &result, nil
}

func (p *profiler) observeHead(limit int64) error {
	s := &p.scanner
	s.buffer.SkipMark()
	s.reset(s.buffer.Text)
	if p.isArray = p.options.framing == framingArray || p.options.framing == "" && s.text[s.skipBlanks(s.buffer.At)] == '['; p.isArray {
		s.place = beforeArray
	}
	var rows int64
	for !p.sampled {
		records, err := s.next(vector.MaxRows, p.step)
		if err != nil {
			return err
		}
		if records == 0 {
			break
		}
		if rows == 0 {
			p.hasObjects = s.text[p.starts[0]] == '{' && p.options.records
		}
		p.sampled = rows > 0 && s.buffer.Offset() > limit
		rows += int64(records)
		if at, err := p.observe(records); err != nil {
			return s.buffer.ErrorAt(at, "", err)
		}
	}
	p.rows = s.buffer.EstimateRows(rows)
	return nil
}

func (p *profiler) step(record, at int) int {
	p.starts = append(p.starts[:record], at)
	return p.scanner.value(at, 0)
}

var errNotObject = sqlerr.New(sqlerr.BadFileFormat, "the record is not an object, as others are").
	WithHint("To read each record as one json value, add records => false.")

func (p *profiler) observe(records int) (at int, err error) {
	depth := 1
	if p.hasObjects {
		depth = 0
	} else if !p.options.records {
		p.root.kinds = opaque
	}
	for _, at := range p.starts[:records] {
		if p.hasObjects && p.scanner.text[at] != '{' {
			return at, errNotObject
		}
		p.observer.observe(&p.root, at, depth)
	}
	return 0, nil
}

// observeWindow looks at records in the middle of the file. Faults are left for the scan.
func (p *profiler) observeWindow(part textfile.Part) {
	s := &p.scanner
	start := recordStart(s.buffer.Text)
	if start < 0 || p.isArray {
		return
	}
	for s.buffer.At, s.cut = start, part.Cut; ; start = s.buffer.At {
		records, err := s.scan(vector.MaxRows, p.step)
		if records == 0 || errors.Join(err, s.buffer.Check(start, s.buffer.At)) != nil {
			return
		}
		if _, err := p.observe(records); err != nil {
			return
		}
	}
}
