//go:build unix

package main

import (
	"os"
	"syscall"
)

// ownProcessGroup keeps the terminal's Ctrl-C from a child: its parent decides what that means.
func ownProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// resume lets a stopped process see that it is to exit.
func resume(process *os.Process) { _ = process.Signal(syscall.SIGCONT) }
