package taskfile

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// writtenText finds in a file's text what the parser leaves no trace of. It reads the text once, as the nodes come
// in order.
type writtenText struct {
	rest         []byte // from line and column on
	line, column int
	folded       foldedValues
}

// foldedValues holds the lines of each value that was written on several, unless it is a | block.
type foldedValues map[*yaml.Node][]writtenLine

// writtenLine is one line of a value.
type writtenLine struct {
	number int
	text   string // without its indent
	width  int    // with it
	joined bool   // YAML has put a space, and no line break, before it
}

func newWrittenText(text []byte) *writtenText {
	return &writtenText{rest: text, line: 1, column: 1, folded: foldedValues{}}
}

// compare looks at each value below node as it was written.
func (w *writtenText) compare(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && w.moveTo(node.Line, node.Column) {
		// The parser takes a lone ! for a tag and drops it, so `! test -e x` would run as its opposite.
		if node.Style&yaml.TaggedStyle == 0 && bytes.HasPrefix(w.rest, []byte("! ")) {
			node.Style |= yaml.TaggedStyle
			node.Tag = "!"
		}
		if lines := w.linesOf(node); len(lines) > 1 {
			w.folded[node] = lines
		}
	}
	for _, child := range node.Content {
		w.compare(child)
	}
}

// moveTo moves on to a position, and reports whether the text has it.
func (w *writtenText) moveTo(line, column int) bool {
	for w.line < line {
		_, w.rest, _ = bytes.Cut(w.rest, []byte("\n"))
		w.line++
		w.column = 1
	}
	for w.line == line && w.column < column && len(w.rest) > 0 && w.rest[0] != '\n' {
		_, size := utf8.DecodeRune(w.rest)
		w.rest = w.rest[size:]
		w.column++
	}
	return w.line == line && w.column == column
}

// valueOpening is what may stand before a value's first character: an anchor, and a quote or the header of a > block.
var valueOpening = regexp.MustCompile(`^(?:&\S+\s+)?(?:["']|>.*\n)?`)

// linesOf follows a value through the text that starts here. It stops early at a line with an escape.
func (w *writtenText) linesOf(node *yaml.Node) (lines []writtenLine) {
	const longestOpening = 200
	reach := w.rest[:min(len(w.rest), len(node.Value)+longestOpening)]
	isOnOneLine := !bytes.Contains(reach, []byte("\n")) || bytes.HasPrefix(reach, []byte(node.Value))
	if node.Style&yaml.LiteralStyle != 0 || isOnOneLine {
		return nil
	}
	opening := valueOpening.Find(reach)
	number := w.line + bytes.Count(opening, []byte("\n")) - 1
	before := w.column - 1 + len(opening)
	if bytes.HasSuffix(opening, []byte("\n")) {
		before = 0
	}
	value := node.Value
	for whole := range bytes.Lines(w.rest[len(opening):]) {
		number++
		line := writtenLine{number: number, text: string(bytes.Trim(whole, " \t\n")), width: before + len(whole) - 1}
		before = 0
		if line.text == "" {
			continue
		}
		next := strings.TrimLeft(value, " \t\n")
		if next == "" {
			break
		}
		line.joined = !strings.Contains(value[:len(value)-len(next)], "\n")
		var goesOn bool
		value, goesOn = strings.CutPrefix(next, line.text)
		if !goesOn { // a quote or a comment follows the value's end
			line.text, _, _ = strings.Cut(next, "\n")
			return append(lines, line)
		}
		lines = append(lines, line)
	}
	return lines
}
