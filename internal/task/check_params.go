package task

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/task/dateexpr"
)

// These checks refuse text that is valid, but would not give the value that it seems to.

var (
	// bracketDate is the start of a date expression in $[ ].
	bracketDate = regexp.MustCompile(`\$\[\s*(?:yy|YYYY|hh24|HH(?::?mm|\b)|MM(?:dd|\b)|dd\b|add_months\(|format\()`)
	// strayDate is the start of a date expression in any brackets. It is not for scripts, where ${ } and $( ) may be
	// the shell's own.
	strayDate = regexp.MustCompile(bracketDate.String() + `|\$[{(]\s*(?:yy)?yy(?:[-/]?MM|\s*\))`)
	// unclearUnit is an offset in format() with no known unit, which Taier counts in seconds.
	unclearUnit = regexp.MustCompile(`^\s*\$.\s*format\([^,]*?([+-]\s*0*[1-9]\d*\s*[^yMwdHms\d\s,]?)\s*,`)
)

// shellVariable matches the variables that bash sets itself, or that change how a script runs.
var shellVariable = regexp.MustCompile(`^(?:PATH|HOME|IFS|PWD|E?UID|PPID|GROUPS|RANDOM|SECONDS|LINENO|` +
	`SHELLOPTS|BASH\w*|LD_PRELOAD|LD_LIBRARY_PATH)$`)

// onPurpose ends each refusal of text that an author may really have meant.
const onPurpose = "; to mean that very text, write its $ as ${$}"

// checkValues checks a task's params and env.
func (it item) checkValues(t *Task) {
	if it.misread() {
		return
	}
	hasStrictScript := slices.ContainsFunc(t.bodiesAndChecks(), (*Body).Strict)
	use := t.dateUse()
	for _, name := range slices.Sorted(maps.Keys(t.Params)) {
		use.Name = name
		it.checkParam(t, use)
		if hasStrictScript {
			it.checkParamAsVariable(t, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		it.checkEnv(t, name)
	}
}

// dateUse returns what the task's date expressions are judged by, but for each one's name.
func (s *Spec) dateUse() (use dateexpr.Use) {
	const mostCompared = 100 // keeps the work linear
	for _, name := range slices.Sorted(maps.Keys(s.Params)) {
		if date := s.Params[name].date(); date != nil && len(use.Others) < mostCompared {
			use.Others = append(use.Others, date)
		}
	}
	// In a day of 25 hours, a daily time may come twice.
	use.FiresOften = use.Others != nil && s.Fires().MostPerDay() > 2
	return use
}

// checkParamAsVariable is for a script with no #! line, which also gets each parameter as a variable.
func (it item) checkParamAsVariable(t *Task, name string) {
	field := "params." + name
	value, inEnv := t.Env[name]
	if !inEnv && shellVariable.MatchString(name) {
		it.refuse(field, "params: %s would also set the shell's own variable; "+
			"rename it or, if that is meant, put it in env", name)
	}
	differsInEnv := inEnv && value != t.Params[name].text
	if differsInEnv || slices.Contains(t.Secrets, name) {
		it.refuse(field, "params: %s is also in env or secrets, so $%[1]s and ${%[1]s} would differ; keep one", name)
	}
}

func (it item) checkParam(t *Task, use dateexpr.Use) {
	name := use.Name
	p := t.Params[name]
	field := "params." + name
	switch {
	case p.date() != nil:
		if found := unclearUnit.FindStringSubmatch(p.text); found != nil {
			it.refuse(field, "params: %s: the offset %s would count seconds, as in Taier; "+
				"give it one of the units y, M, w, d, H, m and s, as in -1d", name, found[1])
		} else if slip := p.date().Slip(use); slip != nil {
			it.refuse(field, "params: %s: %v or, if that is meant, end the expression with | on_purpose", name, slip)
		}
	case it.refuseForeignPlaceholder(&t.Spec, field, "params: "+name, p.text):
	case startsInHome.MatchString(p.text) && t.keepsTilde(name):
		it.refuse(field, "params: %s: the shell expands no ~ in quotes or in a variable; "+
			"write the folder's whole path, or put ~/ in the script", name)
	case strayDate.MatchString(p.text):
		it.refuse(field, "params: %s: a date expression must be the whole value; "+
			"move the rest into the body"+onPurpose, name)
	case t.namesParam(p.text):
		it.refuse(field, "params: %s: a parameter cannot name another; join them in the body"+onPurpose, name)
	}
}

// checkStrayDates refuses the system parameters that do not exist, and the dates that a pattern finds.
func (it item) checkStrayDates(s *Spec, field, text string, dates *regexp.Regexp) {
	if strings.Contains(text, "${bdp.") {
		for _, found := range placeholder.FindAllString(text, -1) {
			if name, _, isParam := s.param(found); !isParam && strings.HasPrefix(name, "bdp.") {
				hint := it.suggest(name, dateexpr.SystemParamNames())
				it.refuse(field, "%.128s is not a system parameter%s", found, hint)
				return
			}
		}
	}
	// Parameters are left out, since a name such as yyyyMMdd looks like a date.
	if dates.MatchString(text) && dates.MatchString(s.replaceParams(text, "")) {
		it.refuse(field, "a date expression is not filled into a body; put it in params, and write ${NAME}"+onPurpose)
	}
}

// replaceParams puts one word in place of each parameter's placeholder.
func (s *Spec) replaceParams(text, word string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		if _, _, isParam := s.param(found); isParam {
			return word
		}
		return found
	})
}

