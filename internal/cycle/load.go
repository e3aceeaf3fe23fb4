package cycle

import "time"

// LoadDays is how far ahead a Load looks: far enough for a yearly schedule.
const LoadDays = 366

// Load is how many jobs some schedules make on each day, from a first one on.
type Load struct {
	From Day
	Jobs [LoadDays]int64
}

// Add counts the jobs of some tasks that share a schedule, or takes them away if tasks is negative. It expands
// nothing, so it leaves out clock changes, and counts twice a time that two crons of one task name.
func (l *Load) Add(s *Schedule, tasks int64) {
	for i := range s.timing.Schedule {
		c := &s.timing.Schedule[i]
		jobs := tasks * int64(c.usualPerDay(s.timing.Between))
		for day := max(l.From, s.first); day <= min(l.From+LoadDays-1, s.last); day++ {
			if (c.every > 0 || c.dates.matches(day)) && s.calendar.Allows(day) {
				l.Jobs[day-l.From] += jobs
			}
		}
	}
}

// Excess returns the first day on which l is above a limit, and above what it was before.
func (l *Load) Excess(before *Load, limit int64) (day Day, jobs int64, found bool) {
	for i, jobs := range l.Jobs {
		if jobs > limit && jobs > before.Jobs[i] {
			return l.From + Day(i), jobs, true
		}
	}
	return 0, 0, false
}

// usualPerDay is how often the cron fires inside a window, on a day that it matches.
func (c Cron) usualPerDay(w *Window) int {
	minutes := 0
	if c.every > 0 {
		for minute := range int32(24 * 60) {
			if w.contains(minute * 60) {
				minutes++
			}
		}
		return int((time.Duration(minutes)*time.Minute + c.every - 1) / c.every)
	}
	for hour := range c.hours.values {
		for minute := range c.minutes.values {
			if w.contains(hour*3600 + minute*60) {
				minutes++
			}
		}
	}
	return minutes * c.seconds.count()
}
