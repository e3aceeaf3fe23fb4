package task

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// scriptDate is strayDate without what could be the shell's own.
	// It keeps ${yyyyMMdd-1}, which to a shell is an unset variable with the default 1.
	scriptDate   = regexp.MustCompile(bracketDate.String() + `|\$\{yyyy(?:-MM|\w*[-+]\d)`)
	shellComment = regexp.MustCompile(`(?m)(?:^|[ \t])#(?:[ \t!].*|$)|^[ \t]*#.*`)
	// readsScript is a command that may set any variable.
	readsScript = regexp.MustCompile(`(?m)(?:^|[;&\s])(?:source|eval)\s|(?:^|[;&])\s*\.\s`)
	shellWord   = regexp.MustCompile(`(\\?\$\{?)?([A-Za-z_]\w*)`)
)

// checkScript checks the little that can be known of a script, whose shell may know any other name.
func (it item) checkScript(s *Spec, b *Body) {
	if !strings.Contains(b.Shell, "$") {
		return
	}
	code := shellComment.ReplaceAllString(b.Shell, "")
	it.checkStrayDates(s, "shell", code, scriptDate)
	if names := s.emptyVariables(b); len(names) > 0 {
		it.refuse("shell", "$%.128s would be empty, since a script with a #! line gets no parameter as a variable; "+
			"write ${%.128[1]s}, or ${$}{%.128[1]s} for a variable of that name", names[0])
	}
}

// emptyVariables returns the parameters that a shell script with a #! line reads as $NAME, although nothing in it
// could have set such a variable.
func (s *Spec) emptyVariables(b *Body) (names []string) {
	if len(s.Params) == 0 || !slices.ContainsFunc(Interpreter(b.Shell), isShell) || readsScript.MatchString(b.Shell) {
		return nil
	}
	read := map[string]bool{}
	perhapsSet := map[string]bool{}
	code := shellComment.ReplaceAllString(b.Shell, "")
	for _, found := range shellWord.FindAllStringSubmatch(code, -1) {
		sign, name := found[1], found[2]
		_, isParam := s.Params[name]
		_, inEnv := s.Env[name]
		switch {
		case !isParam || inEnv:
		case sign == "":
			perhapsSet[name] = true
		case sign == "$" && !read[name]:
			read[name] = true
			names = append(names, name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return perhapsSet[name] || slices.Contains(s.Secrets, name)
	})
}

func isShell(program string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, path.Base(program))
}
