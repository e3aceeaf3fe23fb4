package task

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"taierd/internal/cycle"
)

// dateParam is a parameter's date expression, parsed.
type dateParam struct {
	base  base
	steps []dateStep // come before value
	value dateExpr
}

// base is the time that an expression starts from.
type base int

const (
	scheduled base = iota // $[...]
	dayBefore             // ${...}
	started               // $(...)
)

// dateBase reports whether text is wrapped whole in the brackets of a date expression, and in which.
func dateBase(text string) (_ base, isDate bool) {
	switch {
	case strings.HasPrefix(text, "${$}"):
	case strings.HasPrefix(text, "$[") && strings.HasSuffix(text, "]"):
		return scheduled, true
	case strings.HasPrefix(text, "${") && strings.HasSuffix(text, "}"):
		return dayBefore, true
	case strings.HasPrefix(text, "$(") && strings.HasSuffix(text, ")"):
		return started, true
	}
	return 0, false
}

// parsedDates remembers the expressions in use. A parsed one takes some forty times
// the memory of its text, so tasks share it rather than keep their own.
var (
	parsedDates     sync.Map
	parsedDateBytes atomic.Int64
)

const maxParsedDateBytes = 1 << 20

// parseDateParam returns nil for literal text.
func parseDateParam(text string) (*dateParam, error) {
	text = strings.TrimSpace(text)
	from, isDate := dateBase(text)
	if !isDate {
		return nil, nil
	}
	if known, ok := parsedDates.Load(text); ok {
		return known.(*dateParam), nil
	}
	inner := strings.TrimSpace(text[2 : len(text)-1])
	if system, ok := systemParams[inner]; ok && from == dayBefore {
		return parseDateParam(system.text)
	}
	date := &dateParam{base: from}
	var err error
	date.value, err = parseDateExpr(inner)
	if err != nil && strings.Contains(inner, "|") {
		date.steps, date.value, err = parseSteps(inner)
	}
	if err != nil {
		return nil, fmt.Errorf("%q is not a date expression: %w", text, err)
	}
	if parsedDateBytes.Add(int64(len(text))) > maxParsedDateBytes {
		parsedDates.Clear()
		parsedDateBytes.Store(0)
	}
	parsedDates.Store(text, date)
	return date, nil
}

func (d *dateParam) at(zone cycle.Zone, times Times) string {
	t := times.Scheduled
	switch d.base {
	case started:
		t = times.Started
	case dayBefore:
		t = shift{days: -1}.apply(zone, t)
	case scheduled:
	}
	for _, step := range d.steps {
		t = step(zone, times.Workdays, t)
	}
	return d.value(zone, t)
}
