package task

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// These checks refuse text that is valid, but would not give the value that it seems to.

var (
	bracketDate = regexp.MustCompile(`\$\[\s*(?:yyyy|YYYY|hh24|HH:?mm|MM\b|dd\b|add_months\(|format\()`)
	// strayDate is for values. In a script, its other two forms could be the shell's own.
	strayDate   = regexp.MustCompile(bracketDate.String() + `|\$[{(]\s*yyyy[-/]?MM`)
	unclearUnit = regexp.MustCompile(`^\s*\$.\s*format\([^,]*?([+-]\s*0*[1-9]\d*\s*[^yMwdHms\d\s,]?)\s*,`)
)

// onPurpose ends each refusal of text that an author may really have meant.
const onPurpose = "; to mean that very text, write its $ as ${$}"

// checkValues checks a task's params and env.
func (it item) checkValues(t *Task) {
	if it.misread[it.location] {
		return
	}
	strict := slices.ContainsFunc(t.Bodies(), (*Body).Strict)
	for _, name := range slices.Sorted(maps.Keys(t.Params)) {
		it.checkParam(t, name)
		value, inEnv := t.Env[name]
		if strict && (inEnv && value != t.Params[name].text || slices.Contains(t.Secrets, name)) {
			it.refuse("params."+name, "params: %s is also in env or secrets, so $%[1]s and ${%[1]s} would differ; keep one", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		if value := t.Env[name]; strayDate.MatchString(value) || t.namesParam(value) {
			it.refuse("env."+name, "env: %s: no date or parameter is filled into env; put it in params, "+
				"which a script with no #! line also gets as variables"+onPurpose, name)
		}
	}
}

func (it item) checkParam(t *Task, name string) {
	p, field := t.Params[name], "params."+name
	switch {
	case p.date() != nil:
		if found := unclearUnit.FindStringSubmatch(p.text); found != nil {
			it.refuse(field, "params: %s: the offset %s would count seconds, as in Taier; "+
				"give it one of the units y, M, w, d, H, m and s, as in -1d", name, found[1])
		}
	case strayDate.MatchString(p.text):
		it.refuse(field, "params: %s: a date expression must be the whole value; move the rest into the body"+onPurpose, name)
	case t.namesParam(p.text):
		it.refuse(field, "params: %s: a parameter cannot name another; join them in the body"+onPurpose, name)
	}
}

// checkStrayDates is all that can be checked in a script, whose shell may know any other name.
func (it item) checkStrayDates(s *Spec, field, text string) {
	if strings.Contains(text, "${bdp.") {
		for _, found := range placeholder.FindAllString(text, -1) {
			if name, _, isParam := s.param(found); !isParam && strings.HasPrefix(name, "bdp.") {
				it.refuse(field, "%.128s is not a system parameter%s", found, it.suggest(name, maps.Keys(systemParams)))
				return
			}
		}
	}
	if bracketDate.MatchString(text) {
		it.refuse(field, "a date expression is not filled into a body; put it in params, and write ${NAME}"+onPurpose)
	}
}

// checkNames checks a body that no shell reads, so that what taierd does not fill in is sent as it stands.
func (it item) checkNames(s *Spec, b *Body, field string) {
	text := b.text()
	if script := b.script(); script != "" {
		engine := it.dialect(b)
		it.checkBareDates(s, field, script, engine)
		text = strings.Replace(text, script, withoutComments(script, engine), 1)
	}
	before := it.problems.count
	it.checkStrayDates(s, field, text)
	if it.problems.count > before {
		return
	}
	if found := it.unknownName(s, text); found != "" {
		known := slices.AppendSeq(slices.Collect(maps.Keys(it.bodies.variables)), maps.Keys(s.Params))
		hint := it.suggest(found[2:len(found)-1], slices.Values(known))
		if hint == "" {
			hint = onPurpose
		}
		it.refuse(field, "%.128s is no parameter, secret or TAIER_ variable of it%s", found, hint)
	}
}

// unknownName returns a placeholder that nothing would fill, from text or from a parameter that it names.
func (it item) unknownName(s *Spec, text string) string {
	seen := map[string]bool{}
	for pending := placeholder.FindAllString(text, -1); len(pending) > 0; pending = pending[1:] {
		name, p, isParam := s.param(pending[0])
		_, isVariable := it.bodies.variables[name]
		switch {
		case seen[name]:
		case isParam && p.date() == nil:
			pending = append(pending, placeholder.FindAllString(p.text, -1)...)
		case !isParam && !isVariable:
			return pending[0]
		}
		seen[name] = true
	}
	return ""
}

// dialect returns the engine that a script is for. Without a server, that is a guess.
func (it item) dialect(b *Body) Engine {
	if b.Spark != nil {
		return SparkClient
	}
	if it.Node != nil && it.Node.Connections[b.Connection] != "" {
		return it.Node.Connections[b.Connection]
	}
	if mysqlSigns.MatchString(b.SQL) {
		return MySQL
	}
	return PostgreSQL
}

// mysqlSigns are a quoted name, an escaped quote and a comment, as only MySQL writes them.
var mysqlSigns = regexp.MustCompile("`|\\\\'|(?m)(^|;)[ \t]*#")

var (
	// dateLike is a value that a server would take for a sum or a quotient.
	dateLike = regexp.MustCompile(`^\s*\d+(?:[-/]\d+)+\s*$`)
	bareDate = regexp.MustCompile(`(?:^|[^\w./-])((?:19|20)\d\d[-/](?:0[1-9]|1[0-2])[-/][0-3]\d)\b`)
)

// checkBareDates refuses a date with no quotes: values (2026-12-28) stores 1986.
func (it item) checkBareDates(s *Spec, field, script string, engine Engine) {
	seen := map[string]bool{}
	for _, found := range placeholder.FindAllString(bareCode(script, engine), -1) {
		if _, p, isParam := s.param(found); isParam && !seen[found] && dateLike.MatchString(p.at(s.Timezone, someTime)) {
			it.refuse(field, "sql: %s gives a date with no quotes, which the server would take for arithmetic; write '%[1]s'", found)
			return
		}
		seen[found] = true
	}
	if found := bareDate.FindStringSubmatch(bareCode(s.Render(script, someTime), engine)); found != nil {
		it.refuse(field, "sql: it has a date with no quotes, which the server would take for arithmetic; "+
			"put quotes around it or, if arithmetic is meant, spaces around its signs")
	}
}
