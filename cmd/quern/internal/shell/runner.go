// Package shell runs statements for a person at a terminal, or from a script, and
// prints what they return.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/querndb/quern/cmd/quern/internal/render"
	"github.com/querndb/quern/cmd/quern/internal/script"
	"github.com/querndb/quern/coordinator"
)

// A Session runs statements, in this process or another.
type Session interface {
	Execute(ctx context.Context, sql string, to coordinator.Receiver) (tag string, err error)
	// Progress says how far the running statement has come, from 0 to 1.
	Progress(ctx context.Context) float64
}

// The values of Shell.Format.
const (
	FormatTable = "table"
	FormatCSV   = "csv"
	FormatJSON  = "json"
)

// Formats lists them.
var Formats = []string{FormatTable, FormatCSV, FormatJSON}

// A Shell holds the choices about output, which backslash commands may change.
type Shell struct {
	Session  Session
	Out, Err io.Writer

	Format   string
	Null     string
	Timer    bool
	Expanded bool

	words []string // for completion; nil until it is first asked for
}

// ErrReported is the failure of a statement, which has been printed already.
var ErrReported = errors.New("a statement failed")

var errQuit = errors.New("quit")

// RunScript runs each statement of input as it arrives, until one fails.
func (s *Shell) RunScript(ctx context.Context, input io.Reader) error {
	for statement, err := range script.Read(input) {
		if err == nil {
			err = s.run(ctx, statement)
		}
		if errors.Is(err, errQuit) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// run carries out a statement or a command, and prints its result or its error.
func (s *Shell) run(ctx context.Context, statement script.Statement) error {
	start := time.Now()
	var err error
	if statement.IsCommand() {
		err = s.command(ctx, statement.Text)
	} else {
		err = s.execute(ctx, statement.Text)
	}
	switch {
	case errors.Is(err, errQuit):
		return err
	case err != nil:
		render.Error(s.Err, err, statement.Text, statement.Line)
		return ErrReported
	case s.Timer && !statement.IsCommand():
		fmt.Fprintf(s.Err, "Time: %.3f ms\n", time.Since(start).Seconds()*1000)
	}
	return nil
}

func (s *Shell) execute(ctx context.Context, sql string) error {
	out := &output{shell: s, hideProgress: s.showProgress(ctx)}
	tag, err := s.Session.Execute(ctx, sql, out)
	out.hideProgress()
	switch {
	case out.writer != nil:
		return out.end(err)
	case err == nil && tag != "" && s.Format == FormatTable:
		_, err = fmt.Fprintln(s.Out, tag)
	}
	return err
}
