package s3

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"syscall"

	"github.com/minio/minio-go/v7"

	"github.com/querndb/quern/storage/files"
)

// maxCopyBytes is the most that the protocol copies in one request.
const maxCopyBytes = 5 << 30

var errCopyUnconfirmed = errors.New("the store did not confirm the copy")

// Rename implements files.System, by copying within the store and then deleting. The
// files of a folder appear one by one. If a copy fails, those made so far are removed.
func (s *System) Rename(ctx context.Context, from, to string) error {
	return s.explain(ctx, "move "+strconv.Quote(from)+" to", to, s.rename(ctx, objectAt(from), objectAt(to)))
}

func (s *System) rename(ctx context.Context, from, to object) error {
	sources, err := s.objectsAt(ctx, from)
	if err != nil || from == to {
		return err
	}
	isFolder := len(sources) != 1 || sources[0].Key != from.key
	switch existing, err := s.Stat(ctx, to.path); {
	case files.Within(to.path, from.path):
		return syscall.EINVAL
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case isFolder:
		return syscall.EEXIST
	case existing.IsFolder:
		return syscall.EISDIR
	}
	err = files.Each(ctx, to.path, len(sources), func(i int) error {
		return s.copy(ctx, from.bucket, sources[i], to.key+sources[i].Key[len(from.key):])
	})
	if err == nil {
		return s.removeAll(ctx, from, sources)
	}
	if isFolder {
		ctx, cancel := files.CleanupContext(ctx)
		defer cancel()
		_ = s.Remove(ctx, to.path) // the first error is the one to report
	}
	return err
}

func (s *System) copy(ctx context.Context, bucket string, source minio.ObjectInfo, key string) error {
	from, to := minio.CopySrcOptions{Bucket: bucket, Object: source.Key}, minio.CopyDestOptions{Bucket: bucket, Object: key}
	return s.retry(ctx, bucket, func(a *attempt) (err error) {
		a.allow(s.timing.assembly)
		var made minio.UploadInfo
		if source.Size > maxCopyBytes {
			made, err = a.ComposeObject(a.ctx, to, from)
		} else {
			made, err = a.Client.CopyObject(a.ctx, to, from)
		}
		if err == nil && made.ETag == "" {
			return errCopyUnconfirmed // a late failure comes with status 200
		}
		return err
	})
}
