// Package s3 is Amazon S3, and the stores that speak its protocol, as a files.System.
// It is not a supported API.
//
// A folder is a prefix that some key has. A file's version is its ETag, which every
// read names, so that the bytes of two versions are never mixed.
package s3

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

// A System is the buckets of one endpoint, under one identity.
type System struct {
	endpoint, host string
	options        minio.Options
	// usual is the client of every bucket that has none elsewhere.
	usual     *client
	elsewhere sync.Map
	slots     chan struct{} // one for each request in flight
	timing    timing
	// secret is the latest credentials, which are kept out of errors.
	secret struct {
		sync.Mutex
		credentials.Value
	}
}

// An object is a path, as the protocol names it. The key of a bucket itself is "".
type object struct{ path, bucket, key string }

func objectAt(path string) object {
	_, bucket, key := files.SplitURL(path)
	return object{path, bucket, key}
}

// prefix is what the keys in the folder o start with.
func (o object) prefix() string {
	if o.key == "" {
		return ""
	}
	return o.key + "/"
}

func (o object) describe(listed minio.ObjectInfo) files.Info {
	key, isFolder := strings.CutSuffix(listed.Key, "/")
	info := files.Info{Path: "s3://" + o.bucket + "/" + key, IsFolder: isFolder}
	if !isFolder {
		info.Size, info.Version, info.Modified = listed.Size, listed.ETag, listed.LastModified
	}
	return info
}

// Open implements files.System.
func (s *System) Open(ctx context.Context, path string) (files.File, error) {
	return files.StatAndReopen(ctx, s, path)
}

// Reopen implements files.System. It makes no request.
func (s *System) Reopen(ctx context.Context, info files.Info) (files.File, error) {
	f := &file{system: s, ctx: ctx, info: info}
	return files.ByRanges(info, f.fill), nil
}

// Stat implements files.System. Where a key is also a prefix, it describes the object.
func (s *System) Stat(ctx context.Context, path string) (files.Info, error) {
	o := objectAt(path)
	var denied error
	if o.key != "" {
		found, err := s.head(ctx, o)
		switch status := statusOf(err); {
		case err == nil:
			return files.Info{Path: path, Size: found.Size, Version: found.ETag, Modified: found.LastModified}, nil
		case status == http.StatusForbidden:
			denied = err
		case status != http.StatusNotFound:
			return files.Info{}, s.explain(ctx, "open", path, err)
		}
	}
	// The reply to a HEAD has no body, so it takes a listing also to learn the cause.
	exists := o.key == ""
	err := s.list(ctx, o, minio.ListObjectsOptions{MaxKeys: 1}, func(minio.ObjectInfo) bool {
		exists = true
		return false
	})
	if err == nil && !exists {
		err = cmp.Or(denied, fs.ErrNotExist)
	}
	if err != nil {
		return files.Info{}, s.explain(ctx, "open", path, err)
	}
	return files.Info{Path: path, IsFolder: true}, nil
}

func (s *System) head(ctx context.Context, o object) (found minio.ObjectInfo, err error) {
	err = s.retry(ctx, o.bucket, func(a *attempt) (err error) {
		found, err = a.StatObject(a.ctx, o.bucket, o.key, minio.StatObjectOptions{})
		return err
	})
	return found, err
}

// List implements files.System. It leaves out the keys that no path can name: those
// with a part that is empty, "." or "..".
func (s *System) List(ctx context.Context, folder string) ([]files.Info, error) {
	o := objectAt(folder)
	listed, err := s.listAll(ctx, o, false)
	if err == nil && len(listed) == 0 && o.key != "" {
		var info files.Info
		if info, err = s.Stat(ctx, folder); err == nil && !info.IsFolder {
			err = files.Failure("list", folder, syscall.ENOTDIR)
		}
	}
	if err != nil {
		return nil, s.explain(ctx, "list", folder, err)
	}
	infos := make([]files.Info, 0, len(listed))
	for _, entry := range listed {
		if name := strings.TrimSuffix(entry.Key[len(o.prefix()):], "/"); name != "" && name != "." && name != ".." {
			infos = append(infos, o.describe(entry))
		}
	}
	slices.SortStableFunc(infos, func(a, b files.Info) int { return strings.Compare(a.Path, b.Path) })
	return infos, nil
}

