package task

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/task/dateexpr"
)

// Param is a parameter's value: literal text, or one of Taier's date expressions.
// It holds only its text, since one apply may have millions.
type Param struct{ text string }

// IsSystemParam reports whether every task has a parameter of that name.
func IsSystemParam(name string) bool {
	_, known := dateexpr.SystemParam(name)
	return known
}

// MarshalText writes the value as it was typed.
func (p Param) MarshalText() ([]byte, error) { return []byte(p.text), nil }

// UnmarshalText takes what is wrapped whole in $[], ${} or $() as a date expression.
func (p *Param) UnmarshalText(text []byte) error {
	p.text = string(text)
	_, err := dateexpr.Parse(p.text)
	return err
}

// date returns the parameter's date expression, or nil for literal text.
func (p Param) date() *dateexpr.Expr {
	date, _ := dateexpr.Parse(p.text) // it was checked when it was read
	return date
}

// Times are what parameters come from.
type Times struct {
	Scheduled, Started time.Time
	Workdays           *cycle.Calendar // the task's calendar, if it has one
}

// someTime fills in parameters where only the form of the result matters.
var someTime = Times{Scheduled: time.Unix(1e9, 0), Started: time.Unix(1e9, 0)}

func (p Param) at(zone cycle.Zone, times Times) string {
	if date := p.date(); date != nil {
		return date.Evaluate(zone, times.Workdays, times.Scheduled, times.Started)
	}
	return Literal(p.text)
}

var (
	placeholder = regexp.MustCompile(`\$\{[\pL\pM\pN_.-]+\}`)
	// literalDollar is how an author writes on purpose what would be taken for a placeholder or a date.
	literalDollar = regexp.MustCompile(`\$\{\$\}([\[{(])`)
)

// Literal turns each ${$} that stands before a bracket into a dollar sign.
func Literal(text string) string {
	if !strings.Contains(text, "${$}") {
		return text
	}
	return literalDollar.ReplaceAllString(text, "$$$1")
}

func (s *Spec) param(placeholder string) (name string, p Param, ok bool) {
	name = placeholder[2 : len(placeholder)-1]
	if p, ok = s.Params[name]; !ok {
		p.text, ok = dateexpr.SystemParam(name)
	}
	return name, p, ok
}

// Render fills in the parameters that text names, in one pass. Any other ${...}
// is left for the shell.
func (s *Spec) Render(text string, times Times) string { return s.render(text, times, pasting{}) }

// syntax knows the places in a text where a parameter stands as a value.
type syntax interface {
	// read is given all that is written, piece by piece.
	read(text string)
	// escape returns a value as it must be written at this place, before the rest of the text.
	escape(value, rest string) string
}

// pasting is the syntax of a text in which nothing is escaped.
type pasting struct{}

func (pasting) read(string)                   {}
func (pasting) escape(value, _ string) string { return value }

func (s *Spec) render(text string, times Times, in syntax) string {
	values := map[string]string{} // a date is worked out once, however often it is named
	var out strings.Builder
	write := func(piece string) {
		out.WriteString(piece)
		in.read(piece)
	}
	done := 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		name, p, isParam := s.param(text[at[0]:at[1]])
		if !isParam {
			continue
		}
		if _, known := values[name]; !known {
			values[name] = p.at(s.Timezone, times)
		}
		write(Literal(text[done:at[0]]))
		done = at[1]
		write(s.aroundVariables(values[name], func(piece string) string { return in.escape(piece, text[done:]) }))
	}
	write(Literal(text[done:]))
	return out.String()
}

// aroundVariables escapes a value but for the variables that it names, which are filled in and escaped later.
func (s *Spec) aroundVariables(value string, escape func(string) string) string {
	var out strings.Builder
	done := 0
	for _, at := range placeholder.FindAllStringIndex(value, -1) {
		found := value[at[0]:at[1]]
		if name := found[2 : len(found)-1]; strings.HasPrefix(name, "TAIER_") || slices.Contains(s.Secrets, name) {
			out.WriteString(escape(value[done:at[0]]) + found)
			done = at[1]
		}
	}
	return out.String() + escape(value[done:])
}

// namesParam reports whether Render would change text.
func (s *Spec) namesParam(text string) bool {
	return slices.ContainsFunc(placeholder.FindAllString(text, -1), func(found string) bool {
		_, _, ok := s.param(found)
		return ok
	})
}

// RenderBody fills in the parameters wherever a body names them.
func (s *Spec) RenderBody(b Body, times Times) Body {
	render := func(text string) string { return s.Render(text, times) }
	values := func(typed map[string]string) map[string]string {
		filled := map[string]string{}
		for name, value := range typed {
			filled[name] = render(value)
		}
		return filled
	}
	b.Shell, b.SQL = render(b.Shell), render(b.SQL)
	if h := b.HTTP; h != nil {
		filled := *h
		filled.URL = s.render(h.URL, times, &urlSyntax{})
		filled.Headers, filled.Body = values(h.Headers), render(h.Body)
		filled.Body = s.render(h.Body, times, filled.bodySyntax())
		b.HTTP = &filled
	}
	if k := b.Spark; k != nil {
		b.Spark = &Spark{App: render(k.App), Class: render(k.Class), SQL: render(k.SQL), Conf: values(k.Conf)}
		for _, arg := range k.Args {
			b.Spark.Args = append(b.Spark.Args, render(arg))
		}
	}
	return b
}

// Command writes the task's body, or its steps' bodies, as they run at some times.
func (s *Spec) Command(times Times) string {
	filled := Spec{Body: s.Body, Steps: slices.Clone(s.Steps)}
	for _, b := range filled.Bodies() {
		*b = s.RenderBody(*b, times)
	}
	return filled.Text()
}

// Environment returns the variables that the task gives one of its commands: its env and,
// for a strict script, those of its parameters that can be variables.
func (s *Spec) Environment(b Body, times Times) map[string]string {
	env := make(map[string]string, len(s.Env))
	for name, p := range s.Params {
		if b.Strict() && IsVariable(name) && len(name)+len(p.text)+2 <= maxVariableBytes {
			env[name] = p.at(s.Timezone, times)
		}
	}
	for name, value := range s.Env {
		env[name] = Literal(value)
	}
	return env
}

// Values returns the task's parameters, and the system ones that its body names.
func (s *Spec) Values(times Times) map[string]string {
	return valuesAt(s.allParams(), s.Timezone, times)
}

func (s *Spec) allParams() map[string]Param {
	params := map[string]Param{}
	maps.Copy(params, s.Params)
	for _, found := range placeholder.FindAllString(s.Text(), -1) {
		if name, p, ok := s.param(found); ok {
			params[name] = p
		}
	}
	return params
}

func valuesAt(params map[string]Param, zone cycle.Zone, times Times) map[string]string {
	values := make(map[string]string, len(params))
	for name, p := range params {
		values[name] = p.at(zone, times)
	}
	return values
}

// renderedSize estimates a body's size with its parameters filled in.
func (s *Spec) renderedSize(text string) int {
	size := len(text)
	for _, found := range placeholder.FindAllString(text, -1) {
		if _, p, ok := s.param(found); ok {
			size += len(p.text) - len(found)
		}
	}
	return size
}
