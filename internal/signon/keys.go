package signon

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"taierd/internal/words"
)

// key says how one key of the setting is read. The keys are read one by one, since the decoder's own errors name none.
type key struct {
	decode func(*yaml.Node) error
	shape  string // what it takes, for a message
}

func decodeInto[T any](target *T) func(*yaml.Node) error {
	return func(value *yaml.Node) error { return value.Decode(target) }
}

func textKey[T any](target *T) key { return key{decode: decodeInto(target), shape: "one value"} }

// listKey also takes a lone entry, as task files do.
func listKey[List ~[]T, T any](target *List) key {
	decode := func(value *yaml.Node) error {
		if value.Kind != yaml.SequenceNode {
			value = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{value}}
		}
		return value.Decode(target)
	}
	return key{decode: decode, shape: "a list"}
}

// readKeys refuses a key that has no value, as from a template's unset variable. A rule without it would give more.
func readKeys(written *yaml.Node, example string, keys map[string]key) error {
	var values map[string]yaml.Node
	if written.Decode(&values) != nil {
		return fmt.Errorf("write it as %s, with no key twice", example)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		k, isKnown := keys[name]
		if !isKnown {
			return fmt.Errorf("unknown key %q%s", name, words.Suggest(name, maps.Keys(keys)))
		}
		if value.Tag == "!!null" || strings.TrimSpace(value.Value) == "" && len(value.Content) == 0 {
			return fmt.Errorf("%s has no value; give it one, or leave the key out", name)
		}
		err := k.decode(&value)
		if _, isShape := errors.AsType[*yaml.TypeError](err); isShape {
			return fmt.Errorf("%s takes %s", name, k.shape)
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
