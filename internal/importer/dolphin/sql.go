package dolphin

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/importer"
	"taierd/internal/importer/workflow"
)

type sqlParams struct {
	Engine     string          `json:"type"`
	DataSource code            `json:"datasource"`
	SQL        string          `json:"sql"`
	Kind       importer.Scalar `json:"sqlType"`
	Before     []string        `json:"preStatements"`
	After      []string        `json:"postStatements"`
	IsMailed   bool            `json:"sendEmail"`
}

const queryKind = "0"

func (c *converter) addSQL(s *step) error {
	params, err := paramsOf[sqlParams](s.taskDefinition)
	dialect, isKnown := dialects[params.Engine]
	switch {
	case err != nil:
		return err
	case !isKnown:
		return workflow.ErrEngine.With(params.Engine)
	case params.Kind == queryKind && dialect.hasSeveralStatements(params.SQL):
		return workflow.ErrOption.With("a query of several statements, of which only the first was run")
	}
	var statements []string
	for _, statement := range slices.Concat(params.Before, []string{params.SQL}, params.After) {
		statements = append(statements, s.values.fillSQL(dialect, strings.ReplaceAll(statement, "\r\n", "\n")))
	}
	t := s.task
	t.SQL = workflow.JoinSQL(statements)
	t.Autocommit = new(true) // as JDBC runs them
	name, isKnown := c.dataSources[params.DataSource]
	if !isKnown {
		name = fmt.Sprint(strings.ToLower(params.Engine), "_", params.DataSource)
	}
	t.Connection = c.Connection(name, fmt.Sprintf("DolphinScheduler's %s data source %s", params.Engine, params.DataSource))
	if params.IsMailed {
		t.Differs(differsMail)
	}
	return nil
}

// dialect finds the parts of a statement, as one engine reads it.
type dialect struct {
	commentOrString *regexp.Regexp
	// bindable is a part that may be, or hold, a bound parameter.
	bindable *regexp.Regexp
}

func newDialect(own string) dialect {
	commentOrString := `--[^\n]*|/\*(?s:.*?)\*/|"[^"]*"|` + own
	return dialect{
		commentOrString: regexp.MustCompile(commentOrString),
		bindable:        regexp.MustCompile(commentOrString + `|` + placeholder.String()),
	}
}

const stringWithEscapes = `'(?:[^'\\]|\\(?s:.)|'')*'`

var (
	dialects = map[string]dialect{
		"MYSQL":      newDialect("#[^\n]*|`[^`]*`|" + stringWithEscapes),
		"POSTGRESQL": newDialect(`\b[Ee]` + stringWithEscapes + `|'(?:[^']|'')*'`),
	}
	// pasted takes the quotes around it with it.
	pasted = regexp.MustCompile(`['"]*!\{([^{}]*)\}['"]*`)
)

func (d dialect) hasSeveralStatements(script string) bool {
	return strings.Contains(strings.TrimRight(d.commentOrString.ReplaceAllString(script, " "), "; \t\r\n"), ";")
}

// fillSQL pastes dates and !{x}, and writes the literal that ${x} was bound as.
func (v *values) fillSQL(d dialect, statement string) string {
	if !v.accepts(statement) {
		return ""
	}
	statement = pasted.ReplaceAllStringFunc(v.fillDates(statement), func(found string) string {
		name := pasted.FindStringSubmatch(found)[1]
		text, _, isKnown := v.lookUp(name)
		if !isKnown {
			v.fail(errParameter.With(name))
		}
		return text
	})
	return d.bindable.ReplaceAllStringFunc(statement, func(part string) string {
		found := placeholder.FindStringSubmatch(part)
		switch {
		case found == nil || strings.ContainsAny(part[:1], "-/#"):
			return part
		case part == found[0] || part[1:len(part)-1] == found[0]:
			return v.literal(found[1])
		}
		v.fail(errBinding.With(found[0] + " within a longer string"))
		return part
	})
}

var bareTypes = []choice{"INTEGER", "LONG", "FLOAT", "DOUBLE", "BOOLEAN"}

func (v *values) literal(name string) string {
	text, kind, isKnown := v.lookUp(name)
	switch {
	case !isKnown:
		v.fail(errParameter.With(name))
	case kind == "LIST" || strings.Contains(text, `\`): // what a backslash means depends on the server
		v.fail(errBinding.With(name))
	case slices.Contains(bareTypes, kind):
		if fixed, _ := v.step.task.Fixed(text); strings.HasPrefix(fixed, "-") {
			return workflow.SQLNumber(fixed)
		}
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
