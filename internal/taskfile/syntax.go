package taskfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"

	"taierd/internal/task"
	"taierd/internal/words"

	"go.yaml.in/yaml/v3"
)

var (
	syntaxLine    = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unquotedCron  = regexp.MustCompile(`(?m)^[^#\n]*\bschedule: +(@|\*[ /])`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	fence         = regexp.MustCompile("^ *(```|~~~)")
)

const (
	fenceHint   = "remove the Markdown fence"
	patternHint = "a pattern that starts with * needs quotes"
)

// slips are the usual ways to break a line of a task file. The first that matches gives the hint.
var slips = []struct {
	line *regexp.Regexp
	hint string
}{
	{
		line: regexp.MustCompile(`^ *\t`),
		hint: "indent with spaces, not tabs",
	},
	{
		line: fence,
		hint: fenceHint,
	},
	{
		line: regexp.MustCompile(`(?::|^ *-) +\{\{|^ *\{[{%]`),
		hint: task.NoTemplates,
	},
	{
		line: regexp.MustCompile(`^[ -]*\w+:[^\s/]`),
		hint: "put a space after the key's colon",
	},
	{
		line: regexp.MustCompile(`: +"[A-Za-z]:\\`),
		hint: "a value with backslashes needs single quotes",
	},
	{
		line: regexp.MustCompile(`\{.*: +[^'"]*\$[\[{]`),
		hint: "within { }, a value that holds $[ or ${ needs quotes",
	},
	{
		line: regexp.MustCompile(`^[ -]*(?:depends|tags|files|alerts|secrets|results|after|shuffle|command|args): +\[.*\$\{`),
		hint: `within [ ], a value that holds ${ needs quotes, as in ["load_${table}"]`,
	},
	{
		line: regexp.MustCompile(`\bshell: +[\[{"'%&*@` + "`]"),
		hint: "a command that starts with a bracket, a quote or a sign needs quotes around all of it, " +
			"or shell: | and a line of its own",
	},
	{
		line: regexp.MustCompile(`\bshell: +[^{]*: `),
		hint: `a command that holds ": " needs quotes around all of it, or shell: | and a line of its own`,
	},
	{
		line: regexp.MustCompile(`(?:[:,\[]|^ *-) *\*`),
		hint: patternHint,
	},
}

// Past either of these, the search for the line at fault would take minutes.
const (
	maxSearchedBytes  = 8 << 20
	maxSearchedValues = 1_000_000
)

// syntaxProblem turns the parser's error into a problem with the line at fault and, if one fits, a hint.
func syntaxProblem(name string, text []byte, values int, err error) task.Problem {
	if at := unquotedCron.FindIndex(text); at != nil {
		const message = `a schedule that starts with * or @ needs quotes, as in "*/5 * * * *"`
		return task.Problem{File: name, Line: lineAt(text, at[0]), Message: message}
	}
	cause := syntaxLine.ReplaceAllString(err.Error(), "")
	p := task.Problem{File: name, Line: 1, Message: "not valid YAML: " + cause}
	if anchor := unknownAnchor.FindStringSubmatch(err.Error()); anchor != nil {
		alias := bytes.Index(text, []byte("*"+anchor[1]))
		p.Line = lineAt(text, max(alias, 0))
		p.Message += "; " + patternHint
		return p
	}
	if found := syntaxLine.FindStringSubmatch(err.Error()); found != nil && found[1] != "" {
		p.Line, _ = strconv.Atoi(found[1])
	}
	if len(text) > maxSearchedBytes || values > maxSearchedValues {
		return p
	}
	lines := slices.Collect(bytes.Lines(text))
	p.Line = lineAtFault(lines, p.Line, err)
	return withHint(p, lines)
}

// withHint adds what a slip on the problem's line, or on the one before it, would explain.
func withHint(p task.Problem, lines [][]byte) task.Problem {
	// The parser takes a line with a broken key for the start of a long value, and stumbles only on the next.
	before := lineBefore(lines, p.Line)
	for _, number := range []int{before, p.Line} {
		if char, found := lookalikeInKey(string(lines[number-1])); found {
			p.Line = number
			p.Message = "the line holds " + char.Describe()
			return p
		}
	}
	if char, found := words.LookalikeInCode(withoutComment(string(lines[p.Line-1]))); found {
		p.Message += "; the line holds " + char.Describe()
		return p
	}
	for _, slip := range slips {
		if slip.line.Match(lines[p.Line-1]) {
			p.Message += "; " + slip.hint
			return p
		}
	}
	if fence.Match(lines[before-1]) {
		p.Line = before
		p.Message += "; " + fenceHint
	}
	return p
}

// lineBefore returns the last line before one that is no comment and not blank, or that line itself if there is none.
func lineBefore(lines [][]byte, number int) int {
	for before := number - 1; before > 0; before-- {
		if text := bytes.Trim(lines[before-1], " \t\n"); len(text) > 0 && text[0] != '#' {
			return before
		}
	}
	return number
}

// lineAtFault takes the line that the parser names, which is where the enclosing block began.
// The line at fault ends the shortest part of the file that fails in the same way.
func lineAtFault(lines [][]byte, named int, err error) int {
	first := max(min(named, len(lines)), 1)
	return first + sort.Search(len(lines)-first, func(further int) bool {
		part := bytes.Join(lines[:first+further], nil)
		again := firstSyntaxError(part)
		return again != nil && again.Error() == err.Error()
	})
}

func firstSyntaxError(text []byte) error {
	documents := yaml.NewDecoder(bytes.NewReader(text))
	for {
		err := documents.Decode(new(yaml.Node))
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
