// Package broker is a client of the Doris broker protocol, as a files.System. It is not
// a supported API.
//
// The path broker+SCHEME://HOST:PORT/REST names what the broker at HOST:PORT knows as
// SCHEME://REST, and broker+file://HOST:PORT/REST its own file /REST.
package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	idl "github.com/querndb/quern/idl/broker"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

// SchemePrefix starts the schemes of the paths that go through a broker.
const SchemePrefix = "broker+"

const (
	protocolVersion = idl.TBrokerVersion_VERSION_ONE
	// unversioned starts the version of a file whose broker tells only its size. The rest
	// is random, so that no later query finds anything cached under it.
	unversioned = "?"
)

// A System is what one broker serves, with one set of properties.
type System struct {
	client     *rpc.Client
	address    string
	id         string
	properties map[string]string
	secrets    []files.Secret
}

// New returns the broker at address. client comes from rpc.NewUnframedClient, and the
// properties go with every path.
func New(client *rpc.Client, address string, properties map[string]files.Secret) *System {
	s := &System{client: client, address: address, id: "quern-" + rand.Text(), properties: make(map[string]string)}
	for name, value := range properties {
		if s.properties[name] = string(value); !strings.HasSuffix(name, "endpoint") {
			s.secrets = append(s.secrets, value)
		}
	}
	return s
}

// inner returns the broker's own name for a path.
func inner(path string) string {
	scheme, _, rest := files.SplitURL(path)
	if scheme = strings.TrimPrefix(scheme, SchemePrefix); scheme == "file" {
		return "file:///" + rest
	}
	return scheme + "://" + rest
}

// A reply is the result of a call.
type reply interface {
	thrift.TStruct
	GetOpStatus() *idl.TBrokerOperationStatus
}

// A bareStatus is the reply that is only a status.
type bareStatus struct{ idl.TBrokerOperationStatus }

func (b *bareStatus) GetOpStatus() *idl.TBrokerOperationStatus { return &b.TBrokerOperationStatus }

// call makes a call, and gives its failure the action and the path.
func (s *System) call(ctx context.Context, action, path, method string, request rpc.Message, result reply) error {
	files.MeterOf(ctx).Requests.Add(1)
	err := s.client.Call(ctx, s.address, method, request, result)
	return s.explain(ctx, action, path, result.GetOpStatus(), err)
}

var codes = map[idl.TBrokerOperationStatusCode]sqlerr.Code{
	idl.TBrokerOperationStatusCode_NOT_AUTHORIZED:          sqlerr.InsufficientPrivilege,
	idl.TBrokerOperationStatusCode_INVALID_INPUT_FILE_PATH: sqlerr.InvalidParameterValue,
	idl.TBrokerOperationStatusCode_INVALID_ARGUMENT:        sqlerr.InvalidParameterValue,
	idl.TBrokerOperationStatusCode_FILE_NOT_FOUND:          sqlerr.UndefinedFile,
	idl.TBrokerOperationStatusCode_OPERATION_NOT_SUPPORTED: sqlerr.FeatureNotSupported,
}

// passedOn are the SQLSTATEs that mean the same here as on the broker. Others, such as
// a lost connection, would be taken for this process's own.
var passedOn = []sqlerr.Code{sqlerr.UndefinedFile, sqlerr.DuplicateFile, sqlerr.WrongObjectType, sqlerr.DiskFull, sqlerr.InsufficientResources}

