//go:build linux

package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/querndb/quern/internal/step"
)

// This file runs inside the processes of a rig, which obey the test.

// bePuppet holds a process's first order, as JSON. Later ones come on its standard input.
const bePuppet = "QUERN_TEST_PUPPET"

// An order is all that a process is to suffer, and replaces the one before.
type order struct {
	// Host is the loopback address for all of its ports.
	Host string
	// Signal is sent to itself when it has reached Count steps whose names start with Step.
	// Besides those of step.Reach there are "net.SERVICE.read" and "net.SERVICE.write", for
	// each port, such as raft, container, datanode, exchange, control or flight.
	Step   string
	Count  int64
	Signal syscall.Signal
	// Nothing passes on the connections that the processes DeafTo made to its Ports, or with
	// no Ports to any. If Reset is set they break; otherwise their bytes come late.
	DeafTo []int
	Ports  []string
	Reset  bool
}

// The lines that a puppet prints.
const obeyed, struck = "obeyed", "struck"

// A standingOrder is in force until replaced is closed.
type standingOrder struct {
	order
	reached  atomic.Int64
	replaced chan struct{}
}

var (
	standing atomic.Pointer[standingOrder]
	// obeying keeps an order from striking once the test has heard that it is replaced.
	obeying sync.Mutex
)

func (o *standingOrder) strike(name string) {
	obeying.Lock()
	defer obeying.Unlock()
	if standing.Load() == o {
		fmt.Println(struck, name)
		must(0, syscall.Kill(os.Getpid(), o.Signal))
		if o.Signal == syscall.SIGKILL {
			select {}
		}
	}
}

func init() {
	first := os.Getenv(bePuppet)
	if first == "" {
		return
	}
	obey([]byte(first))
	step.Watch(func(name string) {
		if o := standing.Load(); o.Signal != 0 && strings.HasPrefix(name, o.Step) && o.reached.Add(1) == o.Count {
			o.strike(name)
		}
	})
	bind = func(service string, address *net.TCPAddr) (net.Listener, error) {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(standing.Load().Host), Port: address.Port})
		return puppetListener{listener, service}, err
	}
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			obey(lines.Bytes())
			fmt.Println(obeyed)
		}
		os.Exit(1) // the test has gone
	}()
}

func obey(text []byte) {
	obeying.Lock()
	defer obeying.Unlock()
	next := &standingOrder{replaced: make(chan struct{})}
	must(0, json.Unmarshal(text, &next.order))
	if earlier := standing.Swap(next); earlier != nil {
		close(earlier.replaced)
	}
}

type puppetListener struct {
	net.Listener
	service string
}

func (l puppetListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &puppetConn{
		Conn: conn, service: l.service, reading: "net." + l.service + ".read", writing: "net." + l.service + ".write",
		closed: make(chan struct{}), callers: map[int]bool{},
	}, nil
}

type puppetConn struct {
	net.Conn
	service, reading, writing string
	closed                    chan struct{}
	closing                   sync.Once

	mu      sync.Mutex
	socket  string       // the caller's end
	callers map[int]bool // whether a process has it
}

func (c *puppetConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		if err := c.pass(c.reading); err != nil {
			return 0, err
		}
	}
	return n, err
}

func (c *puppetConn) Write(p []byte) (int, error) {
	if err := c.pass(c.writing); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *puppetConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// pass returns once bytes may pass, or fails if they never will.
func (c *puppetConn) pass(name string) error {
	for {
		o := standing.Load()
		if o.Ports != nil && !slices.Contains(o.Ports, c.service) || !slices.ContainsFunc(o.DeafTo, c.comesFrom) {
			step.Reach(name)
			return nil
		}
		if o.Reset {
			_ = c.Close()
		}
		select {
		case <-o.replaced:
		case <-c.closed:
			return net.ErrClosed
		}
	}
}

func (c *puppetConn) comesFrom(pid int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.socket == "" {
		c.socket = socketOf(c.RemoteAddr(), c.LocalAddr())
	}
	if _, known := c.callers[pid]; !known {
		folder := "/proc/" + strconv.Itoa(pid) + "/fd/"
		files, _ := os.ReadDir(folder) // it may have ended
		c.callers[pid] = slices.ContainsFunc(files, func(file os.DirEntry) bool {
			target, _ := os.Readlink(folder + file.Name())
			return target == c.socket
		})
	}
	return c.callers[pid]
}

// socketOf returns the name, as /proc has it, of one end of a connection on this machine.
// It asks by sock_diag(7), since reading /proc/net/tcp takes longer with every connection.
func socketOf(local, remote net.Addr) string {
	type end struct {
		Port [2]byte
		IP   [16]byte
	}
	endOf := func(address net.Addr) (e end) {
		binary.BigEndian.PutUint16(e.Port[:], uint16(address.(*net.TCPAddr).Port))
		copy(e.IP[:], address.(*net.TCPAddr).IP.To4())
		return e
	}
	const byFamily, anything, inodeAt = 20, ^uint32(0), syscall.NLMSG_HDRLEN + 68
	from, to := endOf(local), endOf(remote)
	request := struct {
		Header           syscall.NlMsghdr
		Family, Protocol uint8
		_                uint16
		States           uint32
		Ports            [2][2]byte
		IPs              [2][16]byte
		_                uint32
		Cookie           [2]uint32
	}{
		Family: syscall.AF_INET, Protocol: syscall.IPPROTO_TCP, States: anything,
		Ports: [2][2]byte{from.Port, to.Port}, IPs: [2][16]byte{from.IP, to.IP}, Cookie: [2]uint32{anything, anything},
	}
	request.Header = syscall.NlMsghdr{Len: uint32(binary.Size(request)), Type: byFamily, Flags: syscall.NLM_F_REQUEST}
	kernel := os.NewFile(uintptr(must(syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_DGRAM, syscall.NETLINK_INET_DIAG))), "sock_diag")
	defer kernel.Close()
	must(0, binary.Write(kernel, binary.NativeEndian, request))
	reply := make([]byte, 1024)
	if must(kernel.Read(reply)); binary.NativeEndian.Uint16(reply[4:]) != byFamily {
		return "gone"
	}
	return fmt.Sprintf("socket:[%d]", binary.NativeEndian.Uint32(reply[inodeAt:]))
}
