package s3

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

// A file is one version of an object. It holds no connection between reads.
type file struct {
	system *System
	ctx    context.Context // of Open
	info   files.Info
}

func (f *file) fill(p []byte, offset int64) error {
	filled := 0 // a reply that is cut short is taken up where it stopped
	err := f.system.retry(f.ctx, objectAt(f.info.Path).bucket, func(a *attempt) error {
		n, err := f.get(a, p[filled:], offset+int64(filled))
		filled += n
		return err
	})
	files.MeterOf(f.ctx).Bytes.Add(int64(filled))
	if status := statusOf(err); isMissingKey(err) || status == http.StatusPreconditionFailed || status == http.StatusRequestedRangeNotSatisfiable {
		return files.Changed(f.info.Path)
	}
	return f.system.explain(f.ctx, "read", f.info.Path, err)
}

// get makes one request for p, and returns how much of it came.
func (f *file) get(a *attempt, p []byte, offset int64) (n int, err error) {
	last := offset + int64(len(p)) - 1
	var options minio.GetObjectOptions
	options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, last))
	if f.info.Version != "" {
		options.Set("If-Match", `"`+f.info.Version+`"`)
	}
	o := objectAt(f.info.Path)
	body, found, header, err := a.GetObject(a.ctx, o.bucket, o.key, options)
	if err != nil {
		return 0, err
	}
	defer func() { _ = body.Close() }() // it was only read

	// Not every store, or proxy before one, heeds those headers.
	if f.info.Version != "" && found.ETag != f.info.Version {
		return 0, files.Changed(f.info.Path)
	}
	sent := header.Get("Content-Range")
	if isWhole := sent == "" && offset == 0; !isWhole && !strings.HasPrefix(sent, fmt.Sprintf("bytes %d-", offset)) {
		return 0, sqlerr.New(sqlerr.IOError, "could not read %q: %s does not honour requests for a range", f.info.Path, f.system.endpoint)
	}
	for n < len(p) && err == nil {
		var read int
		if read, err = body.Read(p[n:]); read > 0 {
			n += read
			a.progress()
		}
	}
	switch {
	case n == len(p):
		return n, nil
	case err == io.EOF: //nolint:errorlint // a reader returns it bare
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}
