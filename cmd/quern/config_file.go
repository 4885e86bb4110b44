package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
)

// maxConfigBytes bounds a configuration file.
const maxConfigBytes = 1 << 20

// readConfigFile returns the settings of a YAML file for one command: those at its top
// level, overridden by those in the command's section. A path of "" has none.
func readConfigFile(path string, root *cobra.Command, section string) (map[string]setting, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	defer file.Close() //nolint:errcheck // it is only read
	return parseConfig(file, path, root, section)
}

func parseConfig(file io.Reader, path string, root *cobra.Command, section string) (map[string]setting, error) {
	limited := &io.LimitedReader{R: file, N: maxConfigBytes + 1}
	decoder := yaml.NewDecoder(limited)
	var document yaml.Node
	err := decoder.Decode(&document)
	if err == nil && !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
		err = errors.New("there is more after the first document")
	}
	switch {
	case limited.N == 0:
		return nil, fmt.Errorf("%s is larger than %d bytes", path, maxConfigBytes)
	case errors.Is(err, io.EOF):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	p := configParser{path: path, section: section}
	return p.mapping(document.Content[0], root)
}

type configParser struct{ path, section string }

// mapping checks all of a mapping, and returns what applies to the section. Its keys
// are flags of command or of any below it, and at the top level the names of commands.
func (p configParser) mapping(node *yaml.Node, command *cobra.Command) (map[string]setting, error) {
	if node.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s:%d: expected lines of the form \"flag: value\"", p.path, node.Line)
	}
	settings, overrides, seen := map[string]setting{}, map[string]setting{}, map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		name, value := pair[0].Value, pair[1]
		source := fmt.Sprintf("%s:%d", p.path, pair[0].Line)
		inner := slices.IndexFunc(command.Commands(), func(c *cobra.Command) bool { return c.Name() == name })
		switch {
		case seen[name]:
			return nil, fmt.Errorf("%s: %q is given twice", source, name)
		case value.Kind == yaml.MappingNode && inner >= 0:
			section, err := p.mapping(value, command.Commands()[inner])
			if err != nil {
				return nil, err
			}
			if name == p.section {
				overrides = section
			}
		case !hasSetting(command, name):
			return nil, fmt.Errorf("%s: %q is not a setting of %s", source, name, command.CommandPath())
		default:
			values, ok := scalars(value)
			if !ok {
				return nil, fmt.Errorf("%s: %s takes a value, or a list of values", source, name)
			}
			settings[name] = setting{values: values, source: source, inFile: true}
		}
		seen[name] = true
	}
	maps.Copy(settings, overrides)
	return settings, nil
}

func hasSetting(command *cobra.Command, name string) bool {
	readsFile := command.Flags().Lookup("config") != nil
	return readsFile && configurable(command.Flags().Lookup(name)) ||
		slices.ContainsFunc(command.Commands(), func(c *cobra.Command) bool { return hasSetting(c, name) })
}

func scalars(node *yaml.Node) (values []string, ok bool) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	for _, item := range items {
		if item.Kind != yaml.ScalarNode || item.Tag == "!!null" {
			return nil, false
		}
		values = append(values, item.Value)
	}
	return values, true
}
