// Package hdfs is the Hadoop file system as a files.System, with simple authentication.
// It is not a supported API.
package hdfs

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	client "github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

const (
	defaultPort = "8020"
	// timeout bounds each wait for a node, as the client library takes no context.
	timeout = 30 * time.Second
)

// A System is one HDFS cluster, as one user. It connects at the first call.
type System struct {
	authority, user string
	nameNodes       []string

	mu     sync.Mutex
	client *client.Client
}

// New returns the cluster that hdfs://authority names. With no nameNodes, those are what
// Hadoop's configuration gives for that name service, or else the authority itself.
// With no user, it is HADOOP_USER_NAME or the process's.
func New(authority, user string, nameNodes []string) files.System {
	return &System{authority: authority, user: user, nameNodes: nameNodes}
}

// do makes a call about the file that path names within the cluster.
func (s *System) do(action, path string, call func(c *client.Client, name string) error) error {
	c, err := s.connect()
	if err == nil {
		err = call(c, nameOf(path))
	}
	return failure(action, path, err)
}

func nameOf(path string) string {
	_, _, rest := files.SplitURL(path)
	return "/" + rest
}

func failure(action, path string, err error) error {
	if _, explained := errors.AsType[*sqlerr.Error](err); explained {
		return err
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return files.Failure(action, path, err)
}

func (s *System) connect() (*client.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		return s.client, nil
	}
	conf, err := hadoopconf.LoadFromEnvironment()
	if err != nil {
		return nil, err
	}
	options := client.ClientOptionsFromConf(conf)
	if options.KerberosClient != nil {
		return nil, sqlerr.Unsupported("Kerberos authentication to HDFS")
	}
	if options.Addresses = s.nameNodes; len(options.Addresses) == 0 {
		options.Addresses = conf.NamenodesForNameservice(s.authority)
	}
	if _, _, err := net.SplitHostPort(s.authority); len(options.Addresses) == 0 && err != nil {
		options.Addresses = []string{s.authority + ":" + defaultPort}
	} else if len(options.Addresses) == 0 {
		options.Addresses = []string{s.authority}
	}
	if options.User = cmp.Or(s.user, os.Getenv("HADOOP_USER_NAME")); options.User == "" {
		current, err := user.Current()
		if err != nil {
			return nil, err
		}
		options.User = current.Username
	}
	dial := (&net.Dialer{Timeout: timeout}).DialContext
	options.NamenodeDialFunc, options.DatanodeDialFunc = dial, dial
	options.NamenodeReadTimeout, options.NamenodeWriteTimeout = timeout, timeout
	s.client, err = client.NewClient(options)
	return s.client, err
}

// Close ends the connection to the NameNode.
func (s *System) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil {
		return nil
	}
	return s.client.Close()
}

func describe(path string, stat fs.FileInfo) files.Info {
	info := files.Info{Path: path, IsFolder: stat.IsDir(), Modified: stat.ModTime()}
	if !info.IsFolder {
		info.Size = stat.Size()
		info.Version = strconv.FormatInt(stat.Size(), 36) + "-" + strconv.FormatInt(stat.ModTime().UnixMilli(), 36)
		if status, ok := stat.Sys().(*client.FileStatus); ok {
			info.Version += "-" + strconv.FormatUint(status.GetFileId(), 36)
		}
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

// Stat implements files.System.
func (s *System) Stat(_ context.Context, path string) (info files.Info, err error) {
	err = s.do("open", path, func(c *client.Client, name string) error {
		stat, err := c.Stat(name)
		if err == nil {
			info = describe(path, stat)
		}
		return err
	})
	return info, err
}

// List implements files.System.
func (s *System) List(_ context.Context, folder string) (infos []files.Info, err error) {
	err = s.do("list", folder, func(c *client.Client, name string) error {
		stats, err := c.ReadDir(name)
		for _, stat := range stats {
			infos = append(infos, describe(files.Join(folder, stat.Name()), stat))
		}
		return err
	})
	slices.SortFunc(infos, func(a, b files.Info) int { return strings.Compare(a.Path, b.Path) })
	return infos, err
}

// MakeFolder implements files.System.
func (s *System) MakeFolder(_ context.Context, path string) error {
	return s.do("create folder", path, func(c *client.Client, name string) error { return c.MkdirAll(name, 0o755) })
}

// Rename implements files.System.
func (s *System) Rename(_ context.Context, from, to string) error {
	return s.do("move "+strconv.Quote(from)+" to", to, func(c *client.Client, name string) error { return c.Rename(nameOf(from), name) })
}

// Remove implements files.System.
func (s *System) Remove(_ context.Context, path string) error {
	return s.do("remove", path, func(c *client.Client, name string) error { return c.RemoveAll(name) })
}
