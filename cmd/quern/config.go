package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// reloadable are the flags that take effect without a restart.
var reloadable = []string{"log-level", "spill-limit", "max-running", "max-queued", "slow-query", "history-queries", "history-size", "history-age"}

// A configuration gives each flag that is not on the command line its value from the
// environment, or else from the file. A flag is declared once, and has all three forms.
type configuration struct {
	command *cobra.Command
	path    string
	// child is set in a process whose parent has passed on its settings as flags, but
	// for the reloadable ones in the file.
	child bool
	check func() error

	mu       sync.Mutex
	typed    map[string]bool // the flags on the command line
	current  map[string]setting
	onChange []func() error
}

// A setting is the value of a flag, and where it was found.
type setting struct {
	values []string
	source string
	inFile bool
}

func variableOf(flag string) string {
	return "QUERN_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// configurable leaves out the flags that say what to do, rather than how.
func configurable(flag *pflag.Flag) bool {
	return flag != nil && !flag.Hidden && !slices.Contains([]string{"help", "config", "command", "file"}, flag.Name)
}

// load sets the flags, and checks them together.
func (c *configuration) load() (err error) {
	flags := c.command.Flags()
	c.typed = map[string]bool{}
	flags.Visit(func(flag *pflag.Flag) { c.typed[flag.Name] = true })
	if !c.typed["config"] && !c.child {
		c.path = os.Getenv(variableOf("config"))
	}
	if c.current, err = c.read(); err != nil {
		return err
	}
	for name, s := range c.current {
		if err := s.assign(flags, name); err != nil {
			return err
		}
	}
	return c.check()
}

func (s setting) assign(flags *pflag.FlagSet, name string) error {
	if _, isList := flags.Lookup(name).Value.(pflag.SliceValue); !isList && len(s.values) != 1 {
		return fmt.Errorf("%s: %s takes one value", s.source, name)
	}
	for _, value := range s.values {
		if err := flags.Set(name, value); err != nil {
			return fmt.Errorf("%s: %w", s.source, err)
		}
	}
	return nil
}

// read returns what the file and the environment say of the flags that were not typed.
func (c *configuration) read() (map[string]setting, error) {
	section := c.command.Name()
	if c.child {
		section = "cluster"
	}
	inFile, err := readConfigFile(c.path, c.command.Root(), section)
	if err != nil {
		return nil, err
	}
	found := map[string]setting{}
	c.command.Flags().VisitAll(func(flag *pflag.Flag) {
		if !configurable(flag) || c.typed[flag.Name] || c.child && !slices.Contains(reloadable, flag.Name) {
			return
		}
		variable := variableOf(flag.Name)
		if text := os.Getenv(variable); text != "" && !c.child {
			values := []string{text}
			if _, isList := flag.Value.(pflag.SliceValue); isList {
				values = strings.Split(text, ",")
			}
			found[flag.Name] = setting{values: values, source: variable}
		} else if s, ok := inFile[flag.Name]; ok {
			found[flag.Name] = s
		}
	})
	return found, nil
}

// onReload adds something to do after each reload. The flags hold still while it runs.
func (c *configuration) onReload(apply func() error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onChange = append(c.onChange, apply)
}

// reload reads the file again. If any reloadable value is bad, none changes. It returns
// the other flags that differ, which wait for a restart.
func (c *configuration) reload() (waiting []string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fresh, err := c.read()
	if err == nil {
		if err = c.assignReloadable(fresh); err != nil {
			err = errors.Join(err, c.assignReloadable(c.current))
		}
	}
	if err != nil {
		slog.Error("the configuration was not reloaded", "cause", err)
		return nil, err
	}
	c.command.Flags().VisitAll(func(flag *pflag.Flag) {
		if slices.Contains(reloadable, flag.Name) {
			c.current[flag.Name] = fresh[flag.Name]
		} else if !slices.Equal(c.current[flag.Name].values, fresh[flag.Name].values) {
			waiting = append(waiting, flag.Name)
		}
	})
	for _, apply := range c.onChange {
		err = errors.Join(err, apply())
	}
	if err != nil {
		slog.Error("the configuration was reloaded only in part", "cause", err)
	} else {
		slog.Info("reloaded the configuration", "needs_restart", strings.Join(waiting, ","))
	}
	return waiting, err
}

func (c *configuration) assignReloadable(settings map[string]setting) error {
	flags := c.command.Flags()
	for _, name := range reloadable {
		flag := flags.Lookup(name)
		if flag == nil || c.typed[name] {
			continue
		}
		s := settings[name]
		if s.source == "" {
			s.values = []string{flag.DefValue}
		}
		s.source = cmp.Or(s.source, "the default")
		if err := s.assign(flags, name); err != nil {
			return err
		}
	}
	return c.check()
}

// readByChildren reports whether a flag is left for children to read from the file, so
// that they can reload it.
func (c *configuration) readByChildren(name string) bool {
	return c.command.Name() == "cluster" && c.current[name].inFile && slices.Contains(reloadable, name)
}