func (s *System) listAll(ctx context.Context, folder object, recursive bool) (all []minio.ObjectInfo, err error) {
	err = s.list(ctx, folder, minio.ListObjectsOptions{Recursive: recursive}, func(entry minio.ObjectInfo) bool {
		all = append(all, entry)
		return len(all) <= files.MaxMatches
	})
	if len(all) > files.MaxMatches {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "%q holds more than %d files", folder.path, files.MaxMatches)
	}
	return all, err
}

// list passes each key in a folder to visit, once, until that returns false. After a
// failed page it goes on from the last that it got.
func (s *System) list(ctx context.Context, folder object, options minio.ListObjectsOptions, visit func(minio.ObjectInfo) bool) error {
	options.Prefix, options.FetchOwner = folder.prefix(), new(false)
	var last string
	return s.retry(ctx, folder.bucket, func(a *attempt) error {
		options.StartAfter = last
		// Pages are empty while a store passes over deleted keys, and the library hides those.
		var lastKey atomic.Pointer[time.Time]
		lastKey.Store(new(time.Now()))
		paged := httptrace.WithClientTrace(a.ctx, &httptrace.ClientTrace{GotFirstResponseByte: func() {
			if time.Since(*lastKey.Load()) < s.timing.assembly {
				a.allow(a.stall)
			}
		}})
		for entry := range a.ListObjectsIter(paged, folder.bucket, options) {
			switch {
			case entry.Err != nil:
				return entry.Err
			case entry.Key <= options.StartAfter || !strings.HasPrefix(entry.Key, options.Prefix):
				continue // a prefix comes again if keys follow it
			case !visit(entry):
				return nil
			}
			last = max(last, entry.Key)
			lastKey.Store(new(time.Now()))
			a.progress()
		}
		return a.ctx.Err() // which ends a listing silently
	})
}

// MakeFolder implements files.System. A prefix needs no making.
func (s *System) MakeFolder(context.Context, string) error { return nil }

// Remove implements files.System. It never removes a bucket, only what is in it.
func (s *System) Remove(ctx context.Context, path string) error {
	o := objectAt(path)
	doomed, err := s.objectsAt(ctx, o)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = s.removeAll(ctx, o, doomed)
	}
	return s.explain(ctx, "remove", path, err)
}

// objectsAt returns the object at a path, or else all those below it.
func (s *System) objectsAt(ctx context.Context, o object) ([]minio.ObjectInfo, error) {
	info, err := s.Stat(ctx, o.path)
	if err != nil {
		return nil, err
	}
	if !info.IsFolder {
		return []minio.ObjectInfo{{Key: o.key, Size: info.Size}}, nil
	}
	return s.listAll(ctx, o, true)
}

// removeAll deletes what objectsAt found.
func (s *System) removeAll(ctx context.Context, o object, doomed []minio.ObjectInfo) error {
	err := files.Each(ctx, o.path, len(doomed), func(i int) error { return s.removeKey(ctx, o.bucket, doomed[i].Key) })
	if isFile := len(doomed) == 1 && doomed[0].Key == o.key; err == nil && !isFile {
		s.prune(ctx, o)
	}
	return err
}

func (s *System) removeKey(ctx context.Context, bucket, key string) error {
	return s.retry(ctx, bucket, func(a *attempt) error {
		if err := a.RemoveObject(a.ctx, bucket, key, minio.RemoveObjectOptions{}); !isMissingKey(err) {
			return err
		}
		return nil
	})
}

// prune removes the empty folders that a store with real ones, such as SeaweedFS, goes
// on listing. They hold no data, so a failure is not reported.
func (s *System) prune(ctx context.Context, folder object) {
	left, _ := s.listAll(ctx, folder, false)
	for _, entry := range left {
		if below := folder.describe(entry); below.IsFolder && entry.Key != folder.prefix() {
			s.prune(ctx, objectAt(below.Path))
		}
	}
	if folder.key != "" {
		_ = s.removeKey(ctx, folder.bucket, folder.prefix())
	}
}
