package task

import (
	"maps"
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/task/dateexpr"
)

// repeatKey is all that decides whether a parameter repeats itself when the clocks go back.
type repeatKey struct {
	zone  cycle.Zone
	param Param
}

// checkDateParams checks what a task's date expressions need of its schedule.
func (it item) checkDateParams(t *Task) {
	if it.misread() {
		return
	}
	if t.Uses(dateexpr.PreviousFire) && !t.IsScheduled() && !t.FollowsParent() {
		it.refuse("params", "previous_fire needs a schedule, and it has none")
	}
	if t.Timezone == cycle.UTC || !t.Fires().FiresInRepeatedHour() {
		return
	}
	params := t.allParams()
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if day, repeats := it.repeatedOn(t.Timezone, params[name]); repeats {
			it.warn("params."+name, "%s has the same value for two of its jobs on %s, when the clocks go back in %s; "+
				"read the time in UTC with the step utc, as in $[yyyyMMddHH | utc]", name, day, t.Timezone)
		}
	}
}

// repeatedOn returns the next day on which a parameter that differs from hour to hour has one value in two hours.
func (k *checker) repeatedOn(zone cycle.Zone, p Param) (_ cycle.Day, repeats bool) {
	date := p.date()
	if date == nil || date.IsOfStart() {
		return 0, false
	}
	key := repeatKey{zone: zone, param: p}
	if _, known := k.repeats[key]; !known {
		const week = 7 * 24 * time.Hour
		k.repeats[key] = nil
		change, found := zone.NextRepeat(k.Today)
		if found && p.repeatsAround(zone, change) && !p.repeatsAround(zone, change.Add(-week)) {
			k.repeats[key] = new(zone.Day(change))
		}
	}
	if day := k.repeats[key]; day != nil {
		return *day, true
	}
	return 0, false
}

// repeatsAround reports whether a parameter has one value in two hours running, within a day of a time.
func (p Param) repeatsAround(zone cycle.Zone, middle time.Time) bool {
	last := ""
	for hour := -24; hour <= 24; hour++ {
		at := middle.Add(time.Duration(hour) * time.Hour)
		value := p.at(zone, Times{Scheduled: at, Started: at})
		if value == last {
			return true
		}
		last = value
	}
	return false
}
