package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/querndb/quern/internal/telemetry"
)

// logFlags say what a server writes on standard error.
type logFlags struct {
	logLevel slog.Level
	logJSON  bool
}

var logFlagNames = []string{"log-level", "log-format"}

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "log at `LEVEL` and above: debug, info, warn or error")
	flags.Var((*logFormat)(&f.logJSON), "log-format", "write each line of the log as text (key=value) or json")
}

type logFormat bool

func (*logFormat) Type() string { return "FORMAT" }

func (json *logFormat) String() string {
	if *json {
		return "json"
	}
	return "text"
}

func (json *logFormat) Set(text string) error {
	if *json = text == "json"; !*json && text != "text" {
		return errors.New("it must be text or json")
	}
	return nil
}

// startLog returns the log of the process, and makes it slog's default. Its level
// follows each reload.
func (f *logFlags) startLog(role string, config *configuration) *slog.Logger {
	level := new(slog.LevelVar)
	level.Set(f.logLevel)
	config.onReload(func() error {
		level.Set(f.logLevel)
		return nil
	})
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if f.logJSON {
		handler = slog.NewJSONHandler(os.Stderr, options)
	}
	log := slog.New(telemetry.WithTraceIDs(handler)).With("role", role, "pid", os.Getpid())
	slog.SetDefault(log)
	return log
}

// reloadOnHangup reloads the configuration at each SIGHUP, until ctx ends.
func (c *configuration) reloadOnHangup(ctx context.Context) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for {
			select {
			case <-hangups:
				_, _ = c.reload() // it logs the outcome
			case <-ctx.Done():
				return
			}
		}
	}()
}
