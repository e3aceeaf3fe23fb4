package task

import (
	"maps"
	"slices"
	"strings"

	"taierd/internal/task/dateexpr"
	"taierd/internal/task/shellcode"
)

// QuoteSlips rewrites the text that Check would take for a slip, so that it means on purpose what it did.
// That is for importers, whose source has been running as it is. It reports whether it changed anything.
func (s *Spec) QuoteSlips() (changed bool) {
	q := &quoter{spec: s, isScript: s.Shell != ""}
	if q.isScript {
		q.exportUnexpanded()
		q.quoteVariables()
	} else {
		q.dropUnbracedParams()
	}
	use := s.dateUse()
	for name, p := range s.Params {
		use.Name = name
		s.Params[name] = q.markSlip(q.param(p), use)
	}
	s.Env = mapValues(s.Env, func(_, text string) string { return q.value(text) })
	s.Shell = q.body(s.Shell)
	s.SQL = q.body(s.SQL)
	if spark := s.Spark; spark != nil {
		spark.App = q.body(spark.App)
		spark.SQL = q.body(spark.SQL)
		spark.Conf = mapValues(spark.Conf, func(_, text string) string { return q.body(text) })
		for i, arg := range spark.Args {
			spark.Args[i] = q.body(arg)
		}
	}
	return q.changed
}

// quoter rewrites the texts of one task.
type quoter struct {
	spec     *Spec
	isScript bool
	changed  bool
}

// quote writes the dollar sign that starts a text as ${$}.
func (q *quoter) quote(text string) string {
	q.changed = true
	return "${$}" + text[1:]
}

// exportUnexpanded moves into the script the variables whose values look as if they were expanded, such as ~/data.
func (q *quoter) exportUnexpanded() {
	s := q.spec
	firstLine, rest, _ := strings.Cut(s.Shell, "\n")
	if s.Strict() || !s.isShellScript() {
		return
	}
	var exports strings.Builder
	kept := maps.Clone(s.Env)
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if s.unexpandedIn(name) != "" {
			exports.WriteString("export " + name + "=" + shellcode.Quote(s.Env[name]) + "\n")
			delete(kept, name)
			q.changed = true
		}
	}
	s.Env = kept
	s.Shell = firstLine + "\n" + exports.String() + rest
}

// quoteVariables keeps $day and ${DAY} the shell's variables, where day is a parameter.
func (q *quoter) quoteVariables() {
	s := q.spec
	empty := s.emptyVariables(&s.Body)
	miscased := s.miscasedVariables(&s.Body)
	s.Shell = plainVariable.ReplaceAllStringFunc(s.Shell, func(found string) string {
		name := strings.Trim(found, "${}")
		if slices.Contains(miscased, name) || slices.Contains(empty, name) && found == "$"+name {
			return q.quote("${" + name + "}")
		}
		return found
	})
}

// dropUnbracedParams removes each parameter that the body names only as $day.
// It was never filled in, and once it is gone, Check takes $day for plain text.
func (q *quoter) dropUnbracedParams() {
	text := q.spec.text()
	for _, found := range unbraced.FindAllStringSubmatch(text, -1) {
		name := found[1]
		if _, isParam := q.spec.Params[name]; isParam && !strings.Contains(text, "${"+name+"}") {
			delete(q.spec.Params, name)
			q.changed = true
		}
	}
}

// param gives an offset with no unit the one that it has in Taier, seconds.
func (q *quoter) param(p Param) Param {
	if p.date() == nil {
		return Param{text: q.value(p.text)}
	}
	at := unclearUnit.FindStringSubmatchIndex(p.text)
	if at == nil {
		return p
	}
	q.changed = true
	offset := strings.TrimRightFunc(p.text[at[2]:at[3]], func(r rune) bool { return r < '0' || r > '9' })
	return Param{text: p.text[:at[2]] + offset + "s" + p.text[at[3]:]}
}

// markSlip keeps a date expression that looks like a slip.
func (q *quoter) markSlip(p Param, use dateexpr.Use) Param {
	if date := p.date(); date == nil || date.Slip(use) == nil {
		return p
	}
	q.changed = true
	return Param{text: dateexpr.MarkOnPurpose(p.text)}
}

// value rewrites the value of a parameter or of a variable.
func (q *quoter) value(text string) string {
	text = strayDate.ReplaceAllStringFunc(text, q.quote)
	return q.placeholders(text, func(_ string, isParam bool) bool { return isParam || !q.isScript })
}

// body rewrites one text of the body. A script keeps its other ${NAME}s, which are for the shell.
func (q *quoter) body(text string) string {
	text = q.placeholders(text, func(name string, isParam bool) bool {
		return !isParam && (!q.isScript || strings.HasPrefix(name, "bdp."))
	})
	if !q.isScript {
		text = nearPlaceholder.ReplaceAllStringFunc(text, func(found string) string {
			if placeholder.MatchString(found) {
				return found
			}
			return q.quote(found)
		})
	}
	return q.dates(text)
}

// placeholders quotes each ${NAME} for which wanted is true.
func (q *quoter) placeholders(text string, wanted func(name string, isParam bool) bool) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		if name, _, isParam := q.spec.param(found); wanted(name, isParam) {
			return q.quote(found)
		}
		return found
	})
}

// dates quotes what looks like a date expression, but leaves alone a parameter whose name looks like a date.
func (q *quoter) dates(text string) string {
	pattern := strayDate
	if q.isScript {
		pattern = scriptDate
	}
	var out strings.Builder
	done := 0
	for _, at := range pattern.FindAllStringIndex(text, -1) {
		if !q.spec.startsWithParam(text[at[0]:]) {
			out.WriteString(text[done:at[0]] + q.quote(text[at[0]:at[1]]))
			done = at[1]
		}
	}
	return out.String() + text[done:]
}

func (s *Spec) startsWithParam(text string) bool {
	const longestPlaceholder = 256
	end := strings.IndexByte(text[:min(len(text), longestPlaceholder)], '}')
	if end < 0 || !strings.HasPrefix(text, "${") {
		return false
	}
	_, _, isParam := s.param(text[:end+1])
	return isParam
}
