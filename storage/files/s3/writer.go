package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"io"
	"io/fs"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

const (
	// Parts start at firstPartBytes, and double after each partsPerSize up to lastPartBytes.
	firstPartBytes = 8 << 20
	lastPartBytes  = 128 << 20
	partsPerSize   = 500
	maxParts       = 10_000
	// partsInFlight are sent while the next is being filled.
	partsInFlight = 2
	// beginGrace is how long the request that starts an upload outlives a cancel.
	beginGrace = 2 * time.Second
	// stampKey names the metadata by which a writer knows an object for its own.
	stampKey = "Quern-Upload"
)

// Create implements files.System. A file of less than one part is sent by Close, in
// one request.
func (s *System) Create(ctx context.Context, path string) (files.Writer, error) {
	w := &writer{system: s, object: objectAt(path)}
	if w.key == "" {
		return nil, files.Failure("create", path, syscall.EISDIR)
	}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.sending.SetLimit(partsInFlight)
	return w, nil
}

type writer struct {
	system *System
	object
	// ctx also ends with the first failure, which is then its cause.
	ctx    context.Context
	cancel context.CancelCauseFunc

	pending       []byte
	upload, stamp string // "" until the first part
	parts         []*minio.CompletePart
	sending       errgroup.Group
	ended         bool
}

func (w *writer) partBytes() int {
	return min(firstPartBytes<<(len(w.parts)/partsPerSize), lastPartBytes)
}

func (w *writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && w.ctx.Err() == nil; {
		n := min(len(rest), w.partBytes()-len(w.pending))
		if w.pending == nil && w.upload != "" {
			w.pending = make([]byte, 0, w.partBytes())
		}
		w.pending, rest = append(w.pending, rest[:n]...), rest[n:]
		if len(w.pending) == w.partBytes() {
			w.check(w.sendPart())
		}
	}
	if err := context.Cause(w.ctx); err != nil {
		return 0, err
	}
	return len(p), nil
}

// check fails the writer unless err is nil.
func (w *writer) check(err error) {
	if err != nil {
		w.cancel(w.system.explain(w.ctx, "write", w.path, err))
	}
}

// sendPart starts sending what is pending, once there is room for it in flight.
func (w *writer) sendPart() error {
	if len(w.parts) == maxParts {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "could not write %q: it needs more than %d parts", w.path, maxParts)
	}
	if w.upload == "" {
		if err := w.begin(); err != nil {
			return err
		}
	}
	part, data := &minio.CompletePart{PartNumber: len(w.parts) + 1}, w.pending
	w.parts, w.pending = append(w.parts, part), nil
	w.sending.Go(func() error {
		options := minio.PutObjectPartOptions{Md5Base64: digest(data), DisableContentSha256: true}
		w.check(w.system.retry(w.ctx, w.bucket, func(a *attempt) error {
			sent, err := a.PutObjectPart(a.ctx, w.bucket, w.key, w.upload, part.PartNumber, a.body(data), int64(len(data)), options)
			part.ETag = sent.ETag
			return err
		}))
		return nil
	})
	return nil
}

// begin starts the upload. A cancel lets it finish, or there would be no id to abort.
func (w *writer) begin() error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(w.ctx))
	defer cancel()
	defer context.AfterFunc(w.ctx, func() { time.AfterFunc(beginGrace, cancel) })()
	w.stamp = rand.Text()
	options := minio.PutObjectOptions{UserMetadata: map[string]string{stampKey: w.stamp}}
	return w.system.retry(ctx, w.bucket, func(a *attempt) (err error) {
		w.upload, err = a.NewMultipartUpload(a.ctx, w.bucket, w.key, options)
		return err
	})
}

func (w *writer) Close() error {
	if w.ended {
		return context.Cause(w.ctx)
	}
	defer w.Abort()
	if w.ctx.Err() == nil && w.upload != "" && len(w.pending) > 0 {
		w.check(w.sendPart())
	}
	_ = w.sending.Wait() // failures go to check
	if err := context.Cause(w.ctx); err != nil {
		return err
	}
	publish := w.complete
	if w.upload == "" {
		publish = w.putWhole
	}
	if err := publish(); err != nil {
		w.check(err)
		return context.Cause(w.ctx)
	}
	w.upload = ""
	return nil
}

func (w *writer) putWhole() error {
	sum, options := digest(w.pending), minio.PutObjectOptions{DisableContentSha256: true}
	return w.system.retry(w.ctx, w.bucket, func(a *attempt) error {
		_, err := a.PutObject(a.ctx, w.bucket, w.key, a.body(w.pending), int64(len(w.pending)), sum, "", options)
		return err
	})
}

func (w *writer) complete() error {
	parts := make([]minio.CompletePart, len(w.parts))
	for i, part := range w.parts {
		parts[i] = *part
	}
	err := w.system.retry(w.ctx, w.bucket, func(a *attempt) error {
		a.allow(w.system.timing.assembly)
		_, err := a.CompleteMultipartUpload(a.ctx, w.bucket, w.key, w.upload, parts, minio.PutObjectOptions{})
		return err
	})
	if err != nil {
		// An attempt whose reply was lost may have succeeded.
		if found, headErr := w.system.head(w.ctx, w.object); headErr == nil && found.UserMetadata[stampKey] == w.stamp {
			return nil
		}
	}
	return err
}

func (w *writer) Abort() {
	if w.ended {
		return
	}
	w.cancel(files.Failure("write", w.path, fs.ErrClosed))
	_ = w.sending.Wait() // a part that lands after the abort would be kept
	if w.ended, w.pending = true, nil; w.upload == "" {
		return
	}
	ctx, cancel := files.CleanupContext(w.ctx)
	defer cancel()
	// If this fails too, only the bucket's lifecycle rule can remove the parts.
	_ = w.system.retry(ctx, w.bucket, func(a *attempt) error { return a.AbortMultipartUpload(a.ctx, w.bucket, w.key, w.upload) })
}

// digest is the protocol's Content-MD5, by which the store detects damage on the way.
func digest(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// body returns a reader of data that keeps the attempt alive while it is being sent.
func (a *attempt) body(data []byte) io.Reader { return &liveReader{a, bytes.NewReader(data)} }

type liveReader struct {
	attempt *attempt
	data    *bytes.Reader
}

func (r *liveReader) Read(p []byte) (int, error) {
	r.attempt.allow(r.attempt.stall)
	return r.data.Read(p)
}
