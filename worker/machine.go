package worker

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
)

// machineMemory returns the memory that the process may use.
func machineMemory() int64 { return memoryOf(os.DirFS("/")) }

// memoryOf returns the least of a Linux machine's memory and the limits of the
// process's cgroup and its ancestors, in either version of cgroups.
func memoryOf(root fs.FS) int64 {
	read := func(name string) string {
		text, _ := fs.ReadFile(root, name) // a missing file sets no limit
		return string(text)
	}
	limit := int64(fallbackMemory)
	if fields := strings.Fields(read("proc/meminfo")); len(fields) > 1 && fields[0] == "MemTotal:" {
		if kib, err := strconv.ParseInt(fields[1], 10, 64); err == nil {
			limit = kib << 10
		}
	}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if strings.Contains(controllers, "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		for group = path.Join("/", group); ; group = path.Dir(group) {
			if bytes, err := strconv.ParseInt(strings.TrimSpace(read(path.Join(mount, group, file))), 10, 64); err == nil && bytes > 0 {
				limit = min(limit, bytes)
			}
			if group == "/" {
				break
			}
		}
	}
	return limit
}
