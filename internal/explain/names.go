package explain

import (
	"fmt"
	"slices"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/task"
	"taierd/internal/words"
)

// UnknownName says that no task, backfill or token has a name, and suggests the nearest that one has.
func UnknownName(noun, typed string, known []string) error {
	suggestion := words.Suggest(task.Name(typed), slices.Values(known))
	return refusal.NotFound(fmt.Sprintf("there is no %s %.128q%s", noun, typed, suggestion))
}

// TaskRemoved refuses an action on a task that was removed.
func TaskRemoved(name string) error {
	return refusal.Conflict(fmt.Sprintf("task %q was removed", name))
}

// NoSuchJob says that a reference fits no job.
func NoSuchJob(ref job.Ref, dayIsPurged bool) error {
	if dayIsPurged {
		return refusal.NotFound(fmt.Sprintf("there is no job %s, and that day has been purged", ref))
	}
	return refusal.NotFound(fmt.Sprintf("there is no job %s", ref))
}

// FittingJobs returns those of a task's jobs of one day that a reference means.
// 02:00 means 02:00:00 if there is such a job, and else that whole minute.
func FittingJobs(ref job.Ref, jobs []apitypes.Job) []apitypes.Job {
	fitting := func(ref job.Ref) []apitypes.Job {
		return slices.DeleteFunc(slices.Clone(jobs), func(j apitypes.Job) bool {
			return !ref.FitsClock(j.Timezone.In(j.ScheduledAt))
		})
	}
	onTheMinute := ref
	onTheMinute.Clock += ":00"
	if fits := fitting(onTheMinute); len(fits) > 0 {
		return fits
	}
	return fitting(ref)
}

// ShareOneTime reports whether some jobs are all for one scheduled time, which then has one result.
func ShareOneTime(jobs []apitypes.Job) bool {
	standsApart := func(j apitypes.Job) bool { return j.Kind == job.Manual || !j.ScheduledAt.Equal(jobs[0].ScheduledAt) }
	return !slices.ContainsFunc(jobs, standsApart)
}

// ResultAmong returns the job that gives a scheduled time's result or, if none does, the newest.
func ResultAmong(jobs []apitypes.Job, result job.ID) apitypes.Job {
	if i := slices.IndexFunc(jobs, func(j apitypes.Job) bool { return j.ID == result }); i >= 0 {
		return jobs[i]
	}
	return jobs[len(jobs)-1]
}

// AmbiguousJob lists the jobs that a reference fits, which come by scheduled time.
func AmbiguousJob(ref job.Ref, fits []apitypes.Job) error {
	const mostListed = 30
	var list strings.Builder
	for _, j := range fits[:min(len(fits), mostListed)] {
		fmt.Fprintf(&list, "\n  %d  %s  %s  %s", j.ID, j.Name(), j.Kind, j.Status)
	}
	if len(fits) > mostListed {
		fmt.Fprintf(&list, "\n  and %d more", len(fits)-mostListed)
	}
	advice := "a time or an id"
	if fits[0].ScheduledAt.Equal(fits[len(fits)-1].ScheduledAt) {
		advice = "an id"
	}
	return refusal.Conflict(fmt.Sprintf("%s fits %d jobs; give %s:%s", ref, len(fits), advice, list.String()))
}
