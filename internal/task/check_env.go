package task

import (
	"cmp"
	"regexp"
	"strings"
)

// Nothing is expanded in env. These find the values whose authors thought otherwise.
var (
	startsInHome = regexp.MustCompile(`^~[\w-]*/`)
	// variableInPath finds the variable of $HOME/data, /data/$USER and /data/app-${USER}.log.
	variableInPath = regexp.MustCompile(`^(\$[A-Za-z_]\w*|\$\{\w+\})/|^/(?:\S*/)?(\$[A-Za-z_]\w*)|^/\S*(\$\{\w+\})`)
	wholeVariable  = regexp.MustCompile(`^(?:~|\$[A-Za-z_]\w*|\$\{\w+\})$`)
	dateCommand    = regexp.MustCompile("(?:\\$\\(|^`|[/_-]`)date\\b")
	namesFolder    = regexp.MustCompile(`(?i)(?:DIR|FOLDER|HOME|PATH|ROOT)S?$`)
)

func (it item) checkEnv(t *Task, name string) {
	field := "env." + name
	value := t.Env[name]
	switch {
	case it.refuseForeignPlaceholder(&t.Spec, field, "env: "+name, value):
	case strayDate.MatchString(value) || t.namesParam(value):
		it.refuse(field, "env: %s: no date or parameter is filled into env; put it in params, "+
			"which a script with no #! line also gets as variables"+onPurpose, name)
	case t.unexpandedIn(name) != "":
		it.refuse(field, "env: %s: %.128s is not expanded in env; write it out, or export %[1]s in the script, "+
			"where single quotes would keep that very text", name, t.unexpandedIn(name))
	}
}

// unexpandedIn returns the part of a variable's value that only a shell would expand, if it has one.
func (s *Spec) unexpandedIn(name string) string {
	value := s.Env[name]
	paths := []string{value}
	if strings.HasSuffix(name, "PATH") {
		paths = strings.Split(value, ":")
	}
	for _, path := range paths {
		isFolder := namesFolder.MatchString(name) && wholeVariable.MatchString(path)
		if isFolder || startsInHome.MatchString(path) {
			first, _, _ := strings.Cut(path, "/")
			return first
		}
		if found := variableInPath.FindStringSubmatch(path); found != nil {
			return cmp.Or(found[1:]...)
		}
	}
	if dateCommand.MatchString(value) {
		return "a command"
	}
	for _, found := range plainVariable.FindAllStringSubmatch(value, -1) {
		if s.isOwnName(found[1]) || strings.HasPrefix(found[2], "TAIER_") {
			return found[0]
		}
	}
	return ""
}

// isOwnName reports whether the task has a variable of that name, or a parameter in capitals or small letters.
func (s *Spec) isOwnName(name string) bool {
	_, isLowerParam := s.Params[strings.ToLower(name)]
	_, isUpperParam := s.Params[strings.ToUpper(name)]
	return isLowerParam || isUpperParam || s.givesVariable(name)
}
