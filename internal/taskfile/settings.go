package taskfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"taierd/internal/task"
	"taierd/internal/words"
)

// ParseSettings returns the keys and values of the settings file, in turn. An empty file has none.
// Its errors quote no value, since any may be a secret.
func ParseSettings(name string, content []byte) ([]*yaml.Node, error) {
	text, unreadable := readText(name, content)
	if unreadable != nil {
		return nil, task.Problems{*unreadable}
	}
	var problems task.Problems
	d := &decoder{file: name, problems: &problems}
	for _, line := range findOddLines(text) {
		if char, found := lookalikeInKey(line.text); found {
			d.reportLine(line.number, "the line holds %s", char.Describe())
		}
	}
	if problems != nil {
		return nil, problems
	}
	documents := yaml.NewDecoder(bytes.NewReader(text))
	written := newWrittenText(text)
	var keysAndValues []*yaml.Node
	for {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return keysAndValues, problems.Err()
		}
		if err != nil {
			return nil, task.Problems{syntaxProblem(name, text, countValues(text), err)}
		}
		root := document.Content[0]
		written.compare(root)
		switch {
		case root.Kind == yaml.MappingNode:
			d.checkSettings(root, "")
			keysAndValues = append(keysAndValues, root.Content...)
		case !isNull(root):
			d.report(root, "expected settings, as in slots: 32")
		}
	}
}

// checkSettings checks the values below a node. path starts its messages, as in "connections: warehouse: ".
func (d *decoder) checkSettings(node *yaml.Node, path string) {
	switch node.Kind {
	case yaml.ScalarNode:
		if slip := cmp.Or(tagSlip(node), edgeSlip(node), settingSlip(node, path)); slip != "" {
			d.report(node, "%s%s", path, slip)
		}
	case yaml.SequenceNode:
		for _, item := range node.Content {
			d.checkSettings(item, path)
		}
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			d.checkSetting(entry{key: pair[0], value: pair[1]}, path)
		}
	}
}

// plainKey matches a key that is surely none of a value's text, which a forgotten space would make it.
var plainKey = regexp.MustCompile(`^[\pL\pN_.-]+$`)

func (d *decoder) checkSetting(e entry, path string) {
	char, hasLookalike := words.FirstLookalike(e.key.Value)
	switch {
	case hasLookalike:
		d.report(e.key, "%sa key holds %s", path, char.Describe())
	case isLeftEmpty(e.value) && plainKey.MatchString(e.key.Value):
		d.report(e.key, "%s%s", path, noValue(e.key.Value, "its default"))
	case isLeftEmpty(e.value):
		d.report(e.key, "%sa key has no value; put a space after its colon, and quotes around a value with a comma", path)
	default:
		d.checkSettings(e.value, fmt.Sprintf("%s%.128s: ", path, e.key.Value))
	}
}

var unexpandedVariable = regexp.MustCompile(`\$\{[A-Z_][A-Z0-9_]*(?::?-[^}]*)?\}|^\$[A-Z_][A-Z0-9_]*(?:/|$)`)

func settingSlip(value *yaml.Node, path string) string {
	isSparkConf := strings.Contains(path, ": conf: ") // Spark and YARN expand variables there themselves
	if !isSparkConf && unexpandedVariable.MatchString(value.Value) {
		return "no variable is expanded in this file; write the value out, or give the setting in its TAIERD_ variable"
	}
	if char, found := words.LookalikeInCode(value.Value); found && value.Style == 0 {
		return lookalikeInValue("holds", char)
	}
	return ""
}
