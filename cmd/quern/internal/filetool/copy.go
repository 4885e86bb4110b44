package filetool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/sync/errgroup"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

const (
	// A file is read in blocks, of which blocksAhead are on their way at once.
	blockBytes  = 4 << 20
	blocksAhead = 3
	filesAtOnce = 4
)

// A transfer is a file or a folder, and its new path.
type transfer struct {
	from files.Info
	to   string
}

// place decides where each source goes: into the destination if that is a folder or
// ends in a slash, and otherwise to that very path.
func (t *Tool) place(ctx context.Context, args []string, folders bool) ([]transfer, error) {
	destination := args[len(args)-1]
	sources, err := t.findAll(ctx, args[:len(args)-1], folders)
	if err != nil {
		return nil, err
	}
	target, err := files.Absolute(destination)
	if err != nil {
		return nil, err
	}
	existing, err := t.Files.Stat(ctx, target)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	into := existing.IsFolder || strings.HasSuffix(destination, "/")
	if !into && len(sources) > 1 {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a folder, and there are %d sources", target, len(sources)).WithHint("End it with a slash.")
	}
	transfers, taken := make([]transfer, len(sources)), make(map[string]bool)
	for i, source := range sources {
		to := target
		if into {
			to = files.Join(target, files.Base(source.Path))
		}
		if files.Within(to, source.Path) || taken[to] {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%q cannot go to %q, which is itself, within it, or the place of another source", source.Path, to)
		}
		transfers[i], taken[to] = transfer{source, to}, true
	}
	return transfers, nil
}

// Copy copies all arguments but the last to that one. Each file appears whole or not at all.
func (t *Tool) Copy(ctx context.Context, args []string) error {
	transfers, err := t.place(ctx, args, t.Recursive)
	if err != nil {
		return err
	}
	return t.copyAll(ctx, transfers)
}

// Move renames within a file system. Between two it copies, and then removes the sources.
func (t *Tool) Move(ctx context.Context, args []string) error {
	transfers, err := t.place(ctx, args, true)
	var crossing []transfer
	for _, move := range transfers {
		if err = refuseRoots([]files.Info{move.from}); err == nil && !files.SameSystem(move.from.Path, move.to) {
			crossing = append(crossing, move)
		} else if err == nil {
			err = t.rename(ctx, move)
		}
		if err != nil {
			return err
		}
	}
	if err != nil || len(crossing) == 0 {
		return err
	}
	if err := t.refuseReplacing(ctx, crossing); err != nil {
		return err
	}
	err = t.copyAll(ctx, crossing)
	for i := 0; err == nil && i < len(crossing); i++ {
		err = t.Files.Remove(ctx, crossing[i].from.Path)
	}
	return err
}

func (t *Tool) rename(ctx context.Context, move transfer) error {
	if err := t.Files.MakeFolder(ctx, files.Parent(move.to)); err != nil {
		return err
	}
	return t.Files.Rename(ctx, move.from.Path, move.to)
}

// refuseReplacing keeps a move from removing its own copy: a path through a broker may be
// another name for the source.
func (t *Tool) refuseReplacing(ctx context.Context, moves []transfer) error {
	for _, move := range moves {
		if _, err := t.Files.Stat(ctx, move.to); err == nil {
			return sqlerr.New(sqlerr.DuplicateFile, "%q exists, and a move between file systems replaces nothing", move.to).WithHint("Use cp, and then rm.")
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// expand adds to transfers those of all that is below their folders, and sums the bytes.
func (t *Tool) expand(ctx context.Context, transfers []transfer) (all []transfer, bytes int64, err error) {
	for _, top := range transfers {
		all, bytes = append(all, top), bytes+top.from.Size
		if !top.from.IsFolder {
			continue
		}
		err := t.walk(ctx, top.from.Path, true, func(info files.Info) error {
			if info.IsFolder && info.IsLink {
				return sqlerr.Unsupported("copying the linked folder %q", info.Path)
			}
			below := strings.TrimPrefix(info.Path[len(top.from.Path):], "/")
			all, bytes = append(all, transfer{info, files.Join(top.to, below)}), bytes+info.Size
			return nil
		})
		if err != nil {
			return nil, 0, err
		}
	}
	return all, bytes, nil
}

func (t *Tool) copyAll(ctx context.Context, transfers []transfer) error {
	transfers, bytes, err := t.expand(ctx, transfers)
	if err != nil {
		return err
	}
	progress := io.Discard
	if t.Progress != nil && bytes > 0 {
		progress = progressbar.NewOptions64(bytes, progressbar.OptionSetWriter(t.Progress), progressbar.OptionShowBytes(true),
			progressbar.OptionUseIECUnits(true), progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond))
		defer fmt.Fprintln(t.Progress)
	}
	copying, ctx := errgroup.WithContext(ctx)
	copying.SetLimit(filesAtOnce)
	for _, one := range transfers {
		copying.Go(func() error { return t.copyOne(ctx, one, progress) })
	}
	return copying.Wait()
}

func (t *Tool) copyOne(ctx context.Context, one transfer, progress io.Writer) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if one.from.IsFolder {
		return t.Files.MakeFolder(ctx, one.to)
	}
	file, err := t.Files.Create(ctx, one.to)
	if err != nil {
		return err
	}
	defer file.Abort()
	if err := t.stream(ctx, io.MultiWriter(file, progress), one.from); err != nil {
		return err
	}
	return file.Close()
}

// stream writes one version of a file to w, reading some blocks ahead.
func (t *Tool) stream(ctx context.Context, w io.Writer, info files.Info) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	file, err := t.Files.Reopen(ctx, info)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read

	type block struct {
		bytes []byte
		err   error
	}
	var coming []chan block
	for offset := int64(0); offset < info.Size || len(coming) > 0; coming = coming[1:] {
		for ; offset < info.Size && len(coming) < blocksAhead; offset += blockBytes {
			arrival := make(chan block, 1)
			coming = append(coming, arrival)
			go func(offset int64) {
				bytes := make([]byte, min(blockBytes, info.Size-offset))
				_, err := file.ReadAt(bytes, offset)
				arrival <- block{bytes, err}
			}(offset)
		}
		next := <-coming[0]
		if next.err == nil {
			_, next.err = w.Write(next.bytes)
		}
		if next.err != nil {
			return next.err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}
