package shell

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/querndb/quern/cmd/quern/internal/render"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/csv"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/json"
)

// output prints the result of one statement.
type output struct {
	shell        *Shell
	hideProgress func()
	writer       format.Writer
}

func (o *output) Begin(columns []types.Field, zone *time.Location) (err error) {
	s := o.shell
	width := terminalWidth(s.Out)
	if width > 0 {
		o.hideProgress()
	}
	switch env := (expr.Env{Zone: zone}); {
	case s.Format == FormatCSV:
		o.writer, err = csv.NewWriter(s.Out, columns, map[string]string{"header": "true", "null": s.Null}, env)
	case s.Format == FormatJSON:
		o.writer, err = json.NewWriter(s.Out, columns, nil, env)
	case len(columns) == 1 && columns[0].Name == "QUERY PLAN" && columns[0].Type.Kind == types.KindText:
		o.writer = planWriter{bufio.NewWriter(s.Out)}
	default:
		o.writer = render.NewTable(s.Out, columns, render.TableOptions{Null: s.Null, Zone: zone, Width: width, Expanded: s.Expanded})
	}
	return err
}

func (o *output) Write(b *vector.Batch) error { return writeFailure(o.writer.Write(b)) }

// end flushes the result. A table that was cut short gets no count of its rows.
func (o *output) end(failure error) error {
	if failure != nil && o.shell.Format == FormatTable {
		return failure
	}
	return cmp.Or(failure, writeFailure(o.writer.Close()))
}

func writeFailure(err error) error {
	if sqlerr.CodeOf(err) != sqlerr.Internal {
		return err
	}
	return sqlerr.New(sqlerr.IOError, "could not write the result: %w", err)
}

// planWriter prints the lines of EXPLAIN with no frame.
type planWriter struct{ out *bufio.Writer }

func (w planWriter) Write(b *vector.Batch) error {
	for row := range b.Rows {
		fmt.Fprintln(w.out, render.Harmless(b.Columns[0].Peek(row).Str()))
	}
	return nil
}

func (w planWriter) Buffered() int64 { return int64(w.out.Buffered()) }

func (w planWriter) Close() error { return w.out.Flush() }

// terminalWidth is 0 for anything but a terminal.
func terminalWidth(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok {
		return 0
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return cmp.Or(width, 80)
}

const progressDelay, progressInterval = time.Second, 200 * time.Millisecond

// showProgress draws a bar on a terminal once the statement has run for a while.
// hide erases it, and may be called again.
func (s *Shell) showProgress(ctx context.Context) (hide func()) {
	if terminalWidth(s.Err) == 0 || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	const eraseLine = "\r\x1b[K"
	ctx, cancel := context.WithCancel(ctx)
	var drawing sync.WaitGroup
	drawing.Go(func() {
		start, progress := time.Now(), 0.0
		for pause := progressDelay; ; pause = progressInterval {
			select {
			case <-time.After(pause):
				progress = max(progress, s.Session.Progress(ctx))
				fmt.Fprint(s.Err, eraseLine+progressBar(progress, time.Since(start), terminalWidth(s.Err)))
			case <-ctx.Done():
				if pause != progressDelay {
					fmt.Fprint(s.Err, eraseLine)
				}
				return
			}
		}
	})
	return func() {
		cancel()
		drawing.Wait()
	}
}

func progressBar(progress float64, elapsed time.Duration, width int) string {
	progress = min(progress, 0.99)
	figures := fmt.Sprintf(" %2.0f%%  %.1f s", progress*100, elapsed.Seconds())
	cells := min(40, max(0, width-len(figures)-1))
	done := int(progress * float64(cells))
	return strings.Repeat("█", done) + strings.Repeat("░", cells-done) + figures
}
