package json

import (
	"context"
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/infer"
	"github.com/querndb/quern/storage/textfile"
)

// maxBatchValues bounds a batch of a wide table, so that its spans stay in cache.
const maxBatchValues = 1 << 16

// NewReader returns a reader for one driver, of a scan that has no filters.
func (f *Format) NewReader(request format.Request) (format.Reader, error) {
	scan := request.Scan
	r := &reader{
		files: f.Files, request: request, keys: newKeyIndex(scan.Table.Fields),
		batchRows: min(request.MaxRows(), max(1, maxBatchValues/max(1, len(scan.Read)))),
		spans:     make([][]infer.Span, len(scan.Table.Fields)),
		batch:     vector.NewBatch(plan.Types(scan.Read)),
	}
	for _, field := range scan.Fields {
		r.spans[field] = make([]infer.Span, r.batchRows)
	}
	r.readsAll = len(r.spans) > 0 && !slices.ContainsFunc(r.spans, func(spans []infer.Span) bool { return spans == nil })
	r.scanner.buffer.Memory.Account = request.Memory
	var err error
	if r.rules, err = format.RulesOf(scan.Table); r.rules != nil {
		r.starts = make([]int, r.batchRows)
	}
	return r, err
}

type reader struct {
	files     files.System
	request   format.Request
	batchRows int
	// readsAll says that the query may be asking for every column, so that it would
	// be wrong to pass over a key that the table lacks.
	readsAll bool
	// rules, and the start of each record of the batch, are nil except in COPY FROM.
	rules  []format.Rule
	starts []int

	scanner    recordScanner
	whole      bool // as in reading
	keys       keyIndex
	spans      [][]infer.Span // of each field's values in the batch; nil if it is not read
	converters []*converter   // for each column of the scan
	batch      *vector.Batch
	// err is a fault that step found in well-formed JSON, at errAt.
	err   error
	errAt int
}

func (r *reader) Open(ctx context.Context, split plan.Split) error {
	var how reading
	if err := textfile.GetReading(split.File, &how); err != nil {
		return err
	}
	if scan := r.request.Scan; r.converters == nil { // every file of a table would give the same
		for i, field := range scan.Fields {
			spelling := infer.Spelling{Order: how.Order, Declared: slices.Contains(how.Declared, field)}
			r.converters = append(r.converters, newConverter(&r.scanner.lexer, scan.Read[i].Type, spelling, r.request.Env.Zone))
		}
	}
	if r.whole, r.err, r.scanner.place = how.Whole && len(r.spans) == 1, nil, inSequence; how.IsArray {
		r.scanner.place = beforeArray
	}
	source := textfile.Source{Files: r.files, File: split.File, Coding: how.Coding}
	if err := r.scanner.buffer.Open(ctx, source, split.Begin, split.End); err != nil {
		return err
	}
	r.scanner.buffer.SkipMark()
	return nil
}

func (r *reader) Next() (*vector.Batch, error) {
	buffer, scan := &r.scanner.buffer, r.request.Scan
	rows, err := r.scanner.next(r.batchRows, r.step)
	if err == nil && r.err != nil {
		err = buffer.ErrorAt(r.errAt, "", r.err)
	}
	if err != nil || rows == 0 {
		return nil, err
	}
	r.batch.Rows = rows
	for i, field := range scan.Fields {
		if twin := slices.Index(scan.Fields, field); twin < i {
			r.batch.Columns[i].Slice(r.batch.Columns[twin], 0, rows)
			continue
		}
		spans := r.spans[field][:rows]
		if row, err := r.converters[i].column(r.batch.Columns[i], spans); err != nil {
			return nil, buffer.ErrorAt(int(spans[row].Start), scan.Table.Fields[field].Name, err)
		}
		if r.rules == nil {
			continue
		}
		if row, err := r.rules[field].Check(r.batch.Columns[i]); err != nil {
			return nil, buffer.ErrorAt(r.starts[row], scan.Table.Fields[field].Name, err)
		}
	}
	return r.batch, nil
}

// step notes where the values of the record at at are, and returns its end.
func (r *reader) step(row, at int) int {
	l := &r.scanner.lexer
	if r.starts != nil {
		r.starts[row] = at
	}
	for _, field := range r.request.Scan.Fields {
		r.spans[field][row] = infer.NullSpan
	}
	if r.whole || l.text[at] != '{' {
		end := l.value(at, 0)
		if !r.whole {
			r.refuse(at, end, errNotObject)
		} else if r.spans[0] != nil {
			r.spans[0][row] = infer.Span{Start: uint32(at), End: uint32(end)}
		}
		return end
	}
	var refusal error
	start, field := at, unknownKey
	key, at, more := l.member(at, true)
	for ; more; key, at, more = l.member(at, false) {
		end := l.value(at, 1)
		if end == failed {
			return failed
		}
		if field = r.keys.find(key, field); field == unknownKey {
			if r.rules != nil {
				refusal = sqlerr.New(sqlerr.BadFileFormat, "the key %s is not a column that is being copied", infer.Excerpt(key))
			} else if r.readsAll && l.text[at] != 'n' {
				refusal = unknownKeyError(key)
			}
		} else if spans := r.spans[field]; spans != nil {
			spans[row] = infer.Span{Start: uint32(at), End: uint32(end)}
		}
		at = end
	}
	r.refuse(start, at, refusal)
	return at
}

// refuse keeps the first fault in a record that is whole.
func (r *reader) refuse(start, end int, err error) {
	if err != nil && r.err == nil && end != failed && (end < r.scanner.size || r.scanner.buffer.Final) {
		r.err, r.errAt = err, start
	}
}

func (r *reader) Close(counters map[string]int64) {
	counters[plan.BytesRead] += r.scanner.buffer.BytesRead()
	r.scanner.buffer.Close()
	r.batch.Release()
}

// unknownKey is the index of a key that names no field.
const unknownKey = -1

// A keyIndex finds fields by their keys as written.
type keyIndex struct {
	byName map[string]int
	// follower[i+1] is the field whose key, spelled as in spellings, last came after
	// that of field i. Records mostly repeat one order, which spares hashing.
	follower  []int
	spellings []string
}

func newKeyIndex(fields []types.Field) keyIndex {
	k := keyIndex{byName: make(map[string]int, len(fields)), follower: make([]int, len(fields)+1), spellings: make([]string, len(fields)+1)}
	for i, field := range fields {
		k.byName[field.Name] = i
	}
	for i := range k.spellings {
		k.spellings[i] = `"` // no key is written so
	}
	return k
}

// find returns the field for key, which comes after that of the field previous.
func (k *keyIndex) find(key []byte, previous int) int {
	if field := k.follower[previous+1]; k.spellings[field] == string(key) {
		return field
	}
	name, err := unescape(nil, key)
	if err != nil {
		name = key
	}
	field, found := k.byName[string(name)]
	if !found {
		return unknownKey
	}
	if k.follower[previous+1] = field; k.spellings[field] != string(key) {
		k.spellings[field] = string(key)
	}
	return field
}
