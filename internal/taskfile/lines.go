package taskfile

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// keyLine is the line of one key or list entry, with those of the entries below it.
// These are kept instead of the parser's nodes, which take many times the memory.
type keyLine struct {
	step  string // the key, or the index in a list
	line  int
	below []keyLine
}

// The longest locations within a task are such as depends.3 and steps.3.http.url.
const (
	deepestList    = 2
	deepestMapping = 4
)

// lineFinder remembers the lines below each anchor, so that its aliases share them.
type lineFinder map[anchorUse][]keyLine

type anchorUse struct {
	node  *yaml.Node
	depth int
}

// keyLines returns the lines of what a queue, a calendar or a task holds.
func (f lineFinder) keyLines(item *yaml.Node) []keyLine { return f.below(item, 1, 0) }

func (f lineFinder) below(node *yaml.Node, depth, parentLine int) (lines []keyLine) {
	if node.Kind == yaml.AliasNode {
		use := anchorUse{node: node.Alias, depth: depth}
		if _, known := f[use]; !known {
			f[use] = f.below(node.Alias, depth, 0)
		}
		return f[use]
	}
	add := func(step string, line int, value *yaml.Node) {
		below := f.below(value, depth+1, line)
		// What stands on its parent's line is found there anyway.
		if line != parentLine || below != nil {
			lines = append(lines, keyLine{step: step, line: line, below: below})
		}
	}
	if node.Kind == yaml.SequenceNode && depth <= deepestList {
		for i, item := range node.Content[:min(len(node.Content), maxEntries)] {
			add(strconv.Itoa(i), item.Line, item)
		}
	}
	if node.Kind == yaml.MappingNode && depth <= deepestMapping && len(node.Content) <= 2*maxEntries {
		for _, e := range entries(node) {
			add(e.key.Value, e.key.Line, e.value)
		}
	}
	return lines
}

// lineOf follows steps as far as they lead. It returns 0 if the first does not.
func lineOf(lines []keyLine, steps []string) (line int) {
	for ; len(steps) > 0; steps = steps[1:] {
		whole := strings.Join(steps, ".") // a parameter's name may hold dots
		var next *keyLine
		for i := range lines {
			switch lines[i].step {
			case steps[0]:
				next = &lines[i]
			case whole:
				return lines[i].line
			}
		}
		if next == nil {
			break
		}
		line = next.line
		lines = next.below
	}
	return line
}
