package plan

import (
	"fmt"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

// previewAtNoon previews an apply on extract at 02:00 and its child report at 03:00.
// Today's jobs have run, tomorrow's are built, and report has a manual job that is still to start.
func previewAtNoon(t *testing.T, d *apitypes.Definitions) apitypes.ApplyPlan {
	t.Helper()
	catalog := catalogOf(t, define("extract", "0 2 * * *"), define("report", "0 3 * * *", dependsOn("extract", cycle.Latest)))
	stored := timelinesOf(catalog)
	unstarted := map[job.TaskID][]time.Time{1: {at(today+1, 2)}, 2: {at(today+1, 3)}}
	a, err := NewApply(catalog, d, ApplyContext{Now: noon, Zone: cycle.UTC})
	checkError(t, "the apply", err, nil)

	// It gets only what it asks for, as from the store.
	built := BuiltState{
		Days: map[cycle.Day]apitypes.BuildStatus{
			today - 1: apitypes.DayMissed, today: apitypes.DayBuilt, today + 1: apitypes.DayBuilt,
		},
		Timelines:    map[job.TaskID]cycle.Timeline{},
		Unstarted:    map[job.TaskID][]time.Time{},
		OtherPending: map[job.TaskID][]time.Time{2: {noon}},
	}
	needJobs, needTimelines := a.BuiltNeeds()
	for _, id := range needJobs {
		built.Unstarted[id] = unstarted[id]
	}
	for _, id := range needTimelines {
		built.Timelines[id] = stored[id]
	}
	var jobless []job.Parent
	asked, _ := a.SetBuilt(built)
	for _, slot := range asked {
		jobless = append(jobless, job.Parent{TaskTime: slot, TaskName: "extract", Absence: job.Missed})
	}
	a.SetResults(jobless, job.FirstJobs{})
	return a.Preview(func(string) task.View { return task.View{} })
}

func TestWhatAPreviewSaysOfBuiltJobs(t *testing.T) {
	withoutReport := definitions(define("extract", "0 2 * * *"))
	withoutReport.Prune = []string{"/etl"}

	for name, c := range map[string]struct {
		given *apitypes.Definitions
		want  []string
	}{
		"a new script touches no job": {
			given: definitions(define("extract", "0 2 * * *", func(t *task.Task) { t.Shell = "false" })),
			want:  []string{"change extract: 0 added, 0 rewired, 0 dropped"},
		},
		"a new task gets jobs in the built days, from now on": {
			given: definitions(define("audit", "0 6,18 * * *")),
			want:  []string{"add audit: 3 added, 0 rewired, 0 dropped"},
		},
		"a new time replaces jobs, and rewires those of a child that is not edited": {
			given: definitions(define("extract", "0 1 * * *")),
			want:  []string{"change extract: 1 added, 0 rewired, 1 dropped", "rewire report: 0 added, 1 rewired, 0 dropped"},
		},
		"a child whose parents stay the same is not listed": {
			given: definitions(define("extract", "0 2,14 * * *")),
			want:  []string{"change extract: 2 added, 0 rewired, 0 dropped"},
		},
		"a dependency that is taken away rewires": {
			given: definitions(define("report", "0 3 * * *")),
			want:  []string{"change report: 0 added, 1 rewired, 0 dropped"},
		},
		"a removal drops manual jobs too": {
			given: withoutReport,
			want:  []string{"remove report: 0 added, 0 rewired, 2 dropped"},
		},
	} {
		var got []string
		for _, p := range previewAtNoon(t, c.given).Tasks {
			got = append(got, fmt.Sprintf("%s %s: %d added, %d rewired, %d dropped",
				p.Action, p.Name, p.Added.Count, p.Rewired.Count, p.Dropped.Count))
		}
		checkEqual(t, name, got, c.want)
	}
}

func TestAPreviewNotesTheParentsOfTheNextJobThatHaveNoJob(t *testing.T) {
	for name, c := range map[string]struct {
		tasks []task.Task
		want  []string
	}{
		"a parent with a job needs no note": {
			tasks: []task.Task{define("audit", "0 18 * * *", dependsOn("extract", cycle.Latest))},
			want:  []string{},
		},
		"a new parent has no earlier jobs, and is noted once": {
			tasks: []task.Task{define("audit", "0 18 * * *", dependsOn("clicks", cycle.SameDay)), define("clicks", "@hourly")},
			want:  []string{"parent clicks@2027-03-01T00:00 has no job, which blocks it"},
		},
		"a parent in a missed day is noted": {
			tasks: []task.Task{define("audit", "0 18 * * *", dependsOn("extract", cycle.PreviousDay))},
			want:  []string{"parent extract@2027-02-28T02:00 " + job.Missed.Explain() + ", which blocks it"},
		},
		"a parent in another day that is not built is noted": {
			tasks: []task.Task{define("audit", "0 18 * * 5", dependsOn("extract", cycle.PreviousDay))},
			want:  []string{"parent extract@2027-03-04T02:00 " + job.Unbuilt.Explain()},
		},
		"a parent that is built together with the job is not": {
			tasks: []task.Task{define("audit", "0 18 * * 5", dependsOn("extract", cycle.Latest))},
			want:  []string{},
		},
	} {
		checkEqual(t, name, previewAtNoon(t, definitions(c.tasks...)).Tasks[0].Notes, c.want)
	}
}

func TestAPreviewShowsChangesAndTheNextThreeTimes(t *testing.T) {
	given := definitions(define("extract", "0 2 * * *", func(t *task.Task) { t.Shell = "false" }))
	given.Queues = []task.Queue{{Name: "warehouse"}}
	preview := previewAtNoon(t, given)

	checkEqual(t, "revision", preview.Revision, 5)
	checkEqual(t, "limits", preview.Limits, []task.Difference{{Field: "warehouse", From: new("2")}})
	checkEqual(t, "changes", preview.Tasks[0].Changes, []task.Difference{{Field: "shell", From: new("true"), To: new("false")}})
	checkEqual(t, "next", preview.Tasks[0].Next, []time.Time{at(today+1, 2), at(today+2, 2), at(today+3, 2)})
}

func TestAPreviewNamesWhatTheNextJobWaitsFor(t *testing.T) {
	waits := func(t *task.Task) {
		t.Wait = []task.Condition{{File: "/in/${bdp.system.bizdate}.csv"}, {Event: "ready"}}
	}
	got := previewAtNoon(t, definitions(define("vendor", "0 2 * * *", waits))).Tasks[0].Wait
	checkEqual(t, "its conditions", got, []string{"file /in/20270301.csv", "event ready with key 2027-03-02"})
}
