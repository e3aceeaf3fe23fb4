package taskfile

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"taierd/internal/task"

	"go.yaml.in/yaml/v3"
)

// JSON returns a task file that reads back as the same Set, without the tasks' sources. Their files are read afresh.
func JSON(s task.Set) ([]byte, error) {
	specs := make([]*task.Spec, len(s.Tasks))
	for i := range s.Tasks {
		specs[i] = new(s.Tasks[i].AsWritten())
		specs[i].FilesHash = ""
	}
	file := struct {
		task.Set
		Tasks []*task.Spec `json:"tasks"`
	}{Set: s, Tasks: specs}
	text, err := json.Marshal(file)
	if err != nil {
		return nil, err
	}
	return escapeUnprintable(text), nil
}

// WriteYAML writes the file that JSON returns, as YAML.
func WriteYAML(w io.Writer, s task.Set) error {
	text, err := JSON(s)
	if err != nil {
		return err
	}
	document, err := fromJSON(text)
	if err != nil {
		return err
	}
	return writeDocument(w, document)
}

// fromJSON goes through JSON, whose names and order of fields are the file's.
func fromJSON(jsonText []byte) (*yaml.Node, error) {
	var document yaml.Node
	err := yaml.Unmarshal(jsonText, &document)
	restyle(&document)
	return &document, err
}

func writeDocument(w io.Writer, document *yaml.Node) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return encoder.Encode(document)
}

// escapeUnprintable spells out what JSON may hold bare, and YAML may not.
func escapeUnprintable(text []byte) []byte {
	escaped := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r >= 0x7f && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

// needsQuotes reports whether text would change in a block, or when a file's lines are trimmed.
func needsQuotes(text string) bool {
	startsBlank := strings.TrimLeft(text, " \t\n\f") != text
	endsInEmptyLine := strings.HasSuffix(text, "\n\n")
	lineEndsBlank := strings.Contains(text+"\n", " \n") || strings.Contains(text+"\n", "\t\n")
	hasOtherBreaks := strings.ContainsAny(text, "\r\u0085\u2028\u2029\ufeff")
	return text == "<<" || startsBlank || endsInEmptyLine || lineEndsBlank || hasOtherBreaks
}

// restyle drops the quotes and brackets of JSON wherever YAML can do without them.
func restyle(node *yaml.Node) {
	if !needsQuotes(node.Value) {
		node.Style = 0
	}
	for _, child := range node.Content {
		restyle(child)
	}
}
