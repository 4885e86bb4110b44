//go:build !unix

package main

import (
	"os"
	"syscall"
)

func ownProcessGroup() *syscall.SysProcAttr { return nil }

func resume(*os.Process) {}
