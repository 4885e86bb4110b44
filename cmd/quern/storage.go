package main

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/querndb/quern/internal/certs"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/files/hdfs"
	"github.com/querndb/quern/storage/files/mount"
	"github.com/querndb/quern/worker/broker"
)

const locationsUsage = "take the endpoints and credentials of remote storage from `FILE`"

// mountAll returns every file system, with the process's own access. set may be nil.
func mountAll(locationsFile string, set *certs.Set) (*mount.Table, error) {
	locations, err := mount.ReadLocations(locationsFile)
	if err != nil {
		return nil, err
	}
	return mount.New(mount.Config{Locations: locations, HDFS: hdfs.New, TLS: set.Node()}), nil
}

// A reach is a server's file systems, and the guard that keeps it within its roots.
type reach struct {
	table   *mount.Table
	confine func(files.System) files.System
}

func (r reach) files() files.System { return r.confine(r.table) }

// reach is called once the certificates are loaded.
func (f *serverFlags) reach() (r reach, err error) {
	roots := f.roots()
	if f.config.path != "" { // whoever could write it could widen the roots
		roots.Deny = append(roots.Deny, f.config.path)
	}
	if r.confine, err = files.NewGuard(roots); err == nil {
		r.table, err = mountAll(f.locations, f.certs)
	}
	return r, err
}

// brokerFlags are those of a worker's file broker.
type brokerFlags struct {
	address string
	expiry  time.Duration
}

func (f *brokerFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.address, "broker", freePort, "serve the files under --tables and --allow to Doris broker clients at `HOST:PORT`; \"\" serves none")
	f.registerExpiry(flags)
}

func (f *brokerFlags) registerExpiry(flags *pflag.FlagSet) {
	flags.DurationVar(&f.expiry, "broker-expiry", broker.DefaultExpiry, "drop the open files of a broker's client that is idle for `DURATION`")
}

func (f *brokerFlags) check() error {
	if f.expiry < time.Second {
		return errors.New("--broker-expiry must be at least 1s")
	}
	return nil
}

// serveBroker starts the broker, if there is to be one, and returns its address.
func (r *workerRole) serveBroker(within reach) (address string, stop func(), err error) {
	if r.broker.address == "" || r.ownAccess {
		return "", func() {}, nil
	}
	listener, err := r.listen("broker", r.broker.address)
	if err != nil {
		return "", nil, err
	}
	server := broker.Serve(listener, broker.Config{Files: broker.Confined(within.table, within.confine), TLS: r.certs.Node(), Expiry: r.broker.expiry})
	return r.address(listener), server.Close, nil
}
