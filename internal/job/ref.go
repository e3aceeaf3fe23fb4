package job

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"taierd/internal/cycle"
)

// Ref is how a user names a job: by its id, or by its task and when it was scheduled.
type Ref struct {
	ID    ID
	Task  string
	Day   cycle.DayRef // in the task's zone
	Clock string       // "", "15:04" or "15:04:05"
}

var dayAndClock = regexp.MustCompile(`(?s)^(.*?)(?:[Tt ](\d.*))?$`)

// ParseRef reads 42, TASK@DAY, TASK@DAYTHH:MM or TASK@DAYTHH:MM:SS.
func ParseRef(text string) (Ref, error) {
	task, when, named := strings.Cut(strings.TrimSpace(text), "@")
	if !named || task == "" {
		id, err := strconv.ParseInt(task, 10, 64)
		if err != nil {
			return Ref{}, fmt.Errorf("%q names no job; give an id, TASK@2027-03-01 or TASK@2027-03-01T02:00", text)
		}
		return Ref{ID: ID(id)}, nil
	}
	ref := Ref{Task: task}
	parts := dayAndClock.FindStringSubmatch(when)
	day, clock := parts[1], parts[2]
	if err := ref.Day.UnmarshalText([]byte(day)); err != nil {
		return ref, err
	}
	if clock == "" {
		return ref, nil
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if t, err := time.Parse(layout, clock); err == nil {
			ref.Clock = t.Format(layout)
			return ref, nil
		}
	}
	return Ref{}, fmt.Errorf("%q is not a time of day such as 02:00 or 02:00:30", clock)
}

func (r Ref) String() string {
	if r.Task == "" {
		return strconv.FormatInt(int64(r.ID), 10)
	}
	return strings.TrimSuffix(r.Task+"@"+r.Day.String()+"T"+r.Clock, "T")
}

// FitsClock reports whether a scheduled time, in its task's zone, has the hour and minute, or the second, that r gives.
func (r Ref) FitsClock(scheduledAt time.Time) bool {
	return strings.HasPrefix(scheduledAt.Format(time.TimeOnly), r.Clock)
}
