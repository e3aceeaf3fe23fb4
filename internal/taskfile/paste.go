package taskfile

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var placeholder = regexp.MustCompile(`\$\{[^${}]+\}`)

// pastable is a text, cut at the places where the values of a for_each go.
type pastable struct {
	between []string // one more than names
	names   []int    // each is an index into a binding
}

func cutAtNames(text string, names []string) (p pastable) {
	start := 0
	if strings.Contains(text, "${") {
		for _, at := range placeholder.FindAllStringIndex(text, -1) {
			if nth := slices.Index(names, text[at[0]+len("${"):at[1]-len("}")]); nth >= 0 {
				p.between = append(p.between, text[start:at[0]])
				p.names = append(p.names, nth)
				start = at[1]
			}
		}
	}
	p.between = append(p.between, text[start:])
	return p
}

// pastedBytes returns how much of with's text would come from a binding.
func (p pastable) pastedBytes(b binding) (bytes int) {
	for _, nth := range p.names {
		bytes += len(b.values[nth])
	}
	return bytes
}

// with pastes once, so a value that holds ${NAME} keeps it.
func (p pastable) with(b binding) string {
	if p.names == nil {
		return p.between[0]
	}
	var text strings.Builder
	for i, nth := range p.names {
		text.WriteString(p.between[i])
		text.WriteString(b.values[nth])
	}
	text.WriteString(p.between[len(p.names)])
	return text.String()
}

// template is a task's nodes, or those of its defaults. It pastes into the nodes themselves, which spares a copy
// of them for each task. An alias may share them with other tasks, so restore must follow.
type template struct {
	texts []templateText
	bytes int // of all of it as it was written, with its aliases expanded
}

type templateText struct {
	pastable
	node    *yaml.Node
	written string
}

// newTemplate takes nil for an item that is not there.
func newTemplate(item *yaml.Node, names []string) (t template) {
	if item == nil {
		return t
	}
	for _, e := range entries(resolve(item)) {
		if e.key.Value != forEachKey {
			t.bytes += len(e.key.Value)
			t.add(e.value, names)
		}
	}
	return t
}

func (t *template) add(node *yaml.Node, names []string) {
	node = resolve(node)
	t.bytes += len(node.Value) + 1
	if text := cutAtNames(node.Value, names); text.names != nil {
		t.texts = append(t.texts, templateText{pastable: text, node: node, written: node.Value})
	}
	for _, child := range node.Content {
		t.add(child, names)
	}
}

// size returns how large it would be with a binding pasted in.
func (t template) size(b binding) int {
	bytes := t.bytes
	for _, text := range t.texts {
		bytes += text.pastedBytes(b)
	}
	return bytes
}

func (t template) paste(b binding) {
	for _, text := range t.texts {
		text.node.Value = text.with(b)
	}
}

func (t template) restore() {
	for _, text := range t.texts {
		text.node.Value = text.written
	}
}
