package workflow

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"

	"taierd/internal/task"
)

// secrets names those of one import.
type secrets struct {
	names   map[secretKey]string
	origins map[string]string // where each one's value is to be found, by its name
}

type secretKey struct{ wanted, identity string }

func newSecrets() secrets {
	return secrets{names: map[secretKey]string{}, origins: map[string]string{}}
}

var notInVariables = regexp.MustCompile(`[^A-Z0-9]+`)

// variableName puts a checksum in place of a name in another alphabet.
func variableName(text string) string {
	name := strings.Trim(notInVariables.ReplaceAllString(strings.ToUpper(text), "_"), "_")
	name = name[:min(len(name), 60)]
	if strings.ContainsFunc(text, func(r rune) bool { return r > '~' }) {
		name = strings.TrimPrefix(fmt.Sprintf("%s_%08X", name, crc32.ChecksumIEEE([]byte(text))), "_")
	}
	if task.CheckVarName(name) != nil {
		return "SECRET_" + name
	}
	return name
}

// take gives the same name again only for the same identity.
func (s secrets) take(wanted, identity, origin string) string {
	key := secretKey{wanted: variableName(wanted), identity: identity}
	if s.names[key] == "" {
		name := key.wanted
		for n := 2; s.origins[name] != ""; n++ {
			name = fmt.Sprint(key.wanted, "_", n)
		}
		s.names[key] = name
		s.origins[name] = origin
	}
	return s.names[key]
}

// Setting returns the mark of a value that the other scheduler keeps apart from its tasks. It becomes a secret.
func (t *Task) Setting(name, origin string) string {
	return t.mark(value{kind: setting, name: t.Workflow.in.secrets.take(name, origin, origin)})
}

// credential returns the mark of one that was typed into the task. Its name starts with the workflow's, since a
// secret is the same for the whole cluster, and another import must not take that name for another password.
func (t *Task) credential(field, text string) string {
	origin := fmt.Sprintf("the %s that is typed into %s", field, t.Name)
	return t.mark(value{kind: secret, name: t.Workflow.in.secrets.take(t.Workflow.Name+"_"+field, text, origin)})
}

// Hide puts secrets in place of the credentials of a value, which may have a name.
func (t *Task) Hide(name, text string, inText bool) string {
	if text != "" && task.IsCredential(name, text) && !HasValues(text) {
		return t.credential(name, text)
	}
	if inText {
		return t.hideWithin(text, false)
	}
	return text
}

func (t *Task) hideWithin(text string, quotesStrings bool) string {
	return task.ReplaceCredentials(text, quotesStrings, func(found string) string {
		switch {
		case readsVariable.MatchString(found):
			return found
		case HasValues(found):
			return t.hideAroundValues(found)
		}
		return t.credential("password", found)
	})
}

// hideAroundValues takes a credential that is put together. Its fixed parameters become secrets wherever the task has them.
func (t *Task) hideAroundValues(text string) string {
	for _, mark := range marks.FindAllString(text, -1) {
		if fixed, isFixed := t.Fixed(mark); isFixed {
			t.replaceValue(mark, t.credential(t.valueOf(mark).name, fixed))
		}
	}
	const shortest = 4 // a shorter part only joins the others
	return ReplaceLiterals(text, func(part string) string {
		if len(part) < shortest {
			return part
		}
		return t.credential("password", part)
	})
}

// readsVariable is a value that a script works out, such as ${PREFIX}_x. One such as pa$$word is a password.
var readsVariable = regexp.MustCompile("\\$[{(]|^\\$\\w|`")
