package task

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/task/dateexpr"
	"taierd/internal/words"
)

// What a checked Set says by itself, with no server to ask.

// Unknowns says what a preview cannot know, since it is defined outside the Set.
func (s *Set) Unknowns() (notes []string) {
	g := newGraph(s, &Set{})
	var followers []string
	calendars := map[string]bool{}
	for _, t := range g.tasks {
		if !t.IsScheduled() && g.followsUnknown(t) {
			followers = append(followers, t.Name)
		}
		if t.Calendar != "" && g.calendars[t.Calendar] == nil {
			calendars[t.Calendar] = true
		}
	}
	if followers != nil {
		notes = append(notes, "these tasks take their schedules from external ones, so their jobs are left out: "+words.List(followers, 10))
	}
	if len(calendars) > 0 {
		names := words.List(slices.Sorted(maps.Keys(calendars)), 10)
		notes = append(notes, "these calendars are external, so they leave out no day here, and workdays are Monday to Friday: "+names)
	}
	return notes
}

// Find returns the task of some name.
func (s *Set) Find(typed string) (*Spec, error) {
	g := newGraph(s, &Set{})
	i, exists := g.index[Name(typed)]
	if !exists {
		return nil, fmt.Errorf("these files define no task %.128q%s", typed, words.Suggest(typed, maps.Keys(g.index)))
	}
	return g.tasks[i], nil
}

// TimesOf returns those of a job of one of the Set's tasks. It refuses one whose dates depend on what the Set lacks.
func (s *Set) TimesOf(t *Spec, scheduled, started time.Time) (Times, error) {
	g := newGraph(s, &Set{})
	times := Times{Scheduled: scheduled, Started: started, Workdays: g.calendars[t.Calendar]}
	lacksCalendar := t.Calendar != "" && times.Workdays == nil
	switch {
	case lacksCalendar && t.usesCalendar():
		return times, fmt.Errorf("the dates of task %q depend on the calendar %q; also give the file that defines it", t.Name, t.Calendar)
	case t.Uses(dateexpr.PreviousFire) && !t.IsScheduled():
		return times, fmt.Errorf("the dates of task %q depend on its parent's schedule; also give the file that defines that", t.Name)
	case t.IsScheduled():
		times.Timeline = cycle.Always(cycle.NewSchedule(t.Fires(), times.Workdays))
	}
	return times, nil
}

func (s *Spec) usesCalendar() bool {
	return s.Uses(dateexpr.PreviousFire) || slices.ContainsFunc(dateexpr.WorkdaySteps, s.Uses)
}

// GivenValues returns the variables of a job that has no parent and has waited for nothing.
func (s *Spec) GivenValues(given map[string]string) (Variables, error) {
	if err := CheckGiven(given); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, isDeclared := s.Vars[name]; !isDeclared {
			return nil, fmt.Errorf("task %q has no variable %s%s", s.Name, name, words.Suggest(name, maps.Keys(s.Vars)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Vars)) {
		if _, isGiven := given[name]; !isGiven && s.Vars[name].Default == nil {
			return nil, fmt.Errorf("variable %s has no default, and no parent or event gives it a value here; give --var %[1]s=VALUE", name)
		}
	}
	values, err := s.ResolveVars(ValueSources{Given: given})
	if err == nil && s.WaitsFor(OnFile) {
		values[VarFiles] = ""
	}
	return values, err
}

// AtFirstOfDay moves times from the start of a day to the task's first scheduled time in it, if it has one.
func (t Times) AtFirstOfDay(zone cycle.Zone) Times {
	if t.Timeline.IsZero() {
		return t
	}
	if next := t.Timeline.ScheduledTimes(t.Scheduled, zone.Start(zone.Day(t.Scheduled)+1)); len(next) > 0 {
		t.Scheduled = next[0]
	}
	return t
}
