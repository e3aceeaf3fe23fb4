package shellcode

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Quoting is how the shell reads a place in a script.
type Quoting int

// The ways to read one.
const (
	Bare         Quoting = iota
	DoubleQuoted         // or in a here-document that is expanded
	SingleQuoted
	Verbatim // in a here-document that is not expanded, or in $'...'
)

// QuotingOf returns that of each byte of a script.
func QuotingOf(script string) (_ []Quoting, parsed bool) {
	quoting := make([]Quoting, len(script))
	// A node is visited before those within it, which then overrule it.
	mark := func(node syntax.Node, as Quoting) {
		for at := node.Pos().Offset(); at < min(node.End().Offset(), uint(len(script))); at++ {
			quoting[at] = as
		}
	}
	parsed = Walk(script, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			mark(node, Bare)
		case *syntax.DblQuoted:
			mark(node, DoubleQuoted)
		case *syntax.SglQuoted:
			mark(node, SingleQuoted)
			if node.Dollar {
				mark(node, Verbatim)
			}
		case *syntax.Redirect:
			if delimiter := node.Word.Lit(); node.Hdoc != nil && (delimiter == "" || strings.Contains(delimiter, `\`)) {
				mark(node.Hdoc, Verbatim)
			} else if node.Hdoc != nil {
				mark(node.Hdoc, DoubleQuoted)
			}
		}
		return true
	})
	return quoting, parsed
}

const wordPart = `'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\]+`

var (
	wordParts     = regexp.MustCompile(`(?s)` + wordPart)
	wholeWord     = regexp.MustCompile(`(?s)(?:` + wordPart + `)+`)
	quotedEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
)

// Split cuts a command into its words, as Python's shlex does: it heeds quotes and backslashes, and expands nothing.
func Split(command string) (words []string, isWhole bool) {
	for _, word := range wholeWord.FindAllString(command, -1) {
		words = append(words, wordParts.ReplaceAllStringFunc(word, func(part string) string {
			switch part[0] {
			case '\'':
				return part[1 : len(part)-1]
			case '"':
				return quotedEscapes.Replace(part[1 : len(part)-1])
			}
			return strings.TrimPrefix(part, `\`)
		}))
	}
	return words, strings.TrimSpace(wholeWord.ReplaceAllString(command, "")) == ""
}
