package crontab

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/task"
)

// cutPercent splits a command from its standard input, as Vixie's cron does. The first
// bare % stands between them, and later ones are line ends. In the command \\ is one \ too.
func cutPercent(text string) (command, input string) {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if text[i] == '%' {
			text, input = text[:i], text[i+1:]
			break
		}
	}
	return inCommand.Replace(text), inInput.Replace(input)
}

var (
	inCommand = strings.NewReplacer(`\%`, `%`, `\\`, `\`)
	inInput   = strings.NewReplacer(`\%`, `%`, `\\`, `\\`, `%`, "\n")

	between = regexp.MustCompile(`&&|\|\|?|;`)
	// guards start a command that only prepares for the next.
	guards = []string{"[", "[[", "test", "if", "elif", "fi", "cd", "command", ".", "source", "sleep", "export", "umask"}
	// wrappers come before the program that does the work.
	wrappers = regexp.MustCompile(`^(then|else|exec|env|sudo|nice|ionice|nohup|time|timeout|chronic|flock|(ba|da|z)?sh|python[\d.]*|php|perl|ruby|node|\d.*|.*\.lock)$`)
)

// program guesses what a command is for, to name its task. Unlike a line number, that lasts through edits of other lines.
func program(command string) string {
	for _, part := range between.Split(command, -1) {
		for _, word := range strings.Fields(part) {
			name := path.Base(strings.Trim(word, `"'&()`))
			if slices.Contains(guards, name) {
				break
			} else if word[0] != '-' && task.IsName(name) && !strings.Contains(word, "=") && !wrappers.MatchString(name) {
				return strings.TrimSuffix(name, path.Ext(name))
			}
		}
	}
	return "command"
}

// harmless is where an & starts nothing: in quotes, after a backslash, in a comment, in && or in a redirection.
// &> is none of them, since sh reads it as & and then >.
var harmless = regexp.MustCompile(`'[^']*'|"(?:\\.|[^"\\])*"|\\.|\s#.*|&&|[<>|]&`)

// forks reports whether a command puts work in the background.
func forks(command string) bool { return strings.Contains(harmless.ReplaceAllString(command, ""), "&") }
