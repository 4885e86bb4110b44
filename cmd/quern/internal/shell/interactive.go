package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/peterh/liner"

	"github.com/querndb/quern/cmd/quern/internal/script"
	"github.com/querndb/quern/planner/syntax"
)

const prompt, continuation = "quern> ", "   ... "

// Interact prompts for statements at the terminal until the user leaves or ctx
// ends. An error, or Ctrl-C, ends only the statement.
func (s *Shell) Interact(ctx context.Context) (err error) {
	editor := liner.NewLiner()
	defer func() { err = errors.Join(err, editor.Close()) }()
	editor.SetCtrlCAborts(true)
	editor.SetMultiLineMode(true)
	editor.SetTabCompletionStyle(liner.TabPrints)
	editor.SetWordCompleter(s.complete)
	history := openHistory(editor)
	defer history.close()

	// Ctrl-C must not end the process in the moments between a statement and a prompt.
	ignored := make(chan os.Signal, 1)
	signal.Notify(ignored, os.Interrupt)
	defer signal.Stop(ignored)

	fmt.Fprintln(s.Out, `Quern. End a statement with ";". Type \? for help, and \q to leave.`)
	done := make(chan error, 1)
	go func() { done <- s.converse(ctx, editor, history) }() // a prompt cannot be interrupted
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (s *Shell) converse(ctx context.Context, editor *liner.State, history *history) error {
	var input script.Splitter
	var typed string
	for {
		label := prompt
		if input.Pending() {
			label = continuation
		}
		line, err := editor.Prompt(label)
		switch {
		case errors.Is(err, liner.ErrPromptAborted):
			history.add(typed)
			input, typed = script.Splitter{}, ""
			continue
		case errors.Is(err, io.EOF):
			fmt.Fprintln(s.Out)
			return nil
		case err != nil:
			return err
		case strings.TrimSpace(line) == `\q`:
			return nil
		case label == prompt:
			line = spellCommand(line)
		}
		input.Add(line + "\n")
		typed += line + "\n"
		if quit := s.runComplete(ctx, &input); quit {
			return nil
		}
		if !input.Pending() {
			history.add(typed)
			input, typed = script.Splitter{}, ""
		}
	}
}

// spellCommand understands the words that newcomers try first.
func spellCommand(line string) string {
	switch strings.ToLower(strings.Trim(line, " ;")) {
	case "exit", "quit":
		return `\q`
	case "help", "?":
		return `\?`
	}
	return line
}

// runComplete runs the statements that input holds. A failure drops the rest of the line.
func (s *Shell) runComplete(ctx context.Context, input *script.Splitter) (quit bool) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	for statement, ok := input.Next(); ok; statement, ok = input.Next() {
		s.words = nil
		err := s.run(ctx, statement)
		if errors.Is(err, errQuit) {
			return true
		}
		fmt.Fprintln(s.Out)
		if err != nil {
			*input = script.Splitter{}
		}
	}
	return false
}

// history keeps each entry as it is made, so that shells side by side lose nothing.
// Without a usable file it lasts for this run.
type history struct {
	editor *liner.State
	file   *os.File
}

func openHistory(editor *liner.State) *history {
	h := &history{editor: editor}
	path, chosen := os.LookupEnv("QUERN_HISTORY")
	if home, err := os.UserHomeDir(); !chosen && err == nil {
		path = filepath.Join(home, ".quern_history")
	}
	h.file, _ = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	const mostBytes = 4 << 20
	if size, err := h.file.Seek(0, io.SeekEnd); err == nil {
		start := max(0, size-mostBytes)
		text, _ := io.ReadAll(io.NewSectionReader(h.file, start, mostBytes))
		for entry := range strings.Lines(string(text)) {
			if start > 0 {
				start = 0 // this one lacks its beginning
			} else if entry = strings.TrimSuffix(entry, "\n"); isShowable(entry) {
				editor.AppendHistory(entry)
			}
		}
	}
	return h
}

// add keeps an entry that starts with a space out of the file.
func (h *history) add(typed string) {
	entry := syntax.OneLine(syntax.Redact(typed))
	if entry = strings.TrimSpace(entry); entry == "" || !isShowable(entry) {
		return
	}
	h.editor.AppendHistory(entry)
	if typed[0] != ' ' {
		_, _ = h.file.WriteString(entry + "\n")
	}
}

func (h *history) close() { _ = h.file.Close() }
