// Package mount joins the local file system and the remote stores into one
// files.System, and gives each location its settings. It is not a supported API.
//
// Settings come from a file and the environment of each process. They never travel in
// a statement or a plan, so that no history, trace or system table can hold a key.
package mount

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/files/broker"
	"github.com/querndb/quern/storage/files/s3"
)

// maxStores bounds the clients that are kept, as a broker's callers may bring any
// number of identities.
const maxStores = 1024

// Config sets up a Table.
type Config struct {
	Locations Locations
	// HDFS is hdfs.New, or nil in a program that does not link Hadoop's protocol.
	HDFS func(authority, user string, nameNodes []string) files.System
	// TLS, if set, secures the calls to brokers whose location asks for it.
	TLS *tls.Config
}

// A Table is every file system, with the process's own access. It is safe for
// concurrent use, and starts nothing until a remote path is used.
type Table struct {
	files.System
	config Config

	mu      sync.Mutex
	stores  map[[sha256.Size]byte]files.System
	brokers map[bool]*rpc.Client // by whether they use TLS
}

// New returns a Table.
func New(config Config) *Table {
	t := &Table{config: config, stores: make(map[[sha256.Size]byte]files.System), brokers: make(map[bool]*rpc.Client)}
	t.System = t.With(nil)
	return t
}

// Default returns a Table without HDFS, whose locations file LocationsVariable names.
// A fault in that file fails the remote paths only.
func Default() *Table {
	locations, err := ReadLocations(os.Getenv(LocationsVariable))
	t := New(Config{Locations: locations})
	t.System = t.With(func(string, *Settings) error { return err })
	return t
}

// With returns the table as a caller sees it whose adjust changes, or refuses, the
// settings of each remote path. adjust may be nil.
func (t *Table) With(adjust func(path string, settings *Settings) error) files.System {
	return files.Router(func(path string) (files.System, error) {
		if !files.IsRemote(path) {
			return files.Local{}, nil
		}
		settings := t.config.Locations.For(path)
		if adjust != nil {
			if err := adjust(path, &settings); err != nil {
				return nil, fmt.Errorf("%q: %w", path, err)
			}
		}
		return t.store(path, settings)
	})
}

func (t *Table) store(path string, settings Settings) (files.System, error) {
	scheme, authority, _ := files.SplitURL(path)
	key := identify(scheme, authority, settings)
	t.mu.Lock()
	defer t.mu.Unlock()
	if store := t.stores[key]; store != nil {
		return store, nil
	}
	store, err := t.newStore(scheme, authority, settings)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	if len(t.stores) == maxStores {
		clear(t.stores) // those in use live on, and the collector closes their connections
	}
	t.stores[key] = store
	return store, nil
}

// identify returns the same for the paths that can share a client.
func identify(scheme, authority string, s Settings) [sha256.Size]byte {
	// A Secret prints as nothing, so each is added in the clear.
	text := fmt.Appendf(nil, "%q %#v", []string{scheme, authority, string(s.AccessKey), string(s.SecretKey), string(s.SessionToken)}, s)
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		text = fmt.Appendf(text, "%q", string(s.Properties[name]))
	}
	return sha256.Sum256(text)
}

func (t *Table) newStore(scheme, authority string, settings Settings) (files.System, error) {
	switch {
	case scheme == "s3":
		return s3.New(settings.Settings)
	case scheme == "hdfs" && t.config.HDFS != nil:
		return t.config.HDFS(authority, settings.User, settings.NameNodes), nil
	case !strings.HasPrefix(scheme, broker.SchemePrefix):
		return nil, sqlerr.Unsupported("access to %s:// locations", scheme)
	}
	if _, _, err := net.SplitHostPort(authority); err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "a path through a broker starts with %s://HOST:PORT/", scheme)
	}
	var config *tls.Config
	if settings.TLS {
		if config = t.config.TLS; config == nil {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "its location asks for TLS, and this process has no certificates")
		}
	}
	if t.brokers[settings.TLS] == nil {
		t.brokers[settings.TLS] = rpc.NewUnframedClient(config)
	}
	return broker.New(t.brokers[settings.TLS], authority, settings.Properties), nil
}

// Close ends the connections to brokers and to HDFS.
func (t *Table) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, store := range t.stores {
		if closer, ok := store.(io.Closer); ok {
			_ = closer.Close() // nothing is pending on it
		}
	}
	for _, client := range t.brokers {
		client.Close()
	}
}