func (s *System) explain(ctx context.Context, action, path string, status *idl.TBrokerOperationStatus, err error) error {
	code, cause := sqlerr.IOError, ""
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		cause = err.Error()
	case status.StatusCode == idl.TBrokerOperationStatusCode_OK:
		return nil
	default:
		if known, ok := codes[status.StatusCode]; ok {
			code = known
		} else if told := sqlerr.Code(status.GetSqlState()); slices.Contains(passedOn, told) {
			code = told
		}
		cause = fmt.Sprintf("the broker answered %d: %s", status.StatusCode, status.GetMessage())
	}
	return sqlerr.New(code, "could not %s %q: %s", action, path, files.Redact(cause, s.secrets...))
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// match lists path itself, or what a pattern matches in it.
func (s *System) match(ctx context.Context, action, path, pattern string) ([]*idl.TBrokerFileStatus, error) {
	glob := globEscaper.Replace(inner(path))
	if pattern != "" {
		glob = files.Join(glob, pattern)
	}
	var listed idl.TBrokerListResponse
	err := s.call(ctx, action, path, "listPath",
		&idl.TBrokerListPathRequest{Version: protocolVersion, Path: glob, Properties: s.properties, FileNameOnly: new(true)}, &listed)
	if status := listed.OpStatus; status != nil && status.StatusCode == idl.TBrokerOperationStatusCode_FILE_NOT_FOUND {
		return nil, nil
	}
	return listed.Files, err
}

func describe(path string, status *idl.TBrokerFileStatus) files.Info {
	info := files.Info{Path: path, IsFolder: status.IsDir}
	if status.IsSetModificationTime() {
		info.Modified = time.UnixMilli(status.GetModificationTime())
	}
	if info.IsFolder {
		return info
	}
	switch info.Size = max(status.Size, 0); {
	case status.IsSetFileVersion():
		info.Version = status.GetFileVersion()
	case status.IsSetModificationTime():
		info.Version = fmt.Sprintf("%d-%d", status.Size, status.GetModificationTime())
	default:
		info.Version = unversioned + rand.Text()
	}
	return info
}

// Stat implements files.System.
func (s *System) Stat(ctx context.Context, path string) (files.Info, error) {
	found, err := s.match(ctx, "open", path, "")
	switch {
	case err != nil:
		return files.Info{}, err
	case len(found) == 0:
		return files.Info{}, files.Failure("open", path, fs.ErrNotExist)
	}
	return describe(path, found[0]), nil
}

// List implements files.System.
func (s *System) List(ctx context.Context, folder string) ([]files.Info, error) {
	found, err := s.match(ctx, "list", folder, "*")
	if err == nil && len(found) == 0 {
		var info files.Info
		if info, err = s.Stat(ctx, folder); err == nil && !info.IsFolder {
			err = files.Failure("list", folder, syscall.ENOTDIR)
		}
	}
	if err != nil {
		return nil, err
	}
	infos := make([]files.Info, 0, len(found))
	for _, status := range found {
		if name := files.Base(status.Path); name != "" && name != "." && name != ".." {
			infos = append(infos, describe(files.Join(folder, name), status))
		}
	}
	slices.SortStableFunc(infos, func(a, b files.Info) int { return strings.Compare(a.Path, b.Path) })
	return infos, nil
}

// MakeFolder implements files.System. The protocol makes folders only for a file.
func (s *System) MakeFolder(context.Context, string) error { return nil }

// Rename implements files.System. Doris's broker cannot replace a file, so there the
// old one is deleted first.
func (s *System) Rename(ctx context.Context, from, to string) error {
	action := "move " + strconv.Quote(from) + " to"
	existing, err := s.Stat(ctx, to)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case existing.IsFolder: // into which a broker would move it
		return files.Failure(action, to, syscall.EISDIR)
	}
	request := &idl.TBrokerRenamePathRequest{Version: protocolVersion, SrcPath: inner(from), DestPath: inner(to), Properties: s.properties, Replace: new(true)}
	var status bareStatus
	err = s.call(ctx, action, to, "renamePath", request, &status)
	refusedByDoris := status.StatusCode == idl.TBrokerOperationStatusCode_TARGET_STORAGE_SERVICE_ERROR && !status.IsSetSqlState()
	if !refusedByDoris || existing.Path == "" || from == to {
		return err
	}
	if source, statErr := s.Stat(ctx, from); statErr != nil || source.IsFolder || s.Remove(ctx, to) != nil {
		return err
	}
	return s.call(ctx, action, to, "renamePath", request, new(bareStatus))
}

// Remove implements files.System.
func (s *System) Remove(ctx context.Context, path string) error {
	return s.call(ctx, "remove", path, "deletePath",
		&idl.TBrokerDeletePathRequest{Version: protocolVersion, Path: inner(path), Properties: s.properties}, new(bareStatus))
}
