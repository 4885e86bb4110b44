package wasm

import (
	"context"
	"sync"

	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
)

// A Library is the modules of a worker's functions. The zero value is empty, and is safe
// for concurrent use.
type Library struct{ byFunction sync.Map }

// Install compiles the module of the named function, in the place of any earlier one.
func (l *Library) Install(ctx context.Context, name string, code []byte) error {
	m, err := Compile(ctx, code)
	if err == nil {
		l.byFunction.Store(name, m)
	}
	return err
}

// Remove reports whether there was such a function. Queries that have called it go on.
func (l *Library) Remove(name string) bool {
	_, found := l.byFunction.LoadAndDelete(name)
	return found
}

func (l *Library) module(f *function.Extern) (*Module, error) {
	if l != nil {
		if m, ok := l.byFunction.Load(f.Name); ok && m.(*Module).Hash == f.Module {
			return m.(*Module), nil
		}
	}
	// As a loss, so that the coordinator sends it and tries again.
	return nil, sqlerr.New(sqlerr.ConnectionFailure, "the worker does not have its module")
}

// A Sandbox runs the functions of one query, whose instances no other query sees. It makes
// as many of a function as are called at once. It implements function.Sandbox.
type Sandbox struct {
	library *Library
	ctx     context.Context
	account *memory.Account

	mu   sync.Mutex
	idle map[string][]*Instance // by function
}

// NewSandbox returns a Sandbox, which must be closed. l may be nil.
func (l *Library) NewSandbox(ctx context.Context, account *memory.Account) *Sandbox {
	return &Sandbox{library: l, ctx: ctx, account: account}
}

// Close frees the instances, none of which may be in a call.
func (s *Sandbox) Close() {
	for _, instances := range s.idle {
		for _, in := range instances {
			in.Close()
		}
	}
	s.idle = nil
}

// Call implements function.Sandbox.
func (s *Sandbox) Call(f *function.Extern, step function.Step, args []*vector.Vector, out *vector.Vector, rows int) error {
	err := s.call(f, step, args, out)
	switch {
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case err == nil && out.Len() == rows:
		return nil
	case err == nil:
		err = broke("it returned %d rows, not %d", out.Len(), rows)
	}
	return sqlerr.New(sqlerr.CodeOf(err), "function %s failed: %s", f.Name, sqlerr.From(err).Message)
}

func (s *Sandbox) call(f *function.Extern, step function.Step, args []*vector.Vector, out *vector.Vector) error {
	in, err := s.borrow(f)
	if err != nil {
		return err
	}
	defer s.giveBack(f, in)
	return in.Call(f.Entry, uint32(step), args, out)
}

func (s *Sandbox) borrow(f *function.Extern) (*Instance, error) {
	s.mu.Lock()
	if idle := s.idle[f.Name]; len(idle) > 0 {
		defer s.mu.Unlock()
		s.idle[f.Name] = idle[:len(idle)-1]
		return idle[len(idle)-1], nil
	}
	s.mu.Unlock()
	m, err := s.library.module(f)
	if err != nil {
		return nil, err
	}
	return m.Start(s.ctx, f.Limits, s.account)
}

func (s *Sandbox) giveBack(f *function.Extern, in *Instance) {
	if in.Broken() {
		in.Close()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle == nil {
		s.idle = map[string][]*Instance{}
	}
	s.idle[f.Name] = append(s.idle[f.Name], in)
}
