package task

import (
	"slices"
	"strings"
)

// Hidden stands in a task for a value that its reader may not see.
const Hidden = "***hidden***"

// View is how much of a task a reader sees. The zero View shows all of it.
type View struct {
	// Mask, if it is set, makes this the view of someone who may not apply. It puts
	// its second argument in place of the secrets that the daemon knows.
	Mask func(text, with string) string
	// Outline makes this the view of another team, which sees when a task runs but not what it does.
	Outline bool
}

// Show returns the task as the reader may see it. It does not change s.
func (v View) Show(s *Spec) *Spec {
	if v.Outline {
		return s.outline()
	}
	if v.Mask == nil {
		return s
	}
	h := hider{View: v, credentials: s.Credentials()}
	shown := *s
	shown.Notes = v.Notes(s.Notes)
	shown.Env = mapValues(s.Env, func(_, _ string) string { return Hidden })
	shown.Meta = mapValues(s.Meta, h.named)
	shown.Params = mapValues(s.Params, func(name string, p Param) Param {
		switch {
		case p.date() != nil:
			return p
		case slices.Contains(h.credentials, p.text) || s.isInHeader(name):
			return Param{text: Hidden}
		}
		return Param{text: h.named(name, p.text)}
	})
	shown.Steps = slices.Clone(s.Steps)
	for _, b := range shown.Bodies() {
		h.hideIn(b)
	}
	shown.Wait = slices.Clone(s.Wait)
	for i := range shown.Wait {
		h.hideInCondition(&shown.Wait[i])
	}
	shown.Vars = mapValues(s.Vars, func(name string, v Var) Var {
		if v.Default != nil {
			v.Default = new(h.named(name, *v.Default))
		}
		return v
	})
	return &shown
}

// outline names what it keeps, so that a new key is hidden until it is added here.
func (s *Spec) outline() *Spec {
	return &Spec{
		Name: s.Name, RenamedFrom: s.RenamedFrom, Owner: s.Owner, Tags: s.Tags,
		Timing: s.Timing, ParentSchedule: s.ParentSchedule, Calendar: s.Calendar, Depends: s.Depends, WrittenDepends: s.WrittenDepends,
		Queue: s.Queue, Priority: s.Priority, Retries: s.Retries, RetryDelay: s.RetryDelay, Timeout: s.Timeout, Deadline: s.Deadline,
		Catchup: s.Catchup, Overlap: s.Overlap, OnLost: s.OnLost, Backfill: s.Backfill, Frozen: s.Frozen, Results: s.Results,
	}
}

// Notes returns those of a task as the reader may see them.
func (v View) Notes(notes Notes) Notes {
	if v.Outline {
		return Notes{}
	}
	if v.Mask == nil {
		return notes
	}
	return Notes{Description: v.Mask(notes.Description, Hidden), Runbook: v.Mask(notes.Runbook, Hidden)}
}

// Values returns the variables of a job or an event as the reader may see them.
func (v View) Values(values map[string]string) map[string]string {
	if v.Outline {
		return nil
	}
	if v.Mask == nil {
		return values
	}
	return mapValues(values, hider{View: v}.named)
}

// Log returns a job's output as the reader may see it. Logs of the first release hold whole URLs.
func (v View) Log(text []byte) []byte {
	if v.Mask == nil {
		return text
	}
	return []byte(MaskURLs(string(text)))
}

// Diff lists the fields that really differ, with the values that the reader may see.
func (v View) Diff(from, to *Spec) []Difference {
	differences := Diff(from, to)
	if v.Outline {
		open := Diff(from.outline(), to.outline())
		if len(differences) > len(open) { // another team still learns that its parent's work has changed
			open = append(open, Difference{Field: "details", From: new(Hidden), To: new(Hidden)})
		}
		return open
	}
	if v.Mask == nil || len(differences) == 0 {
		return differences
	}
	old, next := v.Show(from).fields(), v.Show(to).fields()
	for i, d := range differences {
		differences[i] = Difference{Field: d.Field, From: old[d.Field], To: next[d.Field]}
	}
	return differences
}

func (s *Spec) isInHeader(param string) bool {
	return slices.ContainsFunc(s.bodiesAndChecks(), func(b *Body) bool {
		return b.HTTP != nil && strings.Contains(joinEntries(b.HTTP.Headers), "${"+param+"}")
	})
}

// hider hides the credentials of one task.
type hider struct {
	View
	credentials []string
}

func (h hider) text(text string) string {
	hide := func(string) string { return Hidden }
	text = replaceInURLs(text, hide)
	text = replaceTyped(text, hide)
	return h.Mask(text, Hidden)
}

func (h hider) named(name, value string) string {
	if IsCredential(name, value) {
		return Hidden
	}
	return h.text(value)
}

// hideIn changes copies of what b points to, since the original task shares that.
func (h hider) hideIn(b *Body) {
	b.Shell = h.text(b.Shell)
	b.SQL = h.text(b.SQL)
	if b.HTTP != nil {
		request := *b.HTTP
		request.URL = h.text(request.URL)
		request.Body = h.text(request.Body)
		request.Headers = mapValues(request.Headers, func(_, _ string) string { return Hidden })
		b.HTTP = &request
	}
	if b.Spark != nil {
		spark := *b.Spark
		spark.App = h.text(spark.App)
		spark.SQL = h.text(spark.SQL)
		spark.Conf = mapValues(spark.Conf, h.named)
		spark.Args = h.arguments(spark.Args)
		b.Spark = &spark
	}
	b.Command = h.arguments(b.Command)
}

func (h hider) arguments(typed []string) []string {
	shown := slices.Clone(typed)
	option := "" // the argument before, which may be one such as --password
	for i, arg := range typed {
		shown[i] = h.named(option, arg)
		option = arg
	}
	return shown
}

func (h hider) hideInCondition(c *Condition) {
	b := c.Body()
	h.hideIn(&b)
	c.Shell = b.Shell
	c.SQL = b.SQL
	c.HTTP = b.HTTP
}

func mapValues[T any](values map[string]T, change func(name string, value T) T) map[string]T {
	if values == nil {
		return nil
	}
	changed := make(map[string]T, len(values))
	for name, value := range values {
		changed[name] = change(name, value)
	}
	return changed
}

// checkHidden refuses a task that was exported by someone who could not see all of it.
func (it item) checkHidden(t *Task) {
	refuse := func(field, text string) {
		if strings.Contains(text, Hidden) {
			it.refuse(field, "%s holds %s in place of a value; "+
				"export it with a token that may apply, or put the value back", field, Hidden)
		}
	}
	refuse("description", t.Description)
	refuse("runbook", t.Runbook)
	for name, value := range t.Env {
		refuse("env."+name, value)
	}
	for name, value := range t.Meta {
		refuse("meta."+name, value)
	}
	for name, p := range t.Params {
		refuse("params."+name, p.text)
	}
	for name, v := range t.Vars {
		if v.Default != nil {
			refuse("vars."+name, *v.Default)
		}
	}
	for i := range t.Wait {
		refuse("wait", t.Wait[i].text())
	}
	if kinds := t.kinds(); len(kinds) > 0 {
		refuse(kinds[0], t.text())
	} else {
		refuse("steps", t.Text())
	}
}
