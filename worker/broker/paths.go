package broker

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/singleflight"

	idl "github.com/querndb/quern/idl/broker"
	"github.com/querndb/quern/internal/retain"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

const maxPathBytes = 16 << 10

// locate returns the file layer as a caller may use it, and its name for the caller's URL.
func (s *Server) locate(url string, properties map[string]string) (system files.System, path string, err error) {
	switch scheme, authority, rest := files.SplitURL(url); {
	case len(url) > maxPathBytes:
		return nil, "", refuse(badPath, "a path has at most %d bytes", maxPathBytes)
	case scheme == "hdfs" && authority == "":
		_, authority, _ = files.SplitURL(properties["fs.defaultFS"])
		if url = "hdfs://" + authority + "/" + rest; authority == "" {
			return nil, "", refuse(badArgument, "an HDFS path without a host needs the property fs.defaultFS")
		}
	case scheme == "file" && authority == "", scheme == "s3", scheme == "s3a", scheme == "hdfs":
	default:
		return nil, "", refuse(badPath, "a path must start with file:///, s3://, s3a:// or hdfs://")
	}
	if path, err = files.Absolute(url); err != nil {
		return nil, "", refusal{badPath, err}
	}
	return s.files(properties), path, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (s *Server) listPath(ctx context.Context, request *idl.TBrokerListPathRequest, reply *idl.TBrokerListResponse) error {
	system, pattern, err := s.locate(request.Path, request.Properties)
	if err != nil {
		return err
	}
	found, err := search(ctx, system, pattern, request.IsRecursive)
	if err != nil {
		return err
	}
	reply.Files = make([]*idl.TBrokerFileStatus, len(found))
	for i, info := range found {
		name := files.Base(info.Path)
		if !request.GetFileNameOnly() {
			_, rest, _ := strings.Cut(info.Path, "://")
			name = files.Scheme(request.Path) + "://" + cmp.Or(rest, info.Path) // in the caller's spelling
		}
		reply.Files[i] = describe(name, info)
	}
	return nil
}

func describe(name string, info files.Info) *idl.TBrokerFileStatus {
	status := &idl.TBrokerFileStatus{Path: name, IsDir: info.IsFolder, Size: -1}
	if !info.IsFolder {
		status.Size, status.IsSplitable, status.FileVersion = info.Size, true, &info.Version
	}
	if !info.Modified.IsZero() {
		status.ModificationTime = new(info.Modified.UnixMilli())
	}
	return status
}

func (s *Server) checkPathExist(ctx context.Context, request *idl.TBrokerCheckPathExistRequest, reply *idl.TBrokerCheckPathExistResponse) error {
	system, path, err := s.locate(request.Path, request.Properties)
	if err != nil {
		return err
	}
	if _, err = system.Stat(ctx, path); isAbsent(err) {
		return nil
	}
	reply.IsPathExist = err == nil
	return err
}

func (s *Server) fileSize(ctx context.Context, request *idl.TBrokerFileSizeRequest, reply *idl.TBrokerFileSizeResponse) error {
	system, path, err := s.locate(request.Path, request.Properties)
	if err != nil {
		return err
	}
	info, err := system.Stat(ctx, path)
	if err != nil {
		return err
	}
	if info.IsFolder {
		return refuse(badPath, "%q is a folder", path)
	}
	reply.FileSize = &info.Size
	return nil
}

func (s *Server) deletePath(ctx context.Context, request *idl.TBrokerDeletePathRequest) error {
	system, path, err := s.locate(request.Path, request.Properties)
	if err != nil {
		return err
	}
	return system.Remove(ctx, path)
}

// moves are the renames that are running or have just succeeded, by their two paths.
type moves struct {
	now     func() time.Time
	running *singleflight.Group
	mu      *sync.Mutex
	done    *retain.Map[string, string] // to where the source went
}

func newMoves(now func() time.Time) moves {
	return moves{now, new(singleflight.Group), new(sync.Mutex), retain.New[string, string](repeatPeriod)}
}

func (m moves) record(key, target string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done.Expire(m.now(), nil)
	m.done.Put(key, target, m.now())
}

func (m moves) targetOf(key string) (target string, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done.Expire(m.now(), nil)
	return m.done.Get(key)
}

func (s *Server) renamePath(ctx context.Context, request *idl.TBrokerRenamePathRequest) error {
	system, from, err := s.locate(request.SrcPath, request.Properties)
	if err != nil {
		return err
	}
	_, to, err := s.locate(request.DestPath, request.Properties)
	if err != nil {
		return err
	}
	if !files.SameSystem(from, to) {
		return refuse(failed, "%q and %q are not in one file system or bucket", from, to)
	}
	key := from + "\x00" + to
	_, err, _ = s.moves.running.Do(key, func() (any, error) {
		_, err := system.Stat(ctx, from)
		if target, repeated := s.moves.targetOf(key); repeated && isAbsent(err) {
			return system.Stat(ctx, target)
		} else if err != nil {
			return nil, err
		}
		target, err := move(ctx, system, from, to, request.GetReplace())
		if err == nil {
			s.moves.record(key, target)
		}
		return nil, err
	})
	return err
}

// move renames as Hadoop does unless replace is set: into a folder, and over no file.
func move(ctx context.Context, system files.System, from, to string, replace bool) (target string, err error) {
	existing, err := system.Stat(ctx, to)
	if err == nil && existing.IsFolder && !replace && from != to {
		to = files.Join(to, files.Base(from))
		_, err = system.Stat(ctx, to)
	}
	switch {
	case err == nil && from == to:
		return to, nil
	case err == nil && !replace:
		return "", sqlerr.New(sqlerr.DuplicateFile, "could not move %q to %q, which exists", from, to)
	case err != nil && !isAbsent(err):
		return "", err
	}
	if _, err := system.Stat(ctx, files.Parent(to)); errors.Is(err, fs.ErrNotExist) && files.Parent(to) != files.Parent(from) {
		if err := system.MakeFolder(ctx, files.Parent(to)); err != nil {
			return "", err
		}
	}
	return to, system.Rename(ctx, from, to)
}
