package taskfile

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

const mergeTag = "!!merge"

// resolve returns what an alias stands for, and any other node as it is.
func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node == nil || resolve(node).Tag == "!!null" }

// items returns a list's entries. A lone value is a list of one.
func items(node *yaml.Node) []*yaml.Node {
	switch {
	case isNull(node):
		return nil
	case resolve(node).Kind == yaml.SequenceNode:
		return resolve(node).Content
	}
	return []*yaml.Node{node}
}

func allMappings(nodes []*yaml.Node) bool {
	return !slices.ContainsFunc(nodes, func(node *yaml.Node) bool { return resolve(node).Kind != yaml.MappingNode })
}

type entry struct{ key, value *yaml.Node }

// entries returns a mapping's own entries, then those that `<<` adds to them.
func entries(node *yaml.Node) []entry {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	own, bases := splitMerges(node)
	if bases == nil {
		return own
	}
	m := merger{keys: map[string]bool{}, mappings: map[*yaml.Node]bool{}}
	m.add(own, bases)
	return m.all
}

// splitMerges returns a mapping's own entries, and the mappings that it names with `<<`.
func splitMerges(node *yaml.Node) (own []entry, bases []*yaml.Node) {
	own = make([]entry, 0, len(node.Content)/2)
	for i := 0; i < len(node.Content); i += 2 {
		key := resolve(node.Content[i])
		value := node.Content[i+1]
		if key.Tag == mergeTag {
			bases = append(bases, items(value)...)
		} else {
			own = append(own, entry{key: key, value: value})
		}
	}
	return own, bases
}

// merger gathers the entries of merged mappings. It reads each mapping once, however they are nested.
type merger struct {
	all      []entry
	keys     map[string]bool
	mappings map[*yaml.Node]bool
}

func (m *merger) add(own []entry, bases []*yaml.Node) {
	for _, e := range own {
		if !m.keys[e.key.Value] {
			m.keys[e.key.Value] = true
			m.all = append(m.all, e)
		}
	}
	for _, base := range bases {
		base = resolve(base)
		if base.Kind == yaml.MappingNode && !m.mappings[base] {
			m.mappings[base] = true
			m.add(splitMerges(base))
		}
	}
}

// describe names what was found, for a message.
func describe(node *yaml.Node) string {
	node = resolve(node)
	switch node.Kind {
	case yaml.MappingNode:
		return "keys and values"
	case yaml.SequenceNode:
		return "a list"
	default:
		return fmt.Sprintf("%.60q", node.Value)
	}
}
