package wasm

import "strings"

// PluginPrefix starts the name under which a Library has a pipe's plugin. The rest has no
// dot, as every function's name has.
const PluginPrefix = "plugin:"

// PluginOf returns the plugin that a name in a Library stands for, if it is one.
func PluginOf(name string) (plugin string, ok bool) {
	plugin, ok = strings.CutPrefix(name, PluginPrefix)
	return plugin, ok && !strings.Contains(plugin, ".")
}
