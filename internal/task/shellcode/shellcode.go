// Package shellcode reads a script as the shell does, for the checks and the importers that look into one.
package shellcode

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"taierd/internal/words"
)

// maxScriptBytes bounds how deep the parser recurses. It is also Linux's limit on one argument.
const maxScriptBytes = 128 << 10

// Walk visits the syntax tree of a script, as syntax.Walk does. A script that is too long, or that bash could not
// read, has none.
func Walk(script string, visit func(syntax.Node) bool) (parsed bool) {
	if len(script) > maxScriptBytes {
		return false
	}
	parser := syntax.NewParser(syntax.Variant(syntax.LangBash))
	tree, err := parser.Parse(strings.NewReader(script), "")
	if err != nil {
		return false
	}
	syntax.Walk(tree, visit)
	return true
}

// Parses reports whether bash could read a script.
func Parses(script string) bool { return Walk(script, func(syntax.Node) bool { return false }) }

// Unquoted returns the text of a script's words that stands outside quotes, comments and here-documents.
// It leaves out what echo and printf are given to say in Chinese, Japanese or Korean.
func Unquoted(script string) (_ string, parsed bool) {
	var text strings.Builder
	isText := map[*syntax.Word]bool{}
	parsed = Walk(script, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ParamExp:
			return false
		case *syntax.Redirect:
			isText[node.Hdoc] = true
		case *syntax.CallExpr:
			if calls(node, "echo", "printf") && words.HasEastAsianText(script[node.Pos().Offset():node.End().Offset()]) {
				for _, arg := range node.Args {
					isText[arg] = true
				}
			}
		case *syntax.Word:
			if !isText[node] {
				text.WriteString(literalParts(node) + " ")
			}
		}
		return true
	})
	return text.String(), parsed
}

func literalParts(word *syntax.Word) string {
	var text strings.Builder
	for _, part := range word.Parts {
		if literal, isLiteral := part.(*syntax.Lit); isLiteral {
			text.WriteString(literal.Value)
		}
	}
	return text.String()
}

func calls(call *syntax.CallExpr, commands ...string) bool {
	return len(call.Args) > 0 && slices.Contains(commands, call.Args[0].Lit())
}

// Variables are those of a script, by name.
type Variables struct {
	Read map[string]bool // the shell itself reads them, which it does not inside single quotes
	Set  map[string]bool // the script may set them, for itself or for a program that it starts
}

// VariablesOf returns the variables of a script.
func VariablesOf(script string) (_ Variables, parsed bool) {
	v := Variables{Read: map[string]bool{}, Set: map[string]bool{}}
	parsed = Walk(script, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Assign:
			if node.Name != nil {
				v.Set[node.Name.Value] = true
			}
		case *syntax.WordIter:
			v.Set[node.Name.Value] = true
		case *syntax.ParamExp:
			if node.Param == nil {
				break
			}
			v.Read[node.Param.Value] = true
			if node.Exp != nil && strings.HasSuffix(node.Exp.Op.String(), "=") {
				v.Set[node.Param.Value] = true
			}
		case *syntax.BinaryArithm:
			if target, isWord := node.X.(*syntax.Word); isWord && node.Op == syntax.Assgn {
				v.Set[target.Lit()] = true
			}
		case *syntax.CallExpr:
			v.noteArguments(script, node)
		}
		return true
	})
	return v, parsed
}

// noteArguments finds the names that read and its like take, and NAME=VALUE as env, sudo and docker take it.
func (v Variables) noteArguments(script string, call *syntax.CallExpr) {
	takesNames := calls(call, "read", "getopts", "mapfile", "readarray", "printf")
	for _, arg := range call.Args {
		written := strings.Trim(script[arg.Pos().Offset():arg.End().Offset()], `"'`)
		name, value, hasValue := strings.Cut(written, "=")
		onlyPassesOn := strings.Trim(value, `"${}`) == name
		if takesNames || hasValue && !onlyPassesOn && !calls(call, "echo") {
			v.Set[name] = true
		}
	}
}

// Quote returns a word that gives text as it stands, in any POSIX shell.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// AsOneCommand wraps a script in braces, and keeps its line numbers. After an error in $((...)) or in ${...},
// even bash -e only drops the command that it was running, and goes on to the next. As one command,
// the script stops there. It also runs nothing at all if it has a syntax error.
func AsOneCommand(script string) string {
	return "{ :; " + strings.TrimSuffix(script, "\n") + "\n\n} # the script ends here"
}
