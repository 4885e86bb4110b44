package shell

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A member is one process of a family.
type member struct {
	pid, parent int
	peak        int64 // resident bytes
}

// cpu returns the member's user and system time so far.
func (m member) cpu() time.Duration {
	const tick, userField = 10 * time.Millisecond, 11 // counted from after the name
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", m.pid))
	var user, system time.Duration
	if fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:])); len(fields) > userField+1 {
		_, _ = fmt.Sscan(fields[userField]+" "+fields[userField+1], &user, &system)
	}
	return (user + system) * tick
}

// family lists a process and its descendants. It is empty without Linux's /proc.
func family(root int) (members []member) {
	children := map[int][]member{}
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			continue // it has just ended
		}
		field := func(name string) (value int) {
			_, rest, _ := strings.Cut(string(data), "\n"+name+":")
			_, _ = fmt.Sscan(rest, &value)
			return value
		}
		m := member{pid: field("Pid"), parent: field("PPid"), peak: int64(field("VmHWM")) << 10}
		if m.pid == root {
			members = append(members, m)
		}
		children[m.parent] = append(children[m.parent], m)
	}
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i].pid]...)
	}
	return members
}

// Kill ends a child process and its descendants, so that a stuck worker does
// not take the cores from later timings.
func Kill(child *os.Process) {
	members := family(child.Pid)
	if child.Kill() != nil || len(members) == 0 {
		return
	}
	for _, m := range members[1:] {
		if p, err := os.FindProcess(m.pid); err == nil {
			_ = p.Kill()
			_ = p.Release()
		}
	}
}
