package crontab

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"taierd/internal/task"
)

var (
	commandEscapes = strings.NewReplacer(`\%`, `%`, `\\`, `\`)
	inputEscapes   = strings.NewReplacer(`\%`, `%`, `\\`, `\\`, `%`, "\n")
)

// splitInput splits a command from its standard input, as Vixie's cron does. The first
// bare % stands between them, and later ones are line ends. In the command \\ is one \ too.
func splitInput(text string) (command, input string) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '%':
			return commandEscapes.Replace(text[:i]), inputEscapes.Replace(text[i+1:])
		}
	}
	return commandEscapes.Replace(text), ""
}

// maxCommandBytes is Linux's limit on one argument, so cron could give no longer command to a shell.
// It also bounds how deep the parser recurses.
const maxCommandBytes = 128 << 10

// walkShell visits the syntax tree of a command, as syntax.Walk does. A command that bash could not read has none.
func walkShell(command string, visit func(syntax.Node) bool) {
	if len(command) > maxCommandBytes {
		return
	}
	parser := syntax.NewParser(syntax.Variant(syntax.LangBash))
	if tree, err := parser.Parse(strings.NewReader(command), ""); err == nil {
		syntax.Walk(tree, visit)
	}
}

// startsBackgroundWork reports whether a command has a & that does not wait.
func startsBackgroundWork(command string) (found bool) {
	walkShell(command, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			found = found || node.Background
		case *syntax.Redirect: // sh reads bash's &> as & and then >
			found = found || node.Op == syntax.RdrAll || node.Op == syntax.AppAll
		}
		return !found
	})
	return found
}

var (
	// preparations are commands that only prepare for the next one.
	preparations = []string{"[", "test", "cd", "command", ".", "source", "sleep", "umask"}
	// wrappers come before the program that does the work. So do their numbers and lock files.
	wrappers = regexp.MustCompile(`^(exec|env|sudo|nice|ionice|nohup|time|timeout|chronic|flock|` +
		`(ba|da|z)?sh|python[\d.]*|php|perl|ruby|node|\d.*|.*\.lock)$`)
)

// mainProgram guesses the program that does a command's work, or returns nothing. A task is named after it,
// since that, unlike a line number, lasts through edits of other lines.
func mainProgram(command string) (program string) {
	conditions := map[syntax.Node]bool{}
	walkShell(command, func(node syntax.Node) bool {
		if program != "" || conditions[node] {
			return false
		}
		switch node := node.(type) {
		case *syntax.IfClause:
			for _, condition := range node.Cond {
				conditions[condition] = true
			}
		case *syntax.CallExpr:
			program = calledProgram(command, node)
			return false
		case *syntax.Word: // a $(...) in it only works out a value
			return false
		}
		return true
	})
	return program
}

// calledProgram returns the first word of a simple command that is no wrapper, option or variable.
func calledProgram(command string, call *syntax.CallExpr) string {
	for _, arg := range call.Args {
		typed := command[arg.Pos().Offset():arg.End().Offset()]
		if script, isScript := quotedScript(typed); isScript {
			if program := mainProgram(script); program != "" {
				return program
			}
			continue
		}
		name := path.Base(strings.Trim(typed, `"'`))
		if slices.Contains(preparations, name) {
			return ""
		}
		isSetting := strings.HasPrefix(typed, "-") || strings.Contains(typed, "=")
		if !isSetting && task.IsName(name) && !wrappers.MatchString(name) {
			return strings.TrimSuffix(name, path.Ext(name))
		}
	}
	return ""
}

// quotedScript returns the inside of a quoted argument that has several words, as in sh -c 'cd /srv && ./load'.
func quotedScript(arg string) (script string, isScript bool) {
	script = unquote(arg)
	return script, script != arg && strings.ContainsAny(script, " \t;")
}

// unquote removes the quotes around all of a text, if it has any.
func unquote(text string) string {
	last := len(text) - 1
	if last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
		return text[1:last]
	}
	return text
}
