package files

import (
	"context"

	"github.com/querndb/quern/internal/sqlerr"
)

// Router returns a System that passes each call to the one that pick gives for its
// path. A move goes to that of its destination.
func Router(pick func(path string) (System, error)) System {
	return dispatcher(func(path string, _ access) (System, error) { return pick(path) })
}

// access is what a call does to a path.
type access uint8

const (
	reading access = iota
	writing
)

// A dispatcher is a System that picks another for each path, or refuses it.
type dispatcher func(path string, need access) (System, error)

func (pick dispatcher) Open(ctx context.Context, path string) (File, error) {
	system, err := pick(path, reading)
	if err != nil {
		return nil, err
	}
	return system.Open(ctx, path)
}

func (pick dispatcher) Reopen(ctx context.Context, file Info) (File, error) {
	system, err := pick(file.Path, reading)
	if err != nil {
		return nil, err
	}
	return system.Reopen(ctx, file)
}

func (pick dispatcher) Stat(ctx context.Context, path string) (Info, error) {
	system, err := pick(path, reading)
	if err != nil {
		return Info{}, err
	}
	return system.Stat(ctx, path)
}

func (pick dispatcher) List(ctx context.Context, folder string) ([]Info, error) {
	system, err := pick(folder, reading)
	if err != nil {
		return nil, err
	}
	return system.List(ctx, folder)
}

func (pick dispatcher) Create(ctx context.Context, path string) (Writer, error) {
	system, err := pick(path, writing)
	if err != nil {
		return nil, err
	}
	return system.Create(ctx, path)
}

func (pick dispatcher) MakeFolder(ctx context.Context, path string) error {
	system, err := pick(path, writing)
	if err != nil {
		return err
	}
	return system.MakeFolder(ctx, path)
}

func (pick dispatcher) Rename(ctx context.Context, from, to string) error {
	if !SameSystem(from, to) {
		return sqlerr.Unsupported("moving a file between file systems or buckets")
	}
	if _, err := pick(from, writing); err != nil {
		return err
	}
	system, err := pick(to, writing)
	if err != nil {
		return err
	}
	return system.Rename(ctx, from, to)
}

func (pick dispatcher) Remove(ctx context.Context, path string) error {
	system, err := pick(path, writing)
	if err != nil {
		return err
	}
	return system.Remove(ctx, path)
}
