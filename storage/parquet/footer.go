package parquet

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"unsafe"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/parquet/meta"
)

// Limits on what a file may ask of us.
const (
	maxFooterBytes = 256 << 20
	maxPageBytes   = 512 << 20 // stored, decompressed or decoded
	maxNestedBytes = 64 << 20  // of one list or struct
	maxIndexBytes  = 16 << 20
	maxSchemaDepth = 64
	maxFileRows    = 1 << 48
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8 // the footer's length, then the magic
)

// A footer is what one version of a file says about itself. It is immutable.
type footer struct {
	path, version string
	size          int64
	groups        []meta.RowGroup
	rows          int64
	// starts has the number of each group's first row.
	starts    []int64
	fields    []*field
	byName    map[string]*field
	estimates func() []plan.FieldStats
	cost      int64 // bytes of memory, roughly
}

// footer returns the footer of a file, from the cache if it can.
func (f *Format) footer(ctx context.Context, file *plan.File) (*footer, error) {
	if cached := f.cache.footer(file.Path, file.Version); cached != nil {
		return cached, nil
	}
	handle, err := files.OpenVersion(ctx, f.files, file.Path, file.Version, file.Size)
	if err != nil {
		return nil, err
	}
	defer func() { _ = handle.Close() }()
	source := handle
	if files.IsRemote(file.Path) {
		if source, err = withTail(handle); err != nil {
			return nil, err
		}
	}
	footer, err := readFooter(source, file.Path)
	if err != nil {
		return nil, located(err, "Parquet file %q", file.Path)
	}
	f.cache.putFooter(footer)
	return footer, nil
}

func readFooter(file files.File, path string) (*footer, error) {
	length, err := footerLength(file)
	if err != nil {
		return nil, err
	}
	encoded := make([]byte, length)
	if err := readAt(file, encoded, file.Size()-trailerBytes-length); err != nil {
		return nil, err
	}
	decoded, err := meta.DecodeFile(encoded)
	if err != nil {
		return nil, fmt.Errorf("footer: %w", err)
	}
	f := &footer{path: path, version: file.Version(), size: file.Size(), groups: decoded.RowGroups}
	columns, err := f.setSchema(decoded)
	if err != nil {
		return nil, err
	}
	for i, group := range f.groups {
		if len(group.Chunks) != columns {
			return nil, fmt.Errorf("row group %d has %d columns, but the schema has %d", i, len(group.Chunks), columns)
		}
		if group.Rows < 0 || group.Rows > maxFileRows-f.rows {
			return nil, fmt.Errorf("row group %d claims %d rows", i, group.Rows)
		}
		f.starts, f.rows = append(f.starts, f.rows), f.rows+group.Rows
	}
	perColumn := len(f.groups)*int(unsafe.Sizeof(meta.Chunk{})) + int(unsafe.Sizeof(leaf{})+unsafe.Sizeof(field{}))
	f.estimates = sync.OnceValue(f.estimateAll)
	f.cost = length + int64(columns*perColumn)
	return f, nil
}

func footerLength(file files.File) (int64, error) {
	room := file.Size() - int64(len(magic)) - trailerBytes
	if room < 0 {
		return 0, sqlerr.New(sqlerr.BadFileFormat, "at %d bytes it is too small to be Parquet", file.Size())
	}
	var trailer [trailerBytes]byte
	if err := readAt(file, trailer[:], file.Size()-trailerBytes); err != nil {
		return 0, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	switch ending := string(trailer[4:]); {
	case ending == encryptedMagic:
		return 0, sqlerr.Unsupported("encryption")
	case ending != magic:
		return 0, sqlerr.New(sqlerr.BadFileFormat, "it does not end in %q, so it is cut short or is not Parquet", magic)
	case length > room:
		return 0, fmt.Errorf("the footer claims %d bytes of a file of %d", length, file.Size())
	case length > maxFooterBytes:
		return 0, tooLarge("the footer", length, maxFooterBytes)
	}
	return length, nil
}

// resolve returns the field behind each column that a scan reads.
func (f *footer) resolve(scan *plan.Scan) ([]*field, error) {
	fields := make([]*field, len(scan.Read))
	for i, column := range scan.Read {
		name := scan.Table.Fields[scan.Fields[i]].Name
		switch fields[i] = f.byName[name]; {
		case fields[i] == nil || !fields[i].typ.Equal(column.Type):
			return nil, sqlerr.New(sqlerr.DatatypeMismatch, "Parquet file %q has no column %q of type %s", f.path, name, column.Type)
		case fields[i].unreadable != nil:
			return nil, located(fields[i].unreadable, "Parquet file %q, column %q", f.path, name)
		}
	}
	return fields, nil
}

// readAt fills dst.
func readAt(file io.ReaderAt, dst []byte, offset int64) error {
	n, err := file.ReadAt(dst, offset)
	switch {
	case n == len(dst):
		return nil
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the file ends before byte %d", offset+int64(len(dst)))
	}
	return withCode(err, sqlerr.IOError)
}

// located puts a place before an error. One with no SQLSTATE means a damaged file.
func located(err error, place string, args ...any) error {
	return fmt.Errorf("%s: %w", fmt.Sprintf(place, args...), withCode(err, sqlerr.DataCorrupted))
}

func withCode(err error, code sqlerr.Code) error {
	if sqlerr.CodeOf(err) != sqlerr.Internal {
		return err
	}
	return sqlerr.New(code, "%w", err)
}

func tooLarge(what string, size, limit int64) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "%s takes %d bytes, and the limit is %d MiB", what, size, limit>>20)
}
