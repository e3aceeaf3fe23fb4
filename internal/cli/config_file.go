package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"

	"taierd/internal/taskfile"
	"taierd/internal/words"
)

// readConfigFile returns the settings of a configuration file by key, or all of its problems. An empty name is no file.
func readConfigFile(name string, known map[string]*kong.Flag) (map[string]setting, error) {
	if name == "" {
		return nil, nil
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	keysAndValues, err := taskfile.ParseSettings(name, content)
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(name)
	settings := map[string]setting{}
	var problems []error
	for pair := range slices.Chunk(keysAndValues, 2) {
		keyNode, valueNode := pair[0], pair[1]
		key := settingKey(keyNode.Value)
		position := fmt.Sprintf("%s:%d", name, keyNode.Line)

		flag := known[key]
		if flag == nil {
			suggestion := words.Suggest(key, maps.Keys(known))
			problems = append(problems, fmt.Errorf("%s: unknown setting %q%s", position, keyNode.Value, suggestion))
			continue
		}
		if _, repeated := settings[key]; repeated {
			problems = append(problems, fmt.Errorf("%s: duplicate setting %q", position, key))
			continue
		}
		text, ok := flagText(flag, valueNode)
		if !ok {
			problems = append(problems, fmt.Errorf(
				"%s: %s takes one plain value, as in `taierd help serve`: %s", position, key, flag.FormatPlaceHolder()))
		}
		settings[key] = setting{text: text, origin: position + ": " + key, dir: dir}
	}
	return settings, errors.Join(problems...)
}

// flagText writes a YAML value as it would follow a flag. It reports false for a shape that the flag does not take.
func flagText(flag *kong.Flag, value *yaml.Node) (text string, ok bool) {
	switch {
	case value.Kind == yaml.MappingNode && flag.PlaceHolder == "YAML":
		nested, err := yaml.Marshal(value)
		return string(nested), err == nil
	case value.Kind == yaml.SequenceNode && !flag.IsSlice():
		return "", false
	case value.Tag == "!!null":
		return "", true
	case value.Kind == yaml.ScalarNode:
		return value.Value, true
	}
	var items []string
	if err := value.Decode(&items); err != nil {
		return "", false
	}
	return strings.Join(items, ","), true
}
