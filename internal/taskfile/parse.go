package taskfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"taierd/internal/task"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	errTooBig        = errors.New("it is larger than 64 MiB, which is the limit")
	errTooManyValues = errors.New("it has more than 10,000,000 keys and values, which is the limit; split the file")
	errFilesTooBig   = errors.New("with their aliases expanded, it and the files before it " +
		"are larger than 256 MiB, which is the limit")
)

// parse adds the documents of one file to the Set.
func (f *Files) parse(name string, content []byte) {
	if len(content) > MaxFileBytes {
		f.refuse(name, errTooBig)
		return
	}
	text, unreadable := readText(name, content)
	if unreadable != nil {
		f.problems.Add(*unreadable)
		return
	}
	f.oddLines[name] = findOddLines(text)
	values := countValues(text)
	if values > maxFileValues {
		f.refuse(name, errTooManyValues)
		return
	}
	if values > manyValues {
		restore := limitHeap(values)
		defer restore()
	}
	listsBefore, itemsBefore, problemsBefore := f.prunedLists, len(f.origins), len(f.problems)
	err := f.readDocuments(name, text)
	for i := problemsBefore; i < len(f.problems); i++ {
		f.oddLines[f.problems[i].File].explain(&f.problems[i])
	}
	if err != nil {
		f.problems.Add(syntaxProblem(name, text, values, err))
	}
	if f.prunedLists == listsBefore && len(f.origins) == itemsBefore {
		f.blankFiles = append(f.blankFiles, name)
	}
}

// readText returns a file's content as the YAML parser must be given it.
func readText(name string, content []byte) ([]byte, *task.Problem) {
	text, unreadable := decodeText(name, content)
	if unreadable != nil {
		return nil, unreadable
	}
	return asYAML(text), nil
}

func decodeText(name string, content []byte) ([]byte, *task.Problem) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil || !utf8.Valid(text) {
		firstInvalid := max(bytes.IndexRune(text, utf8.RuneError), 0)
		return nil, &task.Problem{File: name, Line: lineAt(text, firstInvalid), Message: "it is not UTF-8 text; save it as UTF-8"}
	}
	return text, nil
}

// readDocuments returns the parser's error. It reports any other problem itself.
func (f *Files) readDocuments(name string, text []byte) error {
	documents := yaml.NewDecoder(bytes.NewReader(text))
	written := newWrittenText(text)
	source := Source(name)
	fileBytes := 0
	for !f.stopped() {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		root := document.Content[0]
		document.Content[0] = nil // the parser holds on to this list, and would keep every node alive
		size := expandedSize(root, map[*yaml.Node]int{}) + 1
		fileBytes += size
		if fileBytes > MaxFileBytes {
			f.refuse(name, fmt.Errorf("with its aliases expanded %w", errTooBig))
			return nil
		}
		f.expandedBytes += size
		if f.expandedBytes > maxExpandedBytes {
			f.giveUp(task.Problem{File: name, Message: errFilesTooBig.Error()})
			return nil
		}
		written.compare(root)
		f.readDocument(name, source, root, written.folded)
	}
	return nil
}

// jsonEscape matches \/ and a surrogate pair. It also matches \\, so that what follows one is not taken for those.
var jsonEscape = regexp.MustCompile(`\\[\\/]|\\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}`)

// asYAML drops trailing spaces, which YAML would keep inside a script, and the
// byte order marks of files that were joined. It spells out the escapes that
// JSON has and the YAML parser lacks.
func asYAML(text []byte) []byte {
	trimmed := make([]byte, 0, len(text)+1)
	for line := range bytes.Lines(text) {
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		line = bytes.TrimRight(line, " \t\r\n")
		if bytes.ContainsRune(line, '\r') { // to YAML it ends a line too
			line = bytes.ReplaceAll(line, []byte("\r"), []byte("\n"))
		}
		trimmed = append(trimmed, line...)
		trimmed = append(trimmed, '\n')
	}
	if !json.Valid(trimmed) {
		return trimmed
	}
	compact := make([]byte, 0, len(trimmed)) // the same, without the tabs that may indent JSON but not YAML
	for line := range bytes.Lines(trimmed) {
		compact = append(compact, bytes.TrimLeft(line, "\t")...)
	}
	return jsonEscape.ReplaceAllFunc(compact, unescapeJSON)
}

func unescapeJSON(escape []byte) []byte {
	if string(escape) == `\\` {
		return escape
	}
	quoted := `"` + string(escape) + `"`
	var char string
	if err := json.Unmarshal([]byte(quoted), &char); err != nil {
		return escape
	}
	return []byte(char)
}

// expandedSize measures a node with its aliases written out, without writing them.
func expandedSize(node *yaml.Node, anchors map[*yaml.Node]int) int {
	if node.Kind == yaml.AliasNode {
		if size, measured := anchors[node.Alias]; measured {
			return size
		}
		return MaxFileBytes + 1 // it holds itself
	}
	size := len(node.Value) + 1
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchors), MaxFileBytes+1)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}
