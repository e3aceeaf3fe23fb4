package plan

import (
	"slices"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
)

var (
	byName   = apitypes.Selection{Jobs: []string{"1"}}
	byDay    = apitypes.Selection{Filter: apitypes.Filter{Day: new(timeRef("today").Day)}}
	byStatus = apitypes.Selection{Filter: apitypes.Filter{Status: job.Failed}}
)

func TestASelectionIsEitherNamesOrAFilter(t *testing.T) {
	const refused = refusal.Invalid("name some jobs, or give a filter such as day, task, tag or status, but not both")
	checkError(t, "names", CheckSelection(byName), nil)
	checkError(t, "a filter", CheckSelection(byStatus), nil)
	checkError(t, "neither", CheckSelection(apitypes.Selection{}), refused)
	checkError(t, "both", CheckSelection(apitypes.Selection{Jobs: byName.Jobs, Filter: byDay.Filter}), refused)
}

func TestWhenAKillIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		selection apitypes.Selection
		picked    []job.Target
		want      error
	}{
		"unfinished jobs can be killed": {picked: []job.Target{target(1, job.Waiting), target(2, job.Running)}},
		"the jobs that have ended are named": {
			picked: []job.Target{target(1, job.Running), target(2, job.Skipped)},
			want:   refusal.Conflict("t2@2027-03-01T12:00 is skipped; a job that has ended cannot be killed"),
		},
		"a day that has none": {
			selection: byDay, want: refusal.Conflict("no job that can be killed matches --day today"),
		},
		"a backfill that has none": {
			selection: apitypes.Selection{Filter: apitypes.Filter{Backfill: "autumn"}},
			want:      refusal.Conflict("no job that can be killed matches --backfill autumn"),
		},
		"other filters say that they look only at due jobs": {
			selection: byStatus,
			want: refusal.Conflict("no job that can be killed matches --status failed; " +
				"without --day, a filter picks only jobs whose time has come"),
		},
	} {
		checkError(t, name, CheckKill(c.selection, c.picked), c.want)
	}
}

func TestJobsThatHaveEndedMeanwhileAreNotKilled(t *testing.T) {
	picked := []job.Target{target(1, job.Succeeded), target(2, job.Retrying)}
	checkEqual(t, "killable", idsOf(Killable(picked)), []job.ID{2})
	checkEqual(t, "the caller's list", idsOf(picked), []job.ID{1, 2})
}

func TestHowManyJobsOneStepOfAKillTakes(t *testing.T) {
	for name, c := range map[string]struct{ jobs, oldOpenDays, want int }{
		"up to 500 are killed at once":        {jobs: 500, oldOpenDays: 100, want: 500},
		"more go in steps of 500":             {jobs: 501, oldOpenDays: 4, want: 500},
		"many open days make the steps small": {jobs: 501, oldOpenDays: 45, want: 50},
		"a step is never empty":               {jobs: 501, oldOpenDays: 9000, want: 1},
	} {
		checkEqual(t, name, KillsPerStep(c.jobs, c.oldOpenDays), c.want)
	}
}

func TestAnyJobCanBeMarkedUnlessItRunsOrHasSucceeded(t *testing.T) {
	refused := map[job.Status]error{
		job.Running:   refusal.Conflict("t1@2027-03-01T12:00 is running; kill it first"),
		job.Succeeded: refusal.Conflict("t1@2027-03-01T12:00 is succeeded; there is nothing to mark"),
	}
	for _, status := range job.Statuses {
		checkError(t, string(status), CheckMarkSuccess(target(1, status)), refused[status])
	}
}

func TestOnlyAJobThatIsStillToStartMovesToTheFront(t *testing.T) {
	warnings := map[job.Status][]string{job.Waiting: {"it still waits for its time and its parents, and goes first after that"}}
	for _, status := range job.Statuses {
		var want error
		if !slices.Contains([]job.Status{job.Waiting, job.Queued, job.Retrying}, status) {
			want = refusal.Conflict("t1@2027-03-01T12:00 is " + status + "; only a job that is still to start can be moved")
		}
		got, err := CheckFront(target(1, status))
		checkError(t, string(status), err, want)
		checkEqual(t, string(status), got, warnings[status])
	}
}
