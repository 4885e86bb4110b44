package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/querndb/quern/internal/bytesize"
	"github.com/querndb/quern/internal/certs"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/holder"
)

// maxLocalWorkers bounds --workers.
const maxLocalWorkers = 256

// freePort asks the system for a port on loopback.
const freePort = "127.0.0.1:0"

// processFlags are the flags that every role has.
type processFlags struct {
	flags      *pflag.FlagSet
	config     configuration
	cpuProfile string
	supervised bool
}

func (f *processFlags) process() *processFlags { return f }

func (f *processFlags) register(flags *pflag.FlagSet) {
	f.flags = flags
	flags.StringVar(&f.config.path, "config", "", "read flags from the YAML in `FILE`; QUERN_FLAG_NAME in the environment overrides it")
	flags.StringVar(&f.cpuProfile, "cpuprofile", "", "write a CPU profile to `FILE`; each child process adds its name")
	flags.BoolVar(&f.supervised, "supervised", false, "print the ready file on standard output, and exit when standard input ends")
	flags.Lookup("cpuprofile").Hidden = true
	flags.Lookup("supervised").Hidden = true
}

// given returns those of the named flags that were set, as arguments for a child.
func (f *processFlags) given(names ...string) (args []string) {
	for _, name := range names {
		flag := f.flags.Lookup(name)
		if !flag.Changed || f.config.readByChildren(name) {
			continue
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			args = append(args, "--"+name+"="+value)
		}
	}
	return args
}

// size is a flag such as 512MiB.
type size int64

func (s *size) Type() string { return "SIZE" }

func (s *size) String() string { return bytesize.Format(max(0, int64(*s))) }

func (s *size) Set(text string) error {
	n, err := bytesize.Parse(text)
	*s = size(n)
	return err
}

// spillFlags say where rows go that do not fit in memory.
type spillFlags struct {
	spillDir   string
	spillLimit size
}

var spillFlagNames = []string{"spill-dir", "spill-limit"}

func (f *spillFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.spillDir, "spill-dir", "", "spill to `DIR` what does not fit in memory (default: the temporary folder)")
	flags.Var(&f.spillLimit, "spill-limit", "the most that each process may spill (default: until the disk is full)")
}

func (f *spillFlags) check() error {
	if info, err := os.Stat(f.spillDir); f.spillDir != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("--spill-dir %q is not a folder", f.spillDir)
	}
	return nil
}

// resourceFlags size one worker.
type resourceFlags struct {
	spillFlags
	threads       int
	memory, cache size
}

var resourceFlagNames = append([]string{"threads", "memory", "cache"}, spillFlagNames...)

const leastMemory, mostThreads = 16 << 20, 4096

func (f *resourceFlags) register(flags *pflag.FlagSet) {
	f.cache = worker.DefaultCache
	flags.IntVar(&f.threads, "threads", 0, "run `N` threads on each worker (default: one for each core)")
	flags.Var(&f.memory, "memory", "each worker's memory, such as 512MiB (default: most of the machine's or container's)")
	flags.Var(&f.cache, "cache", "column data that each worker keeps between queries; 0 keeps none (default: a share of --memory)")
	f.spillFlags.register(flags)
}

func (f *resourceFlags) check() error {
	switch {
	case f.threads < 0 || f.threads > mostThreads:
		return fmt.Errorf("--threads must be from 1 to %d", mostThreads)
	case f.memory != 0 && f.memory < leastMemory:
		return fmt.Errorf("--memory must be at least %s; give a unit, as in 512MiB", bytesize.Format(leastMemory))
	case f.memory != 0 && f.cache >= f.memory:
		return errors.New("--cache must be less than --memory, which includes it")
	}
	return f.spillFlags.check()
}

func (f *resourceFlags) newWorker(system files.System, node *tls.Config, directory holder.Config) (*worker.Worker, error) {
	return worker.New(worker.Config{
		Threads: f.threads, Memory: int64(f.memory), Cache: int64(f.cache),
		SpillDir: f.spillDir, SpillLimit: int64(f.spillLimit), Files: system, Node: directory, TLS: node, OwnsProcess: true,
	})
}

