package workflow

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/task"
)

// Matcher finds the dependencies that wait for the jobs that another scheduler's rule would. It tries them on a year of
// the child's times, since whether a match is right depends on both schedules.
type Matcher struct {
	Now   time.Time
	found map[string]Match
}

func newMatcher(now time.Time) *Matcher { return &Matcher{Now: now, found: map[string]Match{}} }

// Rule is another scheduler's.
type Rule struct {
	// Name is the same for rules that are.
	Name string
	// Parents returns the times of the parent that one of the child waits for, in order.
	// isWhole is false if the child would also wait for a run that never comes.
	Parents func(child, parent cycle.Timeline, at time.Time) (times []time.Time, isWhole bool)
	// Likely are the lists of dependencies that a person would try first.
	Likely [][]task.Dependency
}

// Match is what a Matcher has found. Its dependencies name no task, and are nil if none will do.
type Match struct {
	Dependencies []task.Dependency
	// WaitsForMore says that they also wait for some other jobs, but for none that is later.
	WaitsForMore bool
	// HasGaps says that the other scheduler would sometimes wait in vain.
	HasGaps bool
}

// DiffersAtGaps is for a Match with HasGaps.
const DiffersAtGaps Difference = "on some days it would have waited for a run that never comes, and now it does not"

type sample struct {
	at      time.Time
	parents []time.Time
}

// Endless returns the times that a timing would have if it had no first day and no last.
func Endless(timing cycle.Timing) cycle.Timeline {
	timing.End = nil
	if !slices.ContainsFunc(timing.Schedule, isInterval) { // those count from the start
		timing.Start = nil
	}
	return cycle.Always(cycle.NewSchedule(timing, nil))
}

func isInterval(c cycle.Cron) bool { return strings.HasPrefix(c.String(), "@every") }

// Match takes two timings that have schedules.
func (m *Matcher) Match(childTiming, parentTiming cycle.Timing, rule Rule) Match {
	key := fmt.Sprint(keyOf(childTiming), keyOf(parentTiming), rule.Name)
	match, isKnown := m.found[key]
	if !isKnown {
		match = m.search(Endless(childTiming), Endless(parentTiming), rule)
		m.found[key] = match
	}
	return match
}

func keyOf(timing cycle.Timing) string {
	if timing.Start != nil && slices.ContainsFunc(timing.Schedule, isInterval) {
		return fmt.Sprint(timing.Schedule, timing.Timezone, *timing.Start)
	}
	return fmt.Sprint(timing.Schedule, timing.Timezone)
}

// sampleTimes returns the next times, and then about one a day for a year, each an hour later in its day.
func (m *Matcher) sampleTimes(of cycle.Timeline) []time.Time {
	const nextTimes, days = 30, 370
	times := of.Next(m.Now, nextTimes)
	for day := range days {
		from := m.Now.Add(time.Duration(day) * 25 * time.Hour)
		if len(times) > 0 && from.After(times[len(times)-1]) {
			times = append(times, of.Next(from, 1)...)
		}
	}
	return times
}

func (m *Matcher) search(child, parent cycle.Timeline, rule Rule) (match Match) {
	var samples []sample
	for _, at := range m.sampleTimes(child) {
		parents, isWhole := rule.Parents(child, parent, at)
		match.HasGaps = match.HasGaps || !isWhole
		if len(parents) > 0 {
			samples = append(samples, sample{at: at, parents: parents})
		}
	}
	if len(samples) == 0 {
		return match
	}
	candidates := slices.Concat(rule.Likely, [][]task.Dependency{{{}}, {{Match: cycle.Previous}}, byOffsets(samples[0])})
	for _, mayWaitForMore := range []bool{false, true} {
		for _, candidate := range candidates {
			misfits := func(s sample) bool { return !fits(candidate, child, parent, s, mayWaitForMore) }
			if !slices.ContainsFunc(samples, misfits) {
				match.Dependencies = candidate
				match.WaitsForMore = mayWaitForMore
				return match
			}
		}
	}
	return match
}

// byOffsets names each of a sample's parents by how far it lies from the child.
func byOffsets(s sample) (dependencies []task.Dependency) {
	for _, parent := range s.parents {
		dependencies = append(dependencies, task.Dependency{Offset: Offset(parent.Sub(s.at))})
	}
	return dependencies
}

// Offset returns one whose whole days follow the calendar.
func Offset(length time.Duration) (offset cycle.Offset) {
	const day = 24 * time.Hour
	if length == 0 {
		return offset
	}
	sign := "+"
	if length < 0 {
		sign = "-"
	}
	length = length.Abs()
	_ = offset.UnmarshalText(fmt.Appendf(nil, "%s%dd%s", sign, length/day, length%day)) // one that is too long then fits nothing
	return offset
}

func fits(candidate []task.Dependency, child, parent cycle.Timeline, s sample, mayWaitForMore bool) bool {
	last := slices.MaxFunc([]time.Time{s.at, s.parents[len(s.parents)-1]}, time.Time.Compare)
	var windows []cycle.Span
	for _, d := range candidate {
		if d.Match == "" {
			d.Match = cycle.Latest
		}
		windows = append(windows, d.On(parent).Window(child, s.at))
	}
	for _, wanted := range s.parents {
		if !slices.ContainsFunc(windows, func(w cycle.Span) bool { return w.Holds(wanted) }) {
			return false
		}
	}
	for _, window := range windows {
		if mayWaitForMore {
			window = window.Within(cycle.Span{From: last.Add(time.Second), To: window.To})
		}
		for at := range parent.Each(window) {
			if !slices.ContainsFunc(s.parents, at.Equal) {
				return false
			}
		}
	}
	return true
}

// DependByMatch adds a match's dependencies to a task, with the parent and the rule of a model.
func (t *Task) DependByMatch(model task.Dependency, match Match) {
	for _, d := range match.Dependencies {
		d.Task = model.Task
		d.Rule = model.Rule
		t.DependOn(d)
	}
}
