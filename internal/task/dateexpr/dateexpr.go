// Package dateexpr parses and evaluates the date expressions of parameters, such as $[yyyyMMdd-1].
package dateexpr

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"taierd/internal/cycle"
)

// systemParams are the parameters that every task has, by Taier's names.
var systemParams = map[string]string{
	"bdp.system.bizdate":     "$[yyyyMMdd-1]",
	"bdp.system.bizdate2":    "$[yyyy-MM-dd-1]",
	"bdp.system.cyctime":     "$[yyyyMMddHHmmss]",
	"bdp.system.currmonth":   "$[yyyyMM]",
	"bdp.system.premonth":    "$[yyyyMM-1]",
	"bdp.system.runtime":     "$(yyyyMMddHHmmss)",
	"bdp.system.currenttime": "$(yyyyMMddHHmmss)",
}

// SystemParam returns the expression of a parameter that every task has.
func SystemParam(name string) (text string, known bool) {
	text, known = systemParams[name]
	return text, known
}

// SystemParamNames lists the parameters that every task has.
func SystemParamNames() iter.Seq[string] { return maps.Keys(systemParams) }

// Expr is a parsed date expression.
type Expr struct {
	base   base
	steps  []step // applied in order, before format
	format zonedFormat

	// These are for Slip.
	fields  fields
	minutes int // of its offset in minutes, if it has one
	slip    error
}

// base is the time that an expression starts from. Its brackets say which.
type base int

const (
	scheduledTime base = iota // $[...]
	dayBefore                 // ${...}
	startTime                 // $(...)
)

// Is reports whether text is wrapped whole in the brackets of a date expression.
func Is(text string) bool {
	_, isDate := baseOf(strings.TrimSpace(text))
	return isDate
}

func baseOf(text string) (_ base, isDate bool) {
	switch {
	case strings.HasPrefix(text, "${$}"): // an escaped dollar sign
		return 0, false
	case strings.HasPrefix(text, "$[") && strings.HasSuffix(text, "]"):
		return scheduledTime, true
	case strings.HasPrefix(text, "${") && strings.HasSuffix(text, "}"):
		return dayBefore, true
	case strings.HasPrefix(text, "$(") && strings.HasSuffix(text, ")"):
		return startTime, true
	}
	return 0, false
}

// cache remembers the expressions in use. A parsed one takes some forty times
// the memory of its text, so tasks share it rather than keep their own.
var (
	cache       sync.Map
	cachedBytes atomic.Int64
)

const maxCachedBytes = 1 << 20

// Parse reads a parameter's value. It returns nil for literal text.
func Parse(text string) (*Expr, error) {
	text = strings.TrimSpace(text)
	from, isDate := baseOf(text)
	if !isDate {
		return nil, nil
	}
	if known, ok := cache.Load(text); ok {
		return known.(*Expr), nil
	}
	inner := strings.TrimSpace(text[2 : len(text)-1])
	if system, ok := systemParams[inner]; ok && from == dayBefore {
		return Parse(system)
	}
	expr, err := parseInner(inner)
	if err != nil {
		return nil, fmt.Errorf("%q is not a date expression: %w", text, err)
	}
	expr.base = from
	if cachedBytes.Add(int64(len(text))) > maxCachedBytes {
		cache.Clear()
		cachedBytes.Store(0)
	}
	cache.Store(text, expr)
	return expr, nil
}

// endsOnPurpose is the one step that may also follow Taier's forms.
var endsOnPurpose = regexp.MustCompile(`(?i)\s*\|\s*` + string(OnPurpose) + `$`)

// parseInner reads what stands between the brackets.
func parseInner(text string) (*Expr, error) {
	unmarked := endsOnPurpose.ReplaceAllString(text, "")
	expr, err := parseTaierForm(unmarked)
	switch {
	case err != nil && strings.Contains(text, "|"):
		return parseSteps(text)
	case err == nil && unmarked != text:
		expr.steps = []step{{name: OnPurpose, move: stay}}
	}
	return expr, err
}

// Job is what an expression is evaluated for.
type Job struct {
	Zone               cycle.Zone
	Scheduled, Started time.Time
	Workdays           *cycle.Calendar // the task's calendar, or nil
	Timeline           cycle.Timeline  // the task's, or zero if it is not known
}

// Wall returns the job's scheduled time as its schedule asked for it.
func (j Job) Wall() time.Time {
	if j.Timeline.IsZero() || !j.Zone.SkipsTo(j.Scheduled) {
		return j.Zone.In(j.Scheduled)
	}
	return j.Timeline.Wall(j.Scheduled)
}

// Evaluate returns the expression's value for one job.
func (e *Expr) Evaluate(job Job) string {
	at := moment{wall: job.Wall(), instant: job.Scheduled}
	switch e.base {
	case scheduledTime:
	case dayBefore:
		at = at.shifted(shift{days: -1})
	case startTime:
		at = momentOf(job.Zone.In(job.Started))
	}
	for _, step := range e.steps {
		at = step.move(job, at)
	}
	return e.format(at.zone(), at.wall)
}

// Has reports whether the expression has a step.
func (e *Expr) Has(name StepName) bool {
	return slices.ContainsFunc(e.steps, func(s step) bool { return s.name == name })
}

// IsOfStart reports whether the expression starts from the time at which an attempt starts.
func (e *Expr) IsOfStart() bool { return e.base == startTime }
