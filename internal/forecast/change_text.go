package forecast

import (
	"fmt"
	"strings"
	"time"

	"taierd/internal/words"
)

// describe puts a change into one sentence.
func (m move) describe(c Change) string {
	text := fmt.Sprintf("%s, due %s", c.Task, dueAt(m.job()))
	before, after := m.before.describe(time.Minute), m.after.describe(time.Minute)
	if before == after {
		before, after = m.before.describe(time.Second), m.after.describe(time.Second)
	}
	switch {
	case m.after.job == nil:
		return text + ", no longer has that deadline"
	case m.before.job == nil:
		text += ", is a new deadline: " + after
	case dueAt(m.before.job) != dueAt(m.after.job):
		text += fmt.Sprintf(" in place of %s, goes from %s to %s", dueAt(m.before.job), before, after)
	default:
		text += fmt.Sprintf(", goes from %s to %s", before, after)
	}
	switch {
	case c.Queue != "":
		text += ", through queue " + c.Queue
	case c.Through != "":
		text += ", through " + c.Through
	}
	if caveat := m.after.caveat(); caveat != "" {
		text += "; " + caveat
	}
	return text
}

func dueAt(j *Job) string {
	return strings.TrimSuffix(j.Task.Zone.In(j.Deadline.Time()).Format(time.TimeOnly), ":00")
}

// describe rounds all but the shortest times to a unit.
func (s standing) describe(unit time.Duration) string {
	switch {
	case s.job == nil:
		return ""
	case *s.outlook == Blocked:
		return "blocked"
	case s.slack == nil:
		return "no estimate"
	}
	slack := time.Duration(*s.slack) * time.Second
	length := slack.Abs()
	if length >= 2*time.Minute {
		length = length.Round(unit)
	}
	switch {
	case slack >= 0:
		return inWords(length) + " to spare"
	case s.job.withoutHistory != nil || s.job.withoutWaits != nil:
		return "at least " + inWords(length) + " late"
	}
	return inWords(length) + " late"
}

// caveat says why a deadline has no estimate, or only a least one.
func (s standing) caveat() string {
	j := s.job
	switch {
	case *s.outlook == Blocked:
		return s.forecast.Deadline(j.ID, 0).Text
	case j.withoutHistory != nil && j.withoutHistory.New:
		return "the new task " + j.withoutHistory.Name + " has no history"
	case j.withoutHistory != nil:
		return "task " + j.withoutHistory.Name + " has no history"
	case j.withoutWaits != nil:
		return "the wait of task " + j.withoutWaits.Name + " has no history"
	}
	return ""
}

// inWords writes such as "1 hour 5 minutes".
func inWords(length time.Duration) string {
	var parts []string
	add := func(count time.Duration, unit string) {
		if count > 0 {
			parts = append(parts, words.Count(int(count), unit))
		}
	}
	add(length/time.Hour, "hour")
	add(length%time.Hour/time.Minute, "minute")
	add(length%time.Minute/time.Second, "second")
	if parts == nil {
		return "no time"
	}
	return strings.Join(parts, " ")
}
