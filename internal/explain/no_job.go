package explain

import (
	"fmt"
	"slices"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
)

// DayFacts is how far a day is built for one task.
type DayFacts struct {
	Day       cycle.Day
	Status    apitypes.BuildStatus // empty if it has not been begun
	Failure   string               // why the task could not be built, if it could not
	HasMaster bool
}

// judge completes a text that says that the day lacks a job.
func (d DayFacts) judge(text string) Verdict {
	v := Verdict{Cause: apitypes.CauseDayNotBuilt, Text: text}
	switch {
	case d.Failure != "":
		v.Text += "; building it failed: " + d.Failure
	case !d.HasMaster:
		return v.withoutMaster()
	case d.Status == "":
		return v.advise("It is built the evening before. `taierd build --day %s` builds it now.", d.Day)
	}
	return v
}

func (v Verdict) withoutMaster() Verdict {
	v.Text += "; there is no master to build it"
	return v.advise("Check ZooKeeper, and the nodes' logs.")
}

// JudgeUnbuilt explains a scheduled time that should have a job and has none.
func (d DayFacts) JudgeUnbuilt(t job.TaskInfo, at time.Time) Verdict {
	name := job.Name(t.Name, t.Zone, at)
	if d.Status == apitypes.DayMissed {
		v := Verdict{Cause: apitypes.CauseDayMissed, Text: name + " has no job, since its day was missed in an outage"}
		return v.advise("`taierd backfill %s --from %s --to %[2]s --missing` runs it.", t.Name, t.Zone.Day(at))
	}
	return d.judge(name + " has no job, since its day is not built yet")
}

// KeptResult is the result of a scheduled time that has no job: it has been purged, or a person has vouched for it.
type KeptResult struct {
	At      time.Time
	Status  job.Status
	Absence job.Absence
	Reason  string // why it is assumed to have succeeded
}

// Judge explains a task's scheduled time by it.
func (r KeptResult) Judge(task job.TaskInfo) Verdict {
	name := job.Name(task.Name, task.Zone, r.At)
	v := Verdict{Cause: apitypes.CausePurged, Text: fmt.Sprintf("%s has been purged; its status was %s", name, r.Status)}
	switch r.Absence {
	case job.Assumed:
		return Verdict{Cause: apitypes.CauseSucceeded, Text: fmt.Sprintf("%s %s: %s", name, r.Absence.Explain(), r.Reason)}
	case job.Forgotten:
		v.Text = fmt.Sprintf("%s has been purged, and %s", name, r.Absence.Explain())
	}
	return v.advise("`taierd backfill` runs its slot again.")
}

// ScheduledTimes returns the times that a reference with no job could mean. If there is none, it returns notFound
// with the reason added.
func ScheduledTimes(ref job.Ref, task job.TaskInfo, timeline cycle.Timeline, now time.Time, notFound error) ([]time.Time, error) {
	day := cycle.DayAsRef(ref.Day.On(task.Zone.Day(now)))
	var times []time.Time
	for _, span := range (cycle.Range{From: day, To: day}).Of(timeline) {
		times = append(times, timeline.ScheduledTimes(span.From, span.To)...)
	}
	times = slices.DeleteFunc(times, func(at time.Time) bool { return !ref.FitsClock(timeline.ZoneAt(at).In(at)) })
	if len(times) == 0 {
		return nil, refusal.NotFound(notFound.Error() + ": the task does not fire then")
	}
	return times, nil
}

// FirstWithinLife returns the first of some times at which the task existed, or else notFound with the reason added.
func FirstWithinLife(times []time.Time, timeline cycle.Timeline, notFound error) (time.Time, error) {
	first := slices.IndexFunc(times, timeline.Exists)
	if first < 0 {
		const because = ": that is before the task was applied, or after it was removed; `taierd backfill` runs such slots"
		return time.Time{}, refusal.NotFound(notFound.Error() + because)
	}
	return times[first], nil
}
