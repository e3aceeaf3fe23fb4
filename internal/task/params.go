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
	// Timeline is the task's. It may be zero unless NeedsTimeline holds.
	Timeline cycle.Timeline
}

// DayIn returns the task's own day that the job is for.
func (t Times) DayIn(zone cycle.Zone) cycle.Day { return cycle.DayOf(t.forDates(zone).Wall()) }

func (t Times) forDates(zone cycle.Zone) dateexpr.Job {
	return dateexpr.Job{Zone: zone, Scheduled: t.Scheduled, Started: t.Started, Workdays: t.Workdays, Timeline: t.Timeline}
}

// NeedsTimeline reports whether the dates of a job depend on more than its scheduled time.
func (s *Spec) NeedsTimeline(scheduled time.Time) bool {
	return s.Timezone.SkipsTo(scheduled) || s.Uses(dateexpr.PreviousFire)
}

// Uses reports whether one of the task's parameters has a step.
func (s *Spec) Uses(step dateexpr.StepName) bool {
	for _, p := range s.Params {
		if date := p.date(); date != nil && date.Has(step) {
			return true
		}
	}
	return false
}

// sampleTimes fills in parameters where only the form of the result matters.
var sampleTimes = Times{Scheduled: time.Unix(1e9, 0), Started: time.Unix(1e9, 0)}

func (p Param) at(zone cycle.Zone, times Times) string {
	if date := p.date(); date != nil {
		return date.Evaluate(times.forDates(zone))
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

// placeholderName returns the NAME of ${NAME}.
func placeholderName(placeholder string) string { return placeholder[2 : len(placeholder)-1] }

// param looks up a placeholder among the task's parameters, and then among the system's.
func (s *Spec) param(placeholder string) (name string, p Param, found bool) {
	name = placeholderName(placeholder)
	if own, found := s.Params[name]; found {
		return name, own, true
	}
	text, found := dateexpr.SystemParam(name)
	return name, Param{text: text}, found
}

// namesParam reports whether Render would change text.
func (s *Spec) namesParam(text string) bool {
	return slices.ContainsFunc(placeholder.FindAllString(text, -1), func(found string) bool {
		_, _, ok := s.param(found)
		return ok
	})
}

// Environment returns the variables that the task gives one of its commands: its env and,
// for a strict script, those of its parameters that can be variables.
func (s *Spec) Environment(b Body, times Times) map[string]string {
	env := make(map[string]string, len(s.Env))
	for name, p := range s.Params {
		if b.Strict() && IsVariable(name) && fitsEnvironment(name, p.text) {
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
	params := s.paramsNamedIn(s.Text())
	for i := range s.Wait {
		maps.Copy(params, s.paramsNamedIn(s.Wait[i].text()))
	}
	maps.Copy(params, s.Params)
	return params
}

// paramsNamedIn returns the parameters, the task's own or the system's, that a text names.
func (s *Spec) paramsNamedIn(text string) map[string]Param {
	params := map[string]Param{}
	for _, found := range placeholder.FindAllString(text, -1) {
		if name, p, isParam := s.param(found); isParam {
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
