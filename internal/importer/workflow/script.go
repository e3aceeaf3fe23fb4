package workflow

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/task"
	"taierd/internal/task/shellcode"
)

const bashLine = "#!/bin/bash\n"

// Bash returns a script that goes on after an error, as it did in the other scheduler.
func Bash(text string) string {
	return bashLine + strings.TrimLeft(strings.TrimPrefix(text, bashLine), "\n")
}

func isPython(script string) bool {
	return slices.ContainsFunc(task.Interpreter(script), func(word string) bool { return strings.Contains(word, "python") })
}

const differsNeedsShell Difference = "its variables are set by a script, so its image needs /bin/sh"

// exportFilledEnv moves into the script the variables that have values or credentials, since env is never filled in.
func (t *Task) exportFilledEnv() {
	var exports strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		if text := t.Hide(name, t.Env[name], true); HasValues(text) {
			exports.WriteString("export " + name + "=" + quote(text) + "\n")
			delete(t.Env, name)
		}
	}
	if exports.Len() == 0 {
		return
	}
	switch {
	case t.Body.Command != nil:
		t.Differs(differsNeedsShell)
		t.Shell = "#!/bin/sh\n" + exports.String() + "exec " + quoteAll(t.Body.Command) + "\n"
		t.Body.Command = nil
	case t.Shell != "":
		t.Shell = bashLine + exports.String() + strings.TrimPrefix(t.Shell, bashLine)
	default:
		t.Stop(errFilledEnv)
	}
}

var errFilledEnv = Obstacle{
	Cause:  "values or passwords are filled into its environment, and it has no script to set them",
	Advice: "pass them as arguments, or name them in secrets",
}

// quote needs no single quotes for a text whose only special parts are its marks.
func quote(text string) string {
	if strings.ContainsAny(text, "\"$`\\!") {
		return shellcode.Quote(text)
	}
	return `"` + text + `"`
}

func quoteAll(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainValue.MatchString(word) {
			quoted[i] = quote(word)
		}
	}
	return strings.Join(quoted, " ")
}

var errSecretInScript = Obstacle{
	Cause:  "it has a password or a setting where its script cannot read a variable",
	Advice: "name that in secrets, and have the script read it from its environment",
}

// fillScript pastes parameters as they are. A secret is a variable, so it must stand where the script reads those.
func (t *Task) fillScript(text string, placeholderOf func(mark string) string) string {
	isSecret := func(mark string) bool { return t.valueOf(mark).kind != parameter }
	if !slices.ContainsFunc(marks.FindAllString(text, -1), isSecret) {
		return marks.ReplaceAllStringFunc(text, placeholderOf)
	}
	if isPython(text) {
		return t.fillPython(text, placeholderOf)
	}
	quoting, isParsed := shellcode.QuotingOf(text)
	var out strings.Builder
	done := 0
	for _, at := range marks.FindAllStringIndex(text, -1) {
		mark := text[at[0]:at[1]]
		filled := placeholderOf(mark)
		switch place := quoting[at[0]]; {
		case !isSecret(mark):
		case !isParsed || place == shellcode.Verbatim:
			t.Stop(errSecretInScript)
		case place == shellcode.SingleQuoted:
			filled = `'"` + filled + `"'`
		case place == shellcode.Bare && t.valueOf(mark).kind == secret:
			filled = `"` + filled + `"`
		}
		out.WriteString(text[done:at[0]] + filled)
		done = at[1]
	}
	return emptyQuotes.ReplaceAllString(out.String()+text[done:], "$1")
}

var (
	// emptyQuotes are left around a secret that was all of a string in single quotes.
	emptyQuotes = regexp.MustCompile(`''("\$\{\w+\}")''`)
	markedWord  = regexp.MustCompile(`["']?` + marks.String() + `["']?`)
)

// fillPython can read a secret only in place of a whole string.
func (t *Task) fillPython(text string, placeholderOf func(mark string) string) string {
	return markedWord.ReplaceAllStringFunc(text, func(word string) string {
		mark := marks.FindString(word)
		filled := strings.Replace(word, mark, placeholderOf(mark), 1)
		if t.valueOf(mark).kind == parameter {
			return filled
		}
		if word != `"`+mark+`"` && word != `'`+mark+`'` {
			t.Stop(errSecretInScript)
		}
		return `__import__("os").environ["` + t.valueOf(mark).name + `"]`
	})
}

var (
	placeholders = regexp.MustCompile(`\$\{\w+\}`)
	// manyCommands holds for all but one command, or a chain of them with &&.
	manyCommands = regexp.MustCompile("[\n|;&$`(!]|^\\s*(?:\\.|source|eval)\\s")
)

// relaxIfSafe takes the #! line from a script that does the same under taierd's strict defaults.
func (t *Task) relaxIfSafe() {
	command, isBash := strings.CutPrefix(t.Shell, bashLine)
	command = strings.TrimSpace(command)
	bare := placeholders.ReplaceAllStringFunc(command, func(found string) string {
		if _, isParam := t.Params[strings.Trim(found, "${}")]; isParam {
			return "value"
		}
		return found
	})
	for name := range t.Params { // a strict script also gets them as variables
		isBash = isBash && task.IsHarmlessVariable(name)
	}
	isSimple := !slices.ContainsFunc(strings.Split(bare, "&&"), manyCommands.MatchString)
	if isBash && isSimple && command != "" && !strings.HasPrefix(command, "#") {
		t.Shell = command
	}
}

// JoinSQL makes one script of several, each of which may end in a comment, and with or without a semicolon.
func JoinSQL(scripts []string) string {
	scripts = slices.DeleteFunc(slices.Clone(scripts), func(script string) bool { return strings.TrimSpace(script) == "" })
	if len(scripts) == 1 {
		return scripts[0]
	}
	var joined strings.Builder
	for _, script := range scripts {
		script = strings.TrimSpace(script)
		lastLine := script[strings.LastIndex(script, "\n")+1:]
		switch {
		case strings.Contains(lastLine, "--") || strings.Contains(lastLine, "#"):
			script += "\n;"
		case !strings.HasSuffix(script, ";"):
			script += ";"
		}
		joined.WriteString(script + "\n")
	}
	return joined.String()
}

// SQLNumber keeps a negative one from making a comment of a minus before it.
func SQLNumber(text string) string {
	if strings.HasPrefix(text, "-") {
		return " " + text
	}
	return text
}

var sqlStringOrComment = regexp.MustCompile(`--[^\n]*|'[^']*'`)

var errSecretInSQL = Obstacle{
	Cause:  "a variable stands outside quotes in its SQL, where a secret would be a value and no name",
	Advice: "write its sql with params",
}

// checkSQL finds a secret that was pasted as part of a statement.
func (t *Task) checkSQL(text string) {
	for _, mark := range marks.FindAllString(sqlStringOrComment.ReplaceAllString(text, ""), -1) {
		if t.valueOf(mark).kind != parameter {
			t.Stop(errSecretInSQL)
			return
		}
	}
}
