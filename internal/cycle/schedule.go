package cycle

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"
)

// Timing is everything that a task says about when it fires, but its calendar.
type Timing struct {
	Schedule []Cron  `json:"schedule,omitempty" doc:"Cron expressions, @parent, or manual. None means manual."`
	Timezone Zone    `json:"timezone,omitzero" doc:"An IANA zone. The default is the cluster's."`
	Between  *Window `json:"between,omitempty" doc:"Clips fire times, as in 08:00-18:30."`
	Start    *Day    `json:"start,omitempty" doc:"The first day that fires."`
	End      *Day    `json:"end,omitempty" doc:"The last day that fires."`
}

// MostPerDay is a cheap upper bound on the fires of any one day.
func (t Timing) MostPerDay() int {
	most := 0
	for _, c := range t.Schedule {
		most += c.mostPerDay()
	}
	return most
}

// FiresTwiceADay reports whether two of its times share a day, clock changes aside. It tries four years of daily ones.
func (t Timing) FiresTwiceADay() bool {
	if len(t.Schedule) == 1 && t.Schedule[0].every == 0 {
		return len(t.Schedule[0].secondsOfDay(t.Between)) > 1
	}
	const daysTried = 4 * 366
	utc := Timing{Schedule: t.Schedule, Between: t.Between, Timezone: UTC}
	first := Date(2028, time.January, 1)
	next := NewSchedule(utc, nil).Next(UTC.Start(first), daysTried)
	for i := 1; i < len(next); i++ {
		if UTC.Day(next[i]) == UTC.Day(next[i-1]) {
			return true
		}
	}
	return false
}

// FiresInRepeatedHour reports whether the timing fires in both runs of an hour that the clocks repeat.
func (t Timing) FiresInRepeatedHour() bool {
	inEachHour := func(c Cron) bool { return c.followsRealTime() || c.every > 0 && c.every <= time.Hour }
	const smallHours = 90 * 60 // 01:30, which stands for the hour that is repeated
	return slices.ContainsFunc(t.Schedule, inEachHour) && (t.Between.contains(smallHours) || t.Between.contains(smallHours+3600))
}

// ClipsAll reports whether the window leaves out every time of day that the crons name.
func (t Timing) ClipsAll() bool {
	if t.Between == nil || len(t.Schedule) == 0 {
		return false
	}
	firesInWindow := func(c Cron) bool { return c.every > 0 || len(c.secondsOfDay(t.Between)) > 0 }
	return !slices.ContainsFunc(t.Schedule, firesInWindow)
}

// Schedule yields a task's fire times. It is safe for concurrent use.
//
// It works a calendar day at a time, and judges start, end, the calendar and
// the window by the time that the cron names. So a time that a clock change
// pushes out of the window, or into the next day, still fires.
type Schedule struct {
	timing      Timing
	calendar    *Calendar
	first, last Day
	seconds     func() [][]int32 // each cron's times of day

	// A frequent child asks about the same few days at each of its fires, so the last answers are kept.
	recentDays [4]atomic.Pointer[firesOfDay]
	recentGap  atomic.Pointer[gap]

	withoutEnd atomic.Pointer[Schedule]
}

// firesOfDay is what each of a schedule's crons has on one day.
type firesOfDay struct {
	day   Day
	crons []dayFires
}

// gap is the days [first, last], on which a schedule does not fire.
type gap struct {
	first, last Day
}

// NewSchedule joins a timing with its calendar, which may be nil.
func NewSchedule(t Timing, calendar *Calendar) *Schedule {
	s := &Schedule{timing: t, calendar: calendar, last: Date(lastYear, 12, 31)}
	if t.Start != nil {
		s.first = *t.Start
	}
	if t.End != nil {
		s.last = *t.End
	}
	s.seconds = sync.OnceValue(func() [][]int32 {
		all := make([][]int32, len(t.Schedule))
		for i, c := range t.Schedule {
			key := listKey{seconds: c.seconds, minutes: c.minutes, hours: c.hours}
			if t.Between != nil {
				key.window = *t.Between
				key.clipped = true
			}
			all[i] = sharedList(key, func() []int32 { return c.secondsOfDay(t.Between) })
		}
		return all
	})
	return s
}

