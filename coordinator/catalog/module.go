package catalog

import (
	"context"
	"io"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/wasm"
	"github.com/querndb/quern/storage/files"
)

// modules are users' code, by wasm.HashOf. One lasts for as long as something needs it.
var modules = Kind[[]byte]("module")

// Module returns the code that has a hash, or nil.
func (s *State) Module(hash string) []byte {
	code, _ := modules.Get(s, hash)
	return code
}

// PutModule stores code, and returns the dependency by which the same edit must keep it.
func (d *Draft) PutModule(hash string, code []byte) Dependency {
	if d.Module(hash) == nil {
		modules.Put(d, hash, code)
	}
	return Dependency{On: modules.Ref(hash)}
}

func (d *Draft) dropUnusedModules() {
	var unused []Ref
	for hash := range modules.All(d.State) {
		if len(d.tiedTo(modules.Ref(hash))) == 0 {
			unused = append(unused, modules.Ref(hash))
		}
	}
	for _, ref := range unused {
		d.remove(ref)
	}
}

// LoadModule reads and compiles a module on behalf of a user. source is the path of a file,
// or the code itself as a bytea's text.
func (c *Catalog) LoadModule(ctx context.Context, user access.User, source string) (m *wasm.Module, code []byte, err error) {
	if strings.HasPrefix(source, `\x`) {
		var value types.Value
		if value, err = types.Parse(types.Bytes, source, nil); err == nil {
			code = []byte(value.Str())
		}
	} else if err = CheckFiles(c.Policy().Rights(user.Name), access.ReadFiles); err == nil {
		code, err = c.readModule(ctx, source)
	}
	if err != nil {
		return nil, nil, err
	}
	m, err = wasm.Compile(ctx, code)
	return m, code, err
}

func (c *Catalog) readModule(ctx context.Context, path string) ([]byte, error) {
	path, err := files.Absolute(path)
	if err != nil {
		return nil, err
	}
	file, err := c.store.Files().Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	if file.Size() > wasm.MaxModuleBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a module can have at most %d bytes, and %q has %d", wasm.MaxModuleBytes, path, file.Size())
	}
	code := make([]byte, file.Size())
	_, err = io.ReadFull(io.NewSectionReader(file, 0, file.Size()), code)
	return code, err
}
