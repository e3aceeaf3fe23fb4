package task

import (
	"iter"
	"time"

	"taierd/internal/cycle"
)

// The limits on the schedules of one task. Each is expanded by itself before their fire times are joined.
const (
	maxSchedules  = 1_000
	maxDailyFires = 250_000 // by Timing.MostPerDay, in which a schedule of every second counts 90,000
)

// scheduleID stands for all the tasks that fire at the same times. Defaults can give one costly schedule to
// thousands of tasks, so what is worked out from a schedule is kept by this.
type scheduleID int

// sharedSchedule is what a graph knows of one scheduleID.
type sharedSchedule struct {
	timing     cycle.Timing
	calendar   *cycle.Calendar
	mostPerDay int
}

// timingKey is equal for equal timings.
func timingKey(t cycle.Timing) string {
	var key []byte
	for _, c := range t.Schedule {
		key = append(key, c.String()...)
		key = append(key, '\n')
	}
	key = append(key, t.Timezone.String()...)
	if t.Between != nil {
		window, _ := t.Between.MarshalText() // it cannot fail
		key = append(key, "\nbetween "+string(window)...)
	}
	if t.Start != nil {
		key = append(key, "\nstart "+t.Start.String()...)
	}
	if t.End != nil {
		key = append(key, "\nend "+t.End.String()...)
	}
	return string(key)
}

// scheduleTable holds the different schedules of a graph's tasks.
type scheduleTable struct {
	all []sharedSchedule
	ids map[scheduleKey]scheduleID

	built      map[scheduleID]*cycle.Schedule
	builtFires int // a built schedule keeps every time of day at which it fires
}

type scheduleKey struct {
	timing   string
	calendar *cycle.Calendar
}

// maxBuiltFires keeps the built schedules to about 100 MiB.
const maxBuiltFires = 20_000_000

func newScheduleTable() *scheduleTable {
	return &scheduleTable{ids: map[scheduleKey]scheduleID{}, built: map[scheduleID]*cycle.Schedule{}}
}

func (s *scheduleTable) add(timing cycle.Timing, calendar *cycle.Calendar) scheduleID {
	key := scheduleKey{timing: timingKey(timing), calendar: calendar}
	id, known := s.ids[key]
	if !known {
		id = scheduleID(len(s.all))
		s.ids[key] = id
		s.all = append(s.all, sharedSchedule{timing: timing, calendar: calendar, mostPerDay: timing.MostPerDay()})
	}
	return id
}

func (s *scheduleTable) schedule(id scheduleID) *cycle.Schedule {
	if s.built[id] == nil {
		if s.builtFires > maxBuiltFires {
			clear(s.built)
			s.builtFires = 0
		}
		s.built[id] = cycle.NewSchedule(s.all[id].timing, s.all[id].calendar)
		s.builtFires += s.all[id].mostPerDay
	}
	return s.built[id]
}

// timeline takes the schedule to have always been in force.
func (s *scheduleTable) timeline(id scheduleID) cycle.Timeline { return cycle.Always(s.schedule(id)) }

// fires yields the fire times in [from, to) in batches, so that a long range never takes much memory.
func (s *scheduleTable) fires(id scheduleID, from, to time.Time) iter.Seq[[]time.Time] {
	const batchFires = 100_000
	firesPerDay := max(s.all[id].mostPerDay, 1)
	days := max(batchFires/firesPerDay, 1)
	length := time.Duration(days) * 24 * time.Hour // at most 274 years, which a Duration holds
	return func(yield func([]time.Time) bool) {
		for start := from; start.Before(to); start = start.Add(length) {
			end := start.Add(min(length, to.Sub(start)))
			if !yield(s.schedule(id).Fires(start, end)) {
				return
			}
		}
	}
}
