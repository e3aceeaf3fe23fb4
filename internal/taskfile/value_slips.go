package taskfile

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"taierd/internal/words"
)

// These find the values that YAML reads otherwise than they were meant. Quotes, or null, say each on purpose.

// isLeftEmpty reports whether nothing follows a key, not even null.
func isLeftEmpty(value *yaml.Node) bool { return isNull(value) && resolve(value).Value == "" }

// noValue is the message about such a key. meaning is what null stands for.
func noValue(key, meaning string) string {
	return fmt.Sprintf("%.128s has no value; give it one, leave the key out, or write %.128[1]s: null for %s", key, meaning)
}

// entrySlip is for a value of env, params and the like, where null is text. Its answer follows the entry's name.
func entrySlip(value *yaml.Node) string {
	switch {
	case isLeftEmpty(value):
		return `has no value; write "" for empty text, and put quotes around a value that starts with #`
	case isNull(value) && resolve(value).Value == "~":
		return `is ~, which is not expanded; write a folder's whole path, "" for empty text, or "~" for that very sign`
	}
	return ""
}

// isTemplate reports whether a value is {{ name }} without quotes, which to YAML is a mapping whose key is another.
func isTemplate(node *yaml.Node) bool {
	node = resolve(node)
	return node.Kind == yaml.MappingNode && node.Style&yaml.FlowStyle != 0 &&
		len(node.Content) == 2 && node.Content[0].Kind == yaml.MappingNode
}

var inTypographicQuotes = regexp.MustCompile(`^(?:[“”„＂].*[“”＂]|[‘’＇].*[‘’＇])$`)

// tagSlip finds `shell: ! grep x` and `shell: !foo bar`, whose first word YAML would drop.
func tagSlip(value *yaml.Node) string {
	if value.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(value.Tag, "!!") {
		return "a value that starts with ! needs quotes"
	}
	return ""
}

// edgeSlip finds what looks like a space or a quote around a value, and would be a part of it.
func edgeSlip(value *yaml.Node) string {
	first, _ := utf8.DecodeRuneInString(value.Value)
	last, _ := utf8.DecodeLastRuneInString(value.Value)
	switch {
	case value.Style != 0 || first < utf8.RuneSelf && last < utf8.RuneSelf:
	case words.Lookalike(first).IsBlank() || inTypographicQuotes.MatchString(value.Value):
		return lookalikeInValue("starts with", words.Lookalike(first))
	case words.Lookalike(last).IsBlank():
		return lookalikeInValue("ends with", words.Lookalike(last))
	}
	return ""
}

func lookalikeInValue(where string, char words.Lookalike) string {
	return fmt.Sprintf("the value %s %s or, to mean that very character, put quotes around the value", where, char.Describe())
}