// Zone returns the zone whose days the schedule counts.
func (s *Schedule) Zone() Zone { return s.timing.Timezone }

// HasTimes reports whether the schedule has any cron.
func (s *Schedule) HasTimes() bool { return len(s.timing.Schedule) > 0 }

// FiringDay returns a day on which the schedule fires, if it ever does, and how many days it tried.
// It looks from a day on, and then back.
func (s *Schedule) FiringDay(near Day) (day Day, found bool, tried int) {
	near = min(max(near, s.first), s.last)
	fires := func(d Day) bool {
		tried++
		return s.mayFire(d) && s.firesOn(d) > 0
	}
	for d := near; d <= s.last; d++ {
		if fires(d) {
			return d, true, tried
		}
	}
	for d := near - 1; d >= s.first; d-- {
		if fires(d) {
			return d, true, tried
		}
	}
	return 0, false, tried
}

// Fires returns the fire times in [from, to), in order, in UTC.
func (s *Schedule) Fires(from, to time.Time) []time.Time {
	low, high := ceilUnix(from), ceilUnix(to)
	var fires []time.Time
	// A gap at the end of one day pushes its fires into the next.
	firstDay := max(s.first, s.Zone().Day(from)-1)
	lastDay := min(s.last, s.Zone().Day(to))
	for d := firstDay; d <= lastDay; d++ {
		for _, day := range s.on(d) {
			start := day.before(low)
			end := max(start, day.before(high))
			for _, second := range day.seconds[start:end] {
				fires = append(fires, instant(day.base+int64(second)))
			}
		}
	}
	slices.SortFunc(fires, time.Time.Compare)
	return slices.Compact(fires)
}

// Next returns the first fire times from a time on, at most count of them.
func (s *Schedule) Next(from time.Time, count int) (fires []time.Time) {
	if start := s.Zone().Start(s.first); from.Before(start) {
		from = start
	}
	// The window grows, so that neither a dense schedule nor a sparse one costs much.
	const longestWindow = 32 * 24 * time.Hour
	window := time.Minute
	for len(fires) < count && len(s.timing.Schedule) > 0 && s.Zone().Day(from) <= s.last+1 {
		to := from.Add(window)
		fires = append(fires, s.Fires(from, to)...)
		from = to
		window = min(4*window, longestWindow)
	}
	return fires[:min(count, len(fires))]
}

// Last returns the last fire time in [from, to).
func (s *Schedule) Last(from, to time.Time) (time.Time, bool) {
	if len(s.timing.Schedule) == 0 {
		return time.Time{}, false
	}
	high := ceilUnix(to)
	firstDay := max(s.first, s.Zone().Day(from)-1)
	lastDay := min(s.last, s.Zone().Day(to))
	for d := s.lastFiringDay(lastDay, firstDay); d >= firstDay; d = s.lastFiringDay(d-1, firstDay) {
		var found []int64
		for _, day := range s.on(d) {
			if earlier := day.before(high); earlier > 0 {
				found = append(found, day.base+int64(day.seconds[earlier-1]))
			}
		}
		if found != nil {
			last := instant(slices.Max(found))
			return last, !last.Before(from)
		}
	}
	return time.Time{}, false
}

// lastFiringDay returns the last day up to last on which the schedule may fire, or one before first.
func (s *Schedule) lastFiringDay(last, first Day) Day {
	d := last
	if known := s.recentGap.Load(); known != nil && known.first <= d && d <= known.last {
		d = known.first - 1
	}
	for d >= first && !s.mayFire(d) {
		d--
	}
	if last-d > Day(len(s.recentDays)) {
		s.recentGap.Store(&gap{first: d + 1, last: last})
	}
	return d
}

