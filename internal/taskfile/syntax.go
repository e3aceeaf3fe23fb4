package taskfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"unicode/utf8"

	"taierd/internal/task"

	"go.yaml.in/yaml/v3"
)

var (
	syntaxLine    = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unquotedCron  = regexp.MustCompile(`(?m)^[^#\n]*\bschedule: +(@|\*[ /])`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

// slips are the usual ways to break a line of a task file.
var slips = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`^ *\x{a0}|:\x{a0}`), "the line holds a no-break space; type a plain one"},
	{regexp.MustCompile("^ *```"), "remove the Markdown fence"},
	{regexp.MustCompile(`\{.*: +[^'"]*\$[\[{]`), "within { }, a value that holds $[ or ${ needs quotes"},
	{regexp.MustCompile(`\bshell: +[\[{"'%&*@` + "`]"), "a command that starts with a bracket, a quote or a sign needs quotes around all of it, or shell: | and a line of its own"},
	{regexp.MustCompile(`\bshell: +[^{]*: `), `a command that holds ": " needs quotes around all of it, or shell: | and a line of its own`},
}

func syntaxProblem(name string, text []byte, values int, err error) task.Problem {
	if at := unquotedCron.FindIndex(text); at != nil {
		return task.Problem{File: name, Line: lineAt(text, at[0]), Message: `a schedule that starts with * or @ needs quotes, as in "*/5 * * * *"`}
	}
	p := task.Problem{File: name, Line: 1, Message: "not valid YAML: " + syntaxLine.ReplaceAllString(err.Error(), "")}
	if anchor := unknownAnchor.FindStringSubmatch(err.Error()); anchor != nil {
		p.Line = lineAt(text, max(bytes.Index(text, []byte("*"+anchor[1])), 0))
		return p
	}
	if found := syntaxLine.FindStringSubmatch(err.Error()); found != nil && found[1] != "" {
		p.Line, _ = strconv.Atoi(found[1])
	}
	if len(text) > 8<<20 || values > 1_000_000 { // the search below would take minutes
		return p
	}
	// The parser names the line where the enclosing block began. The line at
	// fault ends the shortest part of the file that fails in the same way.
	lines := slices.Collect(bytes.Lines(text))
	first := max(min(p.Line, len(lines))-1, 0)
	at := first + sort.Search(len(lines)-1-first, func(i int) bool {
		again := firstSyntaxError(bytes.Join(lines[:first+i+1], nil))
		return again != nil && again.Error() == err.Error()
	})
	p.Line = at + 1
	for _, slip := range slips {
		if slip.line.Match(lines[at]) {
			p.Message += "; " + slip.hint
			break
		}
	}
	return p
}

func firstSyntaxError(text []byte) error {
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		if err := documents.Decode(new(yaml.Node)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// bangFinder finds the values that start with a lone !. The parser takes that for a tag and leaves no
// trace of it, so `! test -e x` would run as its opposite. It reads the text once, as the nodes come in order.
type bangFinder struct {
	later        []byte // the lines after this one
	rest         []byte // this line from column on, or nothing if the line has no lone !
	line, column int
}

func newBangFinder(text []byte) *bangFinder { return &bangFinder{later: text} }

// restore gives their tags back to the values below node.
func (b *bangFinder) restore(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.Style&yaml.TaggedStyle == 0 && b.isAt(node.Line, node.Column) {
		node.Style, node.Tag = node.Style|yaml.TaggedStyle, "!"
	}
	for _, child := range node.Content {
		b.restore(child)
	}
}

func (b *bangFinder) isAt(line, column int) bool {
	for b.line < line {
		b.rest, b.later, _ = bytes.Cut(b.later, []byte("\n"))
		b.line++
		b.column = 1
		if !bytes.Contains(b.rest, []byte(" ! ")) {
			b.rest = nil
		}
	}
	for b.line == line && b.column < column && len(b.rest) > 0 {
		_, size := utf8.DecodeRune(b.rest)
		b.rest = b.rest[size:]
		b.column++
	}
	return b.line == line && b.column == column && bytes.HasPrefix(b.rest, []byte("!"))
}
