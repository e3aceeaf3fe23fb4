package taskfile

import (
	"bytes"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// loneTagFinder finds the values that start with a lone !. The parser takes that for a tag and leaves no
// trace of it, so `! test -e x` would run as its opposite. It reads the text once, as the nodes come in order.
type loneTagFinder struct {
	later        []byte // the lines after this one
	rest         []byte // this line from column on, or nothing if the line has no lone !
	line, column int
}

func newLoneTagFinder(text []byte) *loneTagFinder { return &loneTagFinder{later: text} }

// restore gives their tags back to the values below node.
func (f *loneTagFinder) restore(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.Style&yaml.TaggedStyle == 0 && f.isAt(node.Line, node.Column) {
		node.Style |= yaml.TaggedStyle
		node.Tag = "!"
	}
	for _, child := range node.Content {
		f.restore(child)
	}
}

// isAt moves on to a position, and reports whether a lone ! stands there.
func (f *loneTagFinder) isAt(line, column int) bool {
	for f.line < line {
		f.rest, f.later, _ = bytes.Cut(f.later, []byte("\n"))
		f.line++
		f.column = 1
		if !bytes.Contains(f.rest, []byte(" ! ")) {
			f.rest = nil
		}
	}
	for f.line == line && f.column < column && len(f.rest) > 0 {
		_, size := utf8.DecodeRune(f.rest)
		f.rest = f.rest[size:]
		f.column++
	}
	return f.line == line && f.column == column && bytes.HasPrefix(f.rest, []byte("!"))
}
