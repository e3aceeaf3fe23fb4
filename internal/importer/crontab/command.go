package crontab

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"taierd/internal/task"
	"taierd/internal/task/shellcode"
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

// partOfWord matches a bare % in a format of date's, or in a URL.
var partOfWord = regexp.MustCompile(`^(?:[^%\\]|\\.)*?(?:\s\+[^\s%\\]*%|://[^\s%\\]*%[[:xdigit:]]{2})`)

// cutsCommand reports whether a bare % stands in the middle of a command, and not before its input.
func cutsCommand(text string) bool {
	command, _ := splitInput(text)
	whole := commandEscapes.Replace(text)
	if command == whole {
		return false
	}
	return partOfWord.MatchString(text) || !shellcode.Parses(command) && shellcode.Parses(whole)
}

// startsBackgroundWork reports whether a command has a & that does not wait.
func startsBackgroundWork(command string) (found bool) {
	shellcode.Walk(command, func(node syntax.Node) bool {
		statement, isStatement := node.(*syntax.Stmt)
		found = found || isStatement && statement.Background
		return !found
	})
	return found
}

// withPlainRedirects writes bash's &> FILE as > FILE 2>&1, which means the same to every shell.
func withPlainRedirects(command string) string {
	var redirects []*syntax.Redirect
	shellcode.Walk(command, func(node syntax.Node) bool {
		redirect, isRedirect := node.(*syntax.Redirect)
		if isRedirect && (redirect.Op == syntax.RdrAll || redirect.Op == syntax.AppAll) {
			redirects = append(redirects, redirect)
			return false
		}
		return true
	})
	slices.SortFunc(redirects, func(a, b *syntax.Redirect) int { return cmp.Compare(a.OpPos.Offset(), b.OpPos.Offset()) })
	var plain strings.Builder
	var done uint
	for _, redirect := range redirects {
		start, end := redirect.OpPos.Offset(), redirect.End().Offset()
		before := strings.TrimRight(command[done:start], " ")
		plain.WriteString(before + " " + command[start+uint(len("&")):end] + " 2>&1")
		done = end
	}
	return plain.String() + command[done:]
}

var (
	// preparations are commands that only prepare for the next one.
	preparations = []string{"[", "test", "cd", "command", ".", "source", "sleep", "umask"}
	// wrappers come before the program that does the work, with arguments such as lockOrNumber.
	wrappers = regexp.MustCompile(`^(exec|env|sudo|nice|ionice|nohup|time|timeout|ch?ronic|flock|run-one|xvfb-run|` +
		`(ba|da|z)?sh|python[\d.]*|php|perl|ruby|node)$`)
	lockOrNumber = regexp.MustCompile(`^\d|\.lock$`)
)

// mainProgram guesses the program that does a command's work, or returns nothing. A task is named after it,
// since that, unlike a line number, lasts through edits of other lines.
func mainProgram(command string) (program string) {
	conditions := map[syntax.Node]bool{}
	shellcode.Walk(command, func(node syntax.Node) bool {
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
		if !isSetting && task.IsName(name) && !wrappers.MatchString(name) && !lockOrNumber.MatchString(name) {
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
