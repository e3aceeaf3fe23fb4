package task

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/task/shellcode"
	"taierd/internal/words"
)

var (
	// scriptDate is strayDate without what could be the shell's own.
	// It keeps ${yyyyMMdd-1}, which to a shell is an unset variable with the default 1.
	scriptDate   = regexp.MustCompile(bracketDate.String() + `|\$\{(?i:yyyy(?:-MM|\w*[-+]\d))`)
	shellComment = regexp.MustCompile(`(?m)(?:^|[ \t])#(?:[ \t!].*|$)|^[ \t]*#.*`)
	// readsScript is a command that may set any variable.
	readsScript = regexp.MustCompile(`(?m)(?:^|[;&\s])(?:source|eval)\s|(?:^|[;&])\s*\.\s`)
	// plainVariable is ${NAME} or $NAME, with the backslash that may keep it from being read.
	plainVariable = regexp.MustCompile(`\\?\$(?:\{([\w.]+)\}|([A-Za-z_]\w*))`)
	// usualVariable matches the variables that a command finds set, beside those of shellVariable.
	usualVariable = regexp.MustCompile(`^(?:USER|LOGNAME|SHELL|HOSTNAME|LANG|LC_\w+|TZ|TERM|TMPDIR|OLDPWD|OPTARG|REPLY|\w+_HOME)$`)
	quotedText    = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	shellWord     = regexp.MustCompile(`(\\?\$\{?)?([A-Za-z_]\w*)`)
)

// checkScript checks the little that can be known of a script, whose shell may know any other name.
func (it item) checkScript(s *Spec, b *Body) {
	if !strings.ContainsAny(b.Shell, "${") && !strings.ContainsFunc(b.Shell, words.IsLookalike) {
		return
	}
	code := shellComment.ReplaceAllString(b.Shell, "")
	if it.refuseForeignPlaceholder(s, "shell", "shell", code) || it.refuseLookalike("shell", s.unquotedScript(b)) {
		return
	}
	it.checkStrayDates(s, "shell", code, scriptDate)
	if names := s.emptyVariables(b); len(names) > 0 {
		it.refuse("shell", "$%.128s would be empty, since a script with a #! line gets no parameter as a variable; "+
			"write ${%.128[1]s}, or ${$}{%.128[1]s} for a variable of that name", names[0])
	}
	if names := s.miscasedVariables(b); len(names) > 0 {
		param := s.paramsByLowerCase()[strings.ToLower(names[0])]
		it.refuse("shell", "nothing sets %.128s, and letter case counts in the name of the parameter %.128s; "+
			"write ${%.128[2]s}, or ${$}{%.128[1]s} for a variable of that name", names[0], param)
	}
}

// isShellScript reports whether a shell reads the body, and not another interpreter.
func (b *Body) isShellScript() bool {
	return b.Strict() || slices.ContainsFunc(Interpreter(b.Shell), isShell)
}

// parsableScript puts a plain word for each parameter, since ${bdp.system.bizdate} is an error to the shell.
func (s *Spec) parsableScript(b *Body) string {
	return Literal(s.replaceParams(b.Shell, "value"))
}

// unquotedScript returns the text in which a look-alike would change what the shell does.
func (s *Spec) unquotedScript(b *Body) string {
	if !b.isShellScript() || !strings.ContainsFunc(b.Shell, words.IsLookalike) {
		return ""
	}
	firstLine, _, _ := strings.Cut(b.Shell, "\n")
	unquoted, parsed := shellcode.Unquoted(s.parsableScript(b))
	switch {
	case !parsed: // a look-alike may be why
		return quotedText.ReplaceAllString(shellComment.ReplaceAllString(b.Shell, ""), "")
	case !b.Strict():
		return firstLine + " " + unquoted
	}
	return unquoted
}

// paramsByLowerCase returns the names of the task's parameters, by how they read in small letters.
func (s *Spec) paramsByLowerCase() map[string]string {
	names := make(map[string]string, len(s.Params))
	for name := range s.Params {
		lower := strings.ToLower(name)
		names[lower] = max(names[lower], name) // so that a map's order does not show
	}
	return names
}

// miscasedVariables returns the variables that a script reads, that nothing sets, and whose names are those of
// parameters but for letter case.
func (s *Spec) miscasedVariables(b *Body) (names []string) {
	if len(s.Params) == 0 {
		return nil
	}
	params := s.paramsByLowerCase()
	code := shellComment.ReplaceAllString(b.Shell, "")
	inBraces := map[string]bool{} // has each name that was found
	for _, found := range plainVariable.FindAllStringSubmatch(code, -1) {
		braced, name := found[1], found[1]+found[2]
		_, isAlike := params[strings.ToLower(name)]
		isRead := found[0][0] == '$' && (braced != "" || b.isShellScript())
		if !isAlike || !isRead || s.provides(name) {
			continue
		}
		if _, seen := inBraces[name]; !seen {
			names = append(names, name)
		}
		inBraces[name] = inBraces[name] || braced != ""
	}
	if names == nil || !b.isShellScript() {
		return names
	}
	variables, parsed := shellcode.VariablesOf(s.parsableScript(b))
	if !parsed {
		return nil
	}
	sourcesFiles := readsScript.MatchString(b.Shell)
	named := s.paramsNamedIn(code)
	return slices.DeleteFunc(names, func(name string) bool {
		// Another file may set it from the parameter's variable, which only a script with no #! line has.
		_, usesParam := named[params[strings.ToLower(name)]]
		mayBeSetElsewhere := sourcesFiles && (b.Strict() || usesParam)
		isAnotherProgramsOwn := !inBraces[name] && !variables.Read[name] // as awk's $NF is
		return variables.Set[name] || mayBeSetElsewhere || isAnotherProgramsOwn
	})
}

// provides reports whether a name has a value in the task's scripts before they set any.
func (s *Spec) provides(name string) bool {
	_, isParam := s.Params[name]
	return isParam || s.givesVariable(name) || shellVariable.MatchString(name) || usualVariable.MatchString(name)
}

// givesVariable reports whether a name is in env, or gets a value at run time.
func (s *Spec) givesVariable(name string) bool {
	_, inEnv := s.Env[name]
	return inEnv || s.arrivesAtRunTime(name)
}

// keepsTilde reports whether a script uses a parameter where the shell would not expand a ~ at its start.
func (s *Spec) keepsTilde(name string) bool {
	quoted := regexp.QuoteMeta(name)
	use := regexp.MustCompile(`["']\$\{` + quoted + `\}|\$` + quoted + `\b`)
	return slices.ContainsFunc(s.bodiesAndChecks(), func(b *Body) bool { return use.MatchString(b.Shell) })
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