// accessFlags say which files a server may reach.
type accessFlags struct {
	tables, dataDir string
	allow           []string
	// These are secrets, and so out of its reach.
	certsDir, passwordFile, locations, peers string
}

var accessFlagNames = []string{"tables", "data-dir", "allow", "certs", "password-file", "locations", "peers"}

func (f *accessFlags) registerFolders(flags *pflag.FlagSet) {
	flags.StringVar(&f.tables, "tables", "", "each data file or folder in `DIR`, which may be a URL, is a table named after it")
	flags.StringVar(&f.dataDir, "data-dir", "", "keep the catalog and the native tables in `DIR` (default: for this run only)")
	flags.StringVar(&f.locations, "locations", "", locationsUsage)
	flags.StringVar(&f.peers, "peers", "", "let pipes reach the other clusters in `FILE`, which has their addresses and logins")
}

func (f *accessFlags) register(flags *pflag.FlagSet) {
	f.registerFolders(flags)
	flags.StringArrayVar(&f.allow, "allow", nil, "let SQL read and write under `PATH_OR_URL`; may be repeated")
	flags.StringVar(&f.certsDir, "certs", "", "use TLS on every port, with the certificates in `DIR`")
	flags.StringVar(&f.passwordFile, "password-file", "", "if the user quern has no password, take it from the first line of `FILE`; SQL cannot reach the file")
}

func (f *accessFlags) roots() files.Roots {
	roots := files.Roots{Write: f.allow}
	if f.tables != "" {
		roots.Read = []string{f.tables}
	}
	for _, secret := range []string{f.dataDir, f.certsDir, f.passwordFile, f.locations, f.peers} {
		if secret != "" {
			roots.Deny = append(roots.Deny, secret)
		}
	}
	return roots
}

// serverFlags are what the two long-running roles share.
type serverFlags struct {
	processFlags
	accessFlags
	logFlags
	advertise, readyFile string
	insecure             bool
	certs                *certs.Set // nil without --certs
}

func (f *serverFlags) register(flags *pflag.FlagSet) {
	f.accessFlags.register(flags)
	flags.StringVar(&f.advertise, "advertise", "", "the `HOST` at which other processes reach this one (default: the one it listens on)")
	flags.BoolVar(&f.insecure, "insecure", false, "allow listening off loopback, with no encryption and no password")
	flags.StringVar(&f.readyFile, "ready-file", "", "once serving, write the process id and addresses to `FILE` as JSON")
	f.logFlags.register(flags)
}

// bind opens the port of a service. Tests of partitions replace it.
var bind = func(_ string, address *net.TCPAddr) (net.Listener, error) { return net.ListenTCP("tcp", address) }

// listen binds the address that a flag gave. Only loopback is allowed without TLS or --insecure.
func (f *serverFlags) listen(flag, address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	switch {
	case err != nil:
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "--%s takes HOST:PORT: %w", flag, err)
	case !resolved.IP.IsLoopback() && f.certs == nil && !f.insecure:
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "--%s %s is not on loopback, and anyone who can reach it could run queries", flag, address).
			WithHint("Add --certs or, on a network that you trust, --insecure.")
	case (resolved.IP == nil || resolved.IP.IsUnspecified()) && f.advertise == "" && flag != "http" && flag != "engine" && flag != "flight" && flag != "postgres" && flag != "control" && flag != "ml":
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "--%s %s names no host that other processes could dial", flag, address).
			WithHint("Add --advertise HOST.")
	}
	listener, err := bind(flag, resolved)
	if err != nil {
		return nil, sqlerr.New(sqlerr.IOError, "--%s: %w", flag, err)
	}
	return listener, nil
}

// address returns where others reach listener.
func (f *serverFlags) address(listener net.Listener) string {
	if f.advertise == "" {
		return listener.Addr().String()
	}
	return net.JoinHostPort(f.advertise, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
}

func checkWorkers(n, least int) error {
	if n < least || n > maxLocalWorkers {
		return fmt.Errorf("--workers must be from %d to %d", least, maxLocalWorkers)
	}
	return nil
}
