// Package shell drives an engine's command line: statements go to standard
// input, rows come back as CSV, and a "Time:" line on standard error ends each.
package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/querndb/quern/bench/internal/answer"
)

// exitGrace is how long a process has to end by itself before it is killed.
const exitGrace = 3 * time.Second

// ErrTimeout is the error of a statement that outlasts its Command's Timeout.
var ErrTimeout = errors.New("timed out")

// A Command says how to start an engine.
type Command struct {
	Path    string
	Args    []string
	Env     []string      // added to this process's environment
	Setup   []string      // statements to run first, after every start
	Timeout time.Duration // for one statement; zero for none
}

// Quern returns the command that runs "quern sql" with more flags.
func Quern(binary string, flags ...string) Command {
	args := []string{"sql", "--format", "csv", "--null", answer.NullText, "--timer"}
	return Command{Path: binary, Args: append(args, flags...)}
}

// A Result is what one statement printed, without the header.
type Result struct {
	Rows   []answer.Row
	Millis float64 // as the engine timed it
}

// A Session keeps one process for many statements. An error ends the process,
// and the next statement starts another. It is not for concurrent use.
type Session struct {
	command Command
	process *process
}

// Open returns a session whose process starts with its first statement.
func (c Command) Open() *Session { return &Session{command: c} }

// Query runs one statement, given without its semicolon. The first line of an
// error is its gist; the rest is whatever else the engine printed.
func (s *Session) Query(ctx context.Context, sql string) (Result, error) {
	if s.process == nil {
		var err error
		if s.process, err = start(s.command); err != nil {
			return Result{}, err
		}
		for _, setup := range s.command.Setup {
			if _, err := s.Query(ctx, setup); err != nil {
				return Result{}, fmt.Errorf("%s: %w", setup, err)
			}
		}
	}
	if limit := s.command.Timeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w after %v", ErrTimeout, limit))
		defer cancel()
	}
	result, err := s.process.query(ctx, sql)
	if err != nil {
		s.process.stop(0)
		s.process = nil
	}
	return result, err
}

// Check runs a statement and compares its rows with want.
func (s *Session) Check(ctx context.Context, sql string, want *answer.Answer) (Result, error) {
	result, err := s.Query(ctx, sql)
	if err != nil {
		return result, err
	}
	return result, want.Check(result.Rows)
}

// PeakMemory returns the peak resident bytes of the running process and its
// descendants, summed, or 0 where the system does not tell.
func (s *Session) PeakMemory() (bytes int64) {
	if s.process != nil {
		for _, p := range family(s.process.cmd.Process.Pid) {
			bytes += p.peak
		}
	}
	return bytes
}

// CPU returns the processor time that the running process and its descendants have
// used, or 0 where the system does not tell.
func (s *Session) CPU() (used time.Duration) {
	if s.process != nil {
		for _, p := range family(s.process.cmd.Process.Pid) {
			used += p.cpu()
		}
	}
	return used
}

// Close ends the process.
func (s *Session) Close() {
	if s.process != nil {
		s.process.stop(exitGrace)
		s.process = nil
	}
}

type process struct {
	cmd   *exec.Cmd
	stdin io.WriteCloser
	// stdout is a file: a result is whole by the time its "Time:" line arrives,
	// which two pipes cannot promise, and no reader competes for the cores.
	stdout *os.File
	stderr chan string // closed at the end of the stream
}

func start(c Command) (p *process, err error) {
	p = &process{cmd: exec.Command(c.Path, c.Args...), stderr: make(chan string, 64)} //nolint:gosec,noctx // the user's own command; stop ends it
	if p.stdout, err = os.CreateTemp("", "qbench-rows-"); err != nil {
		return nil, err
	}
	p.cmd.Stdout, p.cmd.Env = p.stdout, append(os.Environ(), c.Env...)
	var stderr io.Reader
	if p.stdin, err = p.cmd.StdinPipe(); err == nil {
		stderr, err = p.cmd.StderrPipe()
	}
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, p.stdout.Close(), os.Remove(p.stdout.Name()))
	}
	go func() {
		defer close(p.stderr)
		lines := bufio.NewScanner(stderr)
		lines.Buffer(nil, 16<<20)
		for lines.Scan() {
			p.stderr <- lines.Text()
		}
	}()
	return p, nil
}

func (p *process) query(ctx context.Context, sql string) (Result, error) {
	// A write fails only if the process is gone, and its standard error says why.
	go func() { _, _ = io.WriteString(p.stdin, sql+"\n;\n") }()
	var printed []string
	for {
		select {
		case <-ctx.Done():
			return Result{}, fmt.Errorf("%w\n%s", context.Cause(ctx), strings.Join(printed, "\n"))
		case line, open := <-p.stderr:
			if !open {
				return Result{}, errors.New(strings.Join(append(printed, "the process ended"), "\n"))
			}
			var millis float64
			if _, err := fmt.Sscanf(line, "Time: %f ms", &millis); err == nil {
				rows, err := p.takeRows()
				return Result{Rows: rows, Millis: millis}, err
			}
			if line != "" {
				printed = append(printed, line)
			}
		}
	}
}

// takeRows reads the output file and empties it. The idle process shares the
// file's offset, so its next result starts at the beginning too.
func (p *process) takeRows() ([]answer.Row, error) {
	text, err := os.ReadFile(p.stdout.Name())
	if err != nil {
		return nil, err
	}
	if _, err := p.stdout.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	if err := p.stdout.Truncate(0); err != nil {
		return nil, err
	}
	rows, err := answer.ParseCSV(string(text))
	if len(rows) > 0 {
		rows = rows[1:]
	}
	return rows, err
}

// stop closes standard input, and after grace kills the process and its descendants.
func (p *process) stop(grace time.Duration) {
	_ = p.stdin.Close()
	go func() {
		for range p.stderr { // lets the reader end
		}
	}()
	exited := make(chan struct{})
	go func() {
		_ = p.cmd.Wait()
		close(exited)
	}()
	select {
	case <-exited:
	case <-time.After(grace):
		Kill(p.cmd.Process)
		<-exited
	}
	_ = p.stdout.Close()
	_ = os.Remove(p.stdout.Name())
}
