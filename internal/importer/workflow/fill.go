package workflow

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/task"
)

// language is that of one of a task's texts.
type language int

const (
	plainText language = iota
	script
	sqlText
)

// editTexts rewrites each text that values may be filled into. name is that of an entry, such as a header's.
func (t *Task) editTexts(edit func(name, text string, in language) string) {
	editRequest := func(request *task.HTTP) {
		if request != nil {
			request.URL = edit("", request.URL, plainText)
			request.Body = edit("", request.Body, plainText)
			editEntries(request.Headers, edit)
		}
	}
	t.Shell = edit("", t.Shell, script)
	t.SQL = edit("", t.SQL, sqlText)
	editRequest(t.HTTP)
	editArguments(t.Body.Command, edit)
	if spark := t.Spark; spark != nil {
		spark.App = edit("", spark.App, plainText)
		spark.SQL = edit("", spark.SQL, sqlText)
		editArguments(spark.Args, edit)
		editEntries(spark.Conf, edit)
	}
	for i := range t.Wait {
		c := &t.Wait[i]
		c.File = edit("", c.File, plainText)
		c.SQL = edit("", c.SQL, sqlText)
		c.Shell = edit("", c.Shell, script)
		editRequest(c.HTTP)
		if c.S3 != nil {
			c.S3.Key = edit("", c.S3.Key, plainText)
		}
	}
}

// editArguments takes an option for the name of the argument after it.
func editArguments(arguments []string, edit func(name, text string, in language) string) {
	name := ""
	for i, argument := range arguments {
		if strings.HasPrefix(argument, "-") {
			arguments[i] = edit("", argument, plainText)
			name = strings.TrimLeft(argument, "-")
		} else {
			arguments[i] = edit(name, argument, plainText)
			name = ""
		}
	}
}

func editEntries(entries map[string]string, edit func(name, text string, in language) string) {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entries[name] = edit(name, entries[name], plainText)
	}
}

// fillInValues turns the marks of its tasks into parameters and secrets.
func (w *Workflow) fillInValues() {
	dateNames := map[string]string{} // so that one name means one date in all of a file
	for _, t := range w.Tasks {
		t.Description = task.MaskCredentials(t.Description)
		if t.obstacle == nil || t.obstacle.BodyFails {
			t.editTexts(t.hideIn)
			t.exportFilledEnv()
			t.fillInValues(dateNames)
		}
	}
}

var authScheme = regexp.MustCompile(`^(?i:Bearer|Basic|Token) +`)

func (t *Task) hideIn(name, text string, in language) string {
	if in != plainText {
		return t.hideWithin(text, in == sqlText || isPython(text))
	}
	scheme := authScheme.FindString(text)
	return scheme + t.Hide(name, text[len(scheme):], true)
}

var (
	variableRead   = regexp.MustCompile(`\$[{(]*([\w.]+)`)
	notInParamName = regexp.MustCompile(`[^\pL\pN_]+`)
)

func (t *Task) fillInValues(dateNames map[string]string) {
	t.QuoteSlips() // first, while all that looks like a placeholder is literal text
	taken := map[string]bool{}
	t.editTexts(func(_, text string, in language) string {
		for _, read := range variableRead.FindAllStringSubmatch(text, -1) {
			taken[strings.ToLower(read[1])] = true
		}
		if in == script {
			return text
		}
		return literalPlaceholder.ReplaceAllString(text, "$${$$}{$1")
	})
	for name := range t.Env {
		taken[strings.ToLower(name)] = true
	}

	placeholders := map[string]string{}
	placeholderOf := func(mark string) string {
		if placeholders[mark] == "" {
			placeholders[mark] = "${" + t.define(t.valueOf(mark), taken, dateNames) + "}"
		}
		return placeholders[mark]
	}
	t.editTexts(func(_, text string, in language) string {
		if in == script {
			return t.fillScript(text, placeholderOf)
		}
		if in == sqlText {
			t.checkSQL(text)
		}
		return marks.ReplaceAllStringFunc(text, placeholderOf)
	})
	t.relaxIfSafe()
	dates := task.Spec{Timing: t.Timing, Params: t.Params}
	dates.QuoteSlips() // which marks an odd format as meant
}

// literalPlaceholder is one that is not quoted yet.
var literalPlaceholder = regexp.MustCompile(`\$\{([^$])`)

// define adds a parameter or a secret, and returns its name.
func (t *Task) define(v value, taken map[string]bool, dateNames map[string]string) string {
	if v.kind != parameter {
		if !slices.Contains(t.Secrets, v.name) {
			t.Secrets = append(t.Secrets, v.name)
		}
		return v.name
	}
	wanted := notInParamName.ReplaceAllString(v.name, "_")
	isDate := strings.HasPrefix(v.text, "$[")
	name := wanted
	for n := 2; taken[strings.ToLower(name)] || isDate && dateNames[name] != "" && dateNames[name] != v.text; n++ {
		name = fmt.Sprint(wanted, "_", n)
	}
	taken[strings.ToLower(name)] = true
	if isDate {
		dateNames[name] = v.text
	}
	var param task.Param
	t.Stop(param.UnmarshalText([]byte(v.text)))
	if t.Params == nil {
		t.Params = map[string]task.Param{}
	}
	t.Params[name] = param
	return name
}
