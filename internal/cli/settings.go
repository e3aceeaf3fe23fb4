package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"

	"taierd/internal/words"
)

const variablePrefix = "TAIERD_"

// setting is a value as typed, and where.
type setting struct {
	text, origin string
	dir          string // of the file that it stands in
}

func key(flag *kong.Flag) string { return strings.ReplaceAll(flag.Name, "-", "_") }

// configFile returns the file of settings, if the flag or a variable names one.
func configFile(flag string) string { return cmp.Or(flag, os.Getenv(variablePrefix+"CONFIG")) }

// fillSettings gives each setting that no flag gave the value of its variable,
// or else of its key in the configuration file.
func fillSettings(parsed *kong.Context, configFlag string) error {
	known := map[string]*kong.Flag{}
	for _, command := range parsed.Model.Leaves(false) {
		for _, flag := range slices.Concat(command.AllFlags(false)...) {
			if flag.Tag.Has("setting") {
				known[key(flag)] = flag
			}
		}
	}
	file, err := readConfig(configFile(configFlag), known)
	if err != nil {
		return usageError{err}
	}
	var problems []error
	for _, flag := range parsed.Flags() {
		if !flag.Tag.Has("setting") || slices.ContainsFunc(parsed.Path, func(p *kong.Path) bool { return p.Flag == flag }) {
			continue
		}
		variable := variablePrefix + strings.ToUpper(key(flag))
		value := setting{text: strings.TrimSpace(os.Getenv(variable)), origin: variable}
		if value.text == "" {
			value = file[key(flag)]
		}
		if value.text == "" {
			continue
		}
		if err := flag.Parse(kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: value.text}), flag.Target); err != nil {
			problems = append(problems, fmt.Errorf("%s: %s", value.origin, strings.TrimPrefix(err.Error(), "--"+flag.Name+": ")))
		} else if paths, ok := flag.Target.Interface().(interface{ Rebase(dir string) }); ok {
			paths.Rebase(value.dir)
		}
	}
	if problems != nil {
		return usageError{errors.Join(problems...)}
	}
	return nil
}

func readConfig(name string, known map[string]*kong.Flag) (map[string]setting, error) {
	if name == "" {
		return nil, nil
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return nil, nil
	}
	root := document.Content[0]
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s:%d: expected settings, as in slots: 32", name, root.Line)
	}
	settings := map[string]setting{}
	var problems []error
	for pair := range slices.Chunk(root.Content, 2) {
		key, at := strings.ReplaceAll(pair[0].Value, "-", "_"), fmt.Sprintf("%s:%d", name, pair[0].Line)
		value, plain := flatten(pair[1])
		switch _, repeated := settings[key]; {
		case known[key] == nil:
			problems = append(problems, fmt.Errorf("%s: unknown setting %q%s", at, pair[0].Value, words.Suggest(key, maps.Keys(known))))
		case repeated:
			problems = append(problems, fmt.Errorf("%s: duplicate setting %q", at, key))
		case known[key].IsMap() && pair[1].Kind == yaml.MappingNode:
			nested, _ := yaml.Marshal(pair[1]) // it was just read
			value = string(nested)
		case !plain || pair[1].Kind == yaml.SequenceNode && !known[key].IsSlice():
			problems = append(problems, fmt.Errorf("%s: %s takes one plain value, as in `taierd help serve`: %s", at, key, known[key].FormatPlaceHolder()))
		case known[key].Tag.Get("setting") == "path" && value != "" && !filepath.IsAbs(value):
			value = filepath.Join(filepath.Dir(name), value)
		}
		settings[key] = setting{value, at + ": " + key, filepath.Dir(name)}
	}
	return settings, errors.Join(problems...)
}

// flatten writes a value, or a list of them, as a flag would take it.
func flatten(node *yaml.Node) (text string, ok bool) {
	var items []string
	switch {
	case node.Tag == "!!null":
		return "", true
	case node.Kind == yaml.ScalarNode:
		return node.Value, true
	case node.Decode(&items) == nil:
		return strings.Join(items, ","), true
	}
	return "", false
}
