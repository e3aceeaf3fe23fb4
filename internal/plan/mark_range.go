package plan

import (
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
)

// MarkedSpans returns the times of a task that a mark of a range covers. A time that has not come is left to its job.
func MarkedSpans(request apitypes.MarkRangeRequest, t job.TaskInfo, timeline cycle.Timeline, now time.Time) ([]job.TaskSpan, error) {
	times := cycle.Range{From: request.From, To: request.To, Today: t.Zone.Day(now)}
	if err := times.Check(); err != nil {
		return nil, refusal.Invalid(err.Error())
	}
	if request.To.Day.On(times.Today)-request.From.Day.On(times.Today) >= maxBackfillDays {
		return nil, refusal.Invalid("the range is longer than 36,600 days, which is the limit")
	}
	spans := times.Of(timeline).Within(cycle.Span{To: now.Add(time.Microsecond)})
	if len(spans) == 0 {
		return nil, refusal.Conflict("that range has not begun; to mark a job that is not due yet, name it")
	}
	return job.SpansOf(t.ID, spans), nil
}

// MarkedTimes lists the times in some spans that a child of the task may wait for.
func MarkedTimes(spans []job.TaskSpan, timeline cycle.Timeline) (times []job.TaskTime, _ error) {
	for _, span := range spans {
		for at := range timeline.Endless().Each(span.Span) {
			if times = append(times, job.TaskTime{Task: span.Task, At: at}); len(times) > MaxTargets {
				return nil, ErrTooManyTargets
			}
		}
	}
	return times, nil
}

// CheckMarkRange refuses a range that has no scheduled time, or in which a job is running.
func CheckMarkRange(timeline cycle.Timeline, times []job.TaskTime, jobs []job.Target) error {
	if len(times) == 0 && len(jobs) == 0 && timeline.Newest().HasTimes() {
		return refusal.Conflict("the task has no scheduled time in that range, so there is nothing to mark")
	}
	return refuseJobs(jobs, "kill it first", func(s job.Status) bool { return s == job.Running })
}