// checkNames checks a body that no shell reads, so that what taierd does not fill in is sent as it stands.
func (it item) checkNames(s *Spec, b *Body, field string) {
	text := b.text()
	if script := b.sqlScript(); script != "" {
		engine := it.dialect(b)
		it.checkBareDates(s, field, script, engine)
		text = strings.Replace(text, script, withoutComments(script, engine), 1)
	}
	if it.refuseForeignPlaceholder(s, field, field, text) || it.refuseLookalike(field, it.codeOf(b)) {
		return
	}
	it.checkPlaceholders(s, field, text)
}

// checkPlaceholders refuses what looks as if it were filled in, and is not.
func (it item) checkPlaceholders(s *Spec, field, text string) {
	problemsBefore := it.problems.count
	it.checkStrayDates(s, field, text, strayDate)
	it.checkMiswritten(s, field, text)
	if it.problems.count > problemsBefore {
		return
	}
	if found := it.unknownName(s, text); found != "" {
		known := slices.Collect(maps.Keys(it.bodies.variables))
		known = slices.AppendSeq(known, maps.Keys(s.Params))
		hint := it.suggest(placeholderName(found), slices.Values(known))
		if hint == "" {
			hint = onPurpose
		}
		it.refuse(field, "%.128s is no parameter, secret or variable of it%s", found, hint)
	}
}

var (
	// nearPlaceholder is one with more than a name between its braces, as in ${day+1} and ${ day }.
	nearPlaceholder = regexp.MustCompile(`\$\{\s*([\pL\pM\pN_.-]+)[^{}\n]{0,64}\}`)
	unbraced        = regexp.MustCompile(`\$([A-Za-z_]\w*)\$?`)
)

// checkMiswritten refuses what a shell would fill in, and taierd does not. It reports only the first such text.
func (it item) checkMiswritten(s *Spec, field, text string) {
	if !strings.Contains(text, "$") {
		return
	}
	inBraces := map[string]bool{}
	for _, found := range nearPlaceholder.FindAllStringSubmatch(text, -1) {
		written, name := found[0], found[1]
		exact := "${" + name + "}"
		_, _, isParam := s.param(exact)
		if written != exact && (isParam || it.isVariable(name)) {
			it.refuse(field, "%.128s is not filled in; write %.128s, and work out any other value in params"+onPurpose,
				written, exact)
			return
		}
		inBraces[name] = true
	}
	paramsByCase := s.paramsByLowerCase()
	for _, found := range unbraced.FindAllStringSubmatch(text, -1) {
		written, name := found[0], found[1]
		// A text that also has ${top} means its $top, as OData, GraphQL and MongoDB do.
		// With a second $, it is a quote of PostgreSQL's.
		isMeant := inBraces[name] || strings.HasSuffix(written, "$")
		param, isParam := paramsByCase[strings.ToLower(name)]
		if !isMeant && !inBraces[param] && (isParam || it.isVariable(name)) {
			it.refuse(field, "%.128s is not filled in without braces; "+
				"write ${%.128s} or, to mean that very text, rename the parameter", written, cmp.Or(param, name))
			return
		}
	}
	for _, found := range quotedPlaceholder.FindAllStringSubmatch(text, -1) {
		if name := found[1]; it.isVariable(name) {
			it.refuse(field, "${$} cannot keep the variable %.128s from being filled in; write that text in two parts", name)
			return
		}
	}
}

// isVariable reports whether the task's bodies get a value of that name at run time.
func (it item) isVariable(name string) bool {
	_, known := it.bodies.variables[name]
	return known
}

// quotedPlaceholder is ${NAME} with its dollar sign written as ${$}.
var quotedPlaceholder = regexp.MustCompile(`\$\{\$\}\{(\w+)\}`)

// unknownName returns a placeholder that nothing would fill, from text or from a parameter that it names.
func (it item) unknownName(s *Spec, text string) string {
	seen := map[string]bool{}
	for pending := placeholder.FindAllString(text, -1); len(pending) > 0; pending = pending[1:] {
		name, p, isParam := s.param(pending[0])
		switch {
		case seen[name]:
		case isParam && p.date() == nil:
			pending = append(pending, placeholder.FindAllString(p.text, -1)...)
		case !isParam && !it.isVariable(name):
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
	dateLike = regexp.MustCompile(`^\s*(?:\d+[-/]\d+[-/]\d+|(?:19|20)\d\d[-/][01]\d|\d+[-/]0\d|0\d[-/]\d+)\s*$`)
	bareDate = regexp.MustCompile(`(?:^|[^\w./-])((?:19|20)\d\d[-/](?:(?:0?[1-9]|1[0-2])[-/][0-3]?\d|0[1-9]))\b`)
)

// checkBareDates refuses a date with no quotes: values (2026-12-28) stores 1986.
func (it item) checkBareDates(s *Spec, field, script string, engine Engine) {
	seen := map[string]bool{}
	for _, found := range placeholder.FindAllString(bareCode(script, engine), -1) {
		_, p, isParam := s.param(found)
		if isParam && !seen[found] && dateLike.MatchString(p.at(s.Timezone, sampleTimes)) {
			it.refuse(field, "sql: %s gives a date with no quotes, which the server would take for arithmetic; "+
				"write '%[1]s'", found)
			return
		}
		seen[found] = true
	}
	rendered := s.Render(script, sampleTimes)
	if bareDate.MatchString(bareCode(rendered, engine)) {
		it.refuse(field, "sql: it has a date with no quotes, which the server would take for arithmetic; "+
			"put quotes around it or, if arithmetic is meant, spaces around its signs")
	}
}