func (s *Schedule) mayFire(d Day) bool {
	for i := range s.timing.Schedule {
		c := &s.timing.Schedule[i]
		if c.every > 0 || c.dates.matches(d) && len(s.seconds()[i]) > 0 {
			return s.calendar.Allows(d)
		}
	}
	return false
}

func ceilUnix(t time.Time) int64 { return t.Add(time.Second - 1).Unix() }

// dayFires are one cron's fires for one day, as ascending seconds after base.
// On a day with no clock change they share the cron's own list, so finding one
// fire does not cost a whole day's expansion.
type dayFires struct {
	base    int64
	seconds []int32
}

// before counts the fires earlier than a Unix time.
func (f dayFires) before(unix int64) int {
	return sort.Search(len(f.seconds), func(i int) bool { return f.base+int64(f.seconds[i]) >= unix })
}

// on returns the fires of each cron for day d.
func (s *Schedule) on(d Day) []dayFires {
	recent := &s.recentDays[uint(d)%uint(len(s.recentDays))]
	if known := recent.Load(); known != nil && known.day == d {
		return known.crons
	}
	crons := make([]dayFires, len(s.timing.Schedule))
	for i := range crons {
		crons[i] = s.cronOn(d, i)
	}
	recent.Store(&firesOfDay{day: d, crons: crons})
	return crons
}

// cronOn returns the fires of the i-th cron for day d.
func (s *Schedule) cronOn(d Day, i int) dayFires {
	c := &s.timing.Schedule[i]
	if c.every == 0 && !c.dates.matches(d) || !s.calendar.Allows(d) {
		return dayFires{}
	}
	if c.everyDays > 0 {
		return s.everyDaysOn(d, c.everyDays)
	}
	if c.every > 0 {
		return s.everyOn(d, int64(c.every/time.Second))
	}
	midnight := int64(d) * secondsPerDay
	offsets := s.Zone().around(d)
	if offsets.steady() {
		return dayFires{base: midnight - offsets.before, seconds: s.seconds()[i]}
	}
	var instants []int64
	for _, second := range s.seconds()[i] {
		if c.followsRealTime() {
			instants = offsets.appendAll(instants, midnight+int64(second))
		} else {
			instants = append(instants, offsets.once(midnight+int64(second)))
		}
	}
	slices.Sort(instants)
	fires := dayFires{base: midnight}
	for _, unix := range slices.Compact(instants) {
		fires.seconds = append(fires.seconds, int32(unix-midnight))
	}
	return fires
}

// everyDaysOn counts days of the calendar from the schedule's first, and fires as each begins.
func (s *Schedule) everyDaysOn(d, period Day) dayFires {
	start := s.Zone().Start(d).Unix()
	if (d-s.first)%period != 0 || !s.inWindow(start) {
		return dayFires{}
	}
	return dayFires{base: start, seconds: []int32{0}}
}

// everyOn counts real time from the start of the schedule's first day.
func (s *Schedule) everyOn(d Day, period int64) dayFires {
	zone := s.Zone()
	origin := zone.Start(s.first).Unix()
	base := zone.Start(d).Unix()
	end := zone.Start(d + 1).Unix()
	periodsBefore := (base - origin + period - 1) / period // rounded up
	first := origin + periodsBefore*period
	list := func() (seconds []int32) {
		for unix := first; unix < end; unix += period {
			if s.inWindow(unix) {
				seconds = append(seconds, int32(unix-base))
			}
		}
		return seconds
	}
	if s.timing.Between != nil { // it then depends on the zone's clock too
		return dayFires{base: base, seconds: list()}
	}
	key := listKey{period: period, phase: first - base, length: end - base}
	return dayFires{base: base, seconds: sharedList(key, list)}
}

func (s *Schedule) inWindow(unix int64) bool {
	if s.timing.Between == nil {
		return true
	}
	clock := ClockOf(s.Zone().In(instant(unix)))
	return s.timing.Between.contains(int32(clock) * 60)
}
