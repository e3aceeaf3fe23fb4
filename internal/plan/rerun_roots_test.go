package plan

import (
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
)

func byTask(typed string) apitypes.Selection {
	return apitypes.Selection{Filter: apitypes.Filter{Task: typed, Status: job.Failed}}
}

func TestRerunsThatAreWrongWhateverJobsThereAre(t *testing.T) {
	for name, c := range map[string]struct {
		request apitypes.RerunRequest
		want    error
	}{
		"a task alone is too much": {
			request: apitypes.RerunRequest{Selection: apitypes.Selection{Filter: apitypes.Filter{Task: "load"}}},
			want:    refusal.Invalid("that would rerun the task's whole history; give a day, a range or a status too"),
		},
		"a task and a status are allowed": {request: apitypes.RerunRequest{Selection: byTask("load")}},
		"names are allowed":               {request: apitypes.RerunRequest{Selection: byName, AllPartitions: true}},
		"partitions cannot be both kept and not": {
			request: apitypes.RerunRequest{Selection: byName, AllPartitions: true, KeepPartitions: true},
			want:    refusal.Invalid("all_partitions and keep_partitions contradict each other; give one"),
		},
	} {
		checkError(t, name, CheckRerun(c.request), c.want)
	}
}

func TestWhichJobsARerunStartsFrom(t *testing.T) {
	const killedBackfill = 9
	ofTask1 := func(t *job.Target) { t.TaskID = 1 }
	manual := func(t *job.Target) { t.Kind = job.Manual }

	for name, c := range map[string]struct {
		selection  apitypes.Selection
		picked     []job.Target
		want       []job.ID
		exceptions []FreezeException
		err        error
	}{
		"a named job of a removed task is refused": {
			selection: byName, picked: []job.Target{target(1, job.Failed), target(2, job.Failed, taskRemoved)},
			err: refusal.Conflict(`task "t2" was removed`),
		},
		"a filter passes over removed tasks": {
			selection: byDay, picked: []job.Target{target(1, job.Failed, taskRemoved), target(2, job.Failed)},
			want: []job.ID{2},
		},
		"a filter that picks none is refused": {
			selection: byDay, err: refusal.Conflict("no job that can be rerun matches --day today"),
		},
		"a job that is still to run is refused": {
			selection: byName, picked: []job.Target{target(1, job.Queued)},
			err: refusal.Conflict("t1@2027-03-01T12:00 is queued; it will run without a rerun"),
		},
		"of one scheduled time a filter takes the cycle job, and any manual one": {
			selection: byDay,
			picked: []job.Target{
				target(1, job.Failed), target(2, job.Failed, ofTask1, inBackfill(1)), target(3, job.Failed, ofTask1, manual),
			},
			want: []job.ID{1, 3},
		},
		"or else the newest job whose backfill was not killed": {
			selection: byDay,
			picked: []job.Target{
				target(1, job.Failed, inBackfill(1)), target(2, job.Failed, ofTask1, inBackfill(2)),
				target(3, job.Killed, ofTask1, inBackfill(killedBackfill)),
			},
			want: []job.ID{2},
		},
		"a filter that fits only a killed backfill is refused": {
			selection: byDay, picked: []job.Target{target(1, job.Killed, inBackfill(killedBackfill))},
			err: refusal.Conflict("only jobs of killed backfills match; name the backfill with --backfill"),
		},
		"--backfill takes a killed backfill's jobs": {
			selection: apitypes.Selection{Filter: apitypes.Filter{Backfill: "autumn"}},
			picked:    []job.Target{target(1, job.Killed, inBackfill(killedBackfill))}, want: []job.ID{1},
		},
		"a pattern leaves out frozen tasks": {
			selection: byTask("t*"), picked: []job.Target{target(1, job.Failed, taskFrozen), target(2, job.Failed)},
			want: []job.ID{2},
		},
		"a filter that fits only frozen tasks is refused": {
			selection: byDay, picked: []job.Target{target(1, job.Failed, taskFrozen)},
			err: refusal.Conflict(
				"only jobs of frozen tasks match; name those jobs or their task, or unfreeze it: t1@2027-03-01T12:00"),
		},
		"a frozen task's name lets its job start": {
			selection: byTask("t1"), picked: []job.Target{target(1, job.Failed, taskFrozen)},
			want: []job.ID{1}, exceptions: []FreezeException{{Task: 1, Job: 1}},
		},
		"so does the job's own name": {
			selection: byName, picked: []job.Target{target(1, job.Frozen, taskFrozen)},
			want: []job.ID{1}, exceptions: []FreezeException{{Task: 1, Job: 1}},
		},
	} {
		roots, err := ChooseRoots(c.selection, c.picked, RootFacts{KilledBackfills: []job.BackfillID{killedBackfill}})
		checkError(t, name, err, c.err)
		if err == nil {
			checkEqual(t, name, idsOf(roots.Jobs), c.want)
			checkEqual(t, name, roots.FreezeExceptions(), c.exceptions)
		}
	}
}
