package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// startTimeout bounds the wait for child processes to serve.
	startTimeout = time.Minute
	// stopTimeout bounds the wait for one to leave, before it is killed.
	stopTimeout = traceFlushTimeout + time.Second
)

// A child is another quern process that cannot outlive this one. It holds the end
// of a pipe, which closes however this process dies, and it exits when that happens.
type child struct {
	name     string
	command  *exec.Cmd
	lifeline io.Closer

	serving chan ready
	exited  chan struct{}
}

// startChild runs a role with the given arguments.
func (f *processFlags) startChild(name, role string, args []string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args = slices.Concat([]string{role, "--supervised"}, args)
	if f.cpuProfile != "" {
		args = append(args, "--cpuprofile="+f.cpuProfile+"."+name)
	}
	c := &child{name: name, command: exec.Command(self, args...), serving: make(chan ready, 1), exited: make(chan struct{})}
	c.command.Stderr = os.Stderr
	c.command.SysProcAttr = ownProcessGroup()
	if c.lifeline, err = c.command.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := c.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := c.command.Start(); err != nil {
		return nil, sqlerr.New(sqlerr.InsufficientResources, "could not start %s: %w", name, err)
	}
	go func() {
		defer close(c.exited)
		var r ready
		if line, _ := bufio.NewReader(output).ReadBytes('\n'); json.Unmarshal(line, &r) == nil {
			c.serving <- r
		}
		_ = c.command.Wait() // ProcessState tells how it ended
	}()
	return c, nil
}

// awaitReady returns the child's addresses once it serves.
func (c *child) awaitReady(ctx context.Context) (ready, error) {
	select {
	case r := <-c.serving:
		return r, nil
	case <-c.exited:
		return ready{}, sqlerr.New(sqlerr.InsufficientResources, "%s did not start: %v", c.name, c.command.ProcessState)
	case <-ctx.Done():
		return ready{}, context.Cause(ctx)
	}
}

// children are stopped together.
type children []*child

// startWorkers adds n workers, and returns their addresses once all serve.
func (cs *children) startWorkers(ctx context.Context, f *processFlags, n int, args []string) ([]ready, error) {
	first := len(*cs)
	for i := range n {
		c, err := f.startChild(fmt.Sprintf("worker%d", i+1), "worker", args)
		if err != nil {
			return nil, err
		}
		*cs = append(*cs, c)
	}
	workers := make([]ready, n)
	for i, c := range (*cs)[first:] {
		var err error
		if workers[i], err = c.awaitReady(ctx); err != nil {
			return nil, err
		}
	}
	return workers, nil
}

// whileRunning returns a context that ends if any of the children does.
func (cs *children) whileRunning(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	for _, c := range *cs {
		go func() {
			select {
			case <-c.exited:
				cancel(sqlerr.New(sqlerr.InsufficientResources, "%s did not join: %v", c.name, c.command.ProcessState))
			case <-ctx.Done():
			}
		}()
	}
	return ctx, func() { cancel(nil) }
}

// stop returns when none is left.
func (cs *children) stop() {
	for _, c := range *cs {
		_ = c.lifeline.Close() // it is closed already if the child has exited
		resume(c.command.Process)
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	for _, c := range *cs {
		select {
		case <-c.exited:
		case <-ctx.Done():
			_ = c.command.Process.Kill() // it fails only if the child has just exited
			<-c.exited
		}
	}
}

func withStartTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, startTimeout,
		sqlerr.New(sqlerr.InsufficientResources, "the workers did not join within %v", startTimeout))
}

// untilParentEnds is the child's side of the lifeline.
func untilParentEnds(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // any end will do
		cancel()
		time.Sleep(stopTimeout)
		os.Exit(exitFailure)
	}()
	return ctx
}
