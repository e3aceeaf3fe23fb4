package plan

import (
	"testing"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
)

var belowARerun = Arrival{ParentEffect: EffectRerun, Rule: job.RuleSuccess}

// visit is one arrival of a walk at a job.
type visit struct {
	job    job.Target
	effect RerunEffect
}

func walkOf(t *testing.T, visits ...visit) *Walk {
	t.Helper()
	walk := NewWalk()
	for _, v := range visits {
		if err := walk.Add(WalkedJob{Target: v.job}, v.effect, belowARerun); err != nil {
			t.Fatal(err)
		}
	}
	return walk
}

func describeAffected(a Affected) string {
	tasks := func(jobs []*ReachedJob) (names []string) {
		for _, j := range jobs {
			names = append(names, j.Task)
		}
		return names
	}
	return describeLists([]string{"rerun", "revived", "rechecked"}, tasks(a.Rerun), tasks(a.Revived), tasks(a.Rechecked))
}

func TestWhatARerunMeansForAChild(t *testing.T) {
	underEnded := Arrival{ParentEffect: EffectRerun, Rule: job.RuleEnded}
	belowARevival := Arrival{ParentEffect: EffectRevive, Rule: job.RuleSuccess}
	ownStatus := func(status job.Status, edits ...func(*job.Target)) WalkedJob {
		return WalkedJob{Target: target(1, status, edits...)}
	}
	inherited := func(status job.Status, edits ...func(*job.Target)) WalkedJob {
		return WalkedJob{Target: target(1, status, edits...), Inherited: true}
	}

	// plain is the effect without --downstream.
	for name, c := range map[string]struct {
		by                Arrival
		child             WalkedJob
		plain, downstream RerunEffect
	}{
		"a root is rerun": {child: ownStatus(job.Skipped, taskFrozen), plain: EffectRerun, downstream: EffectRerun},
		"a success is rerun only with --downstream": {
			by: belowARerun, child: ownStatus(job.Succeeded), downstream: EffectRerun,
		},
		"a blocked child waits again": {
			by: belowARerun, child: inherited(job.UpstreamFailed), plain: EffectRevive, downstream: EffectRerun,
		},
		"a child that was skipped for its parent waits again": {
			by: belowARerun, child: inherited(job.Skipped), plain: EffectRevive, downstream: EffectRerun,
		},
		"a child that catchup or overlap skipped stays so": {by: belowARerun, child: ownStatus(job.Skipped)},
		"an edge with the rule ended revives nothing": {
			by: underEnded, child: inherited(job.UpstreamFailed), downstream: EffectRerun,
		},
		"a frozen task's success is left as it is": {
			by: belowARerun, child: ownStatus(job.Succeeded, taskFrozen), downstream: EffectLeftOut,
		},
		"a frozen task's blocked job only waits again": {
			by: belowARerun, child: inherited(job.UpstreamFailed, taskFrozen), plain: EffectRevive, downstream: EffectRevive,
		},
		"a removed task's job is not rerun":      {by: belowARerun, child: ownStatus(job.Succeeded, taskRemoved)},
		"a rerun does not reach into a backfill": {by: belowARerun, child: ownStatus(job.Succeeded, inBackfill(1))},
		"but a backfill's blocked job waits again": {
			by: belowARerun, child: inherited(job.UpstreamFailed, inBackfill(1)), plain: EffectRevive, downstream: EffectRevive,
		},
		"nothing is rerun below a job that only waits again": {by: belowARevival, child: ownStatus(job.Succeeded)},
		"a queued child has its parents checked again": {
			by: belowARevival, child: ownStatus(job.Queued), plain: EffectRecheck, downstream: EffectRecheck,
		},
		"so has an early child that shows a broken parent": {
			by: belowARerun, child: WalkedJob{Target: target(1, job.Waiting), HasReason: true},
			plain: EffectRecheck, downstream: EffectRecheck,
		},
		"a child that has not been due needs nothing": {by: belowARerun, child: ownStatus(job.Waiting)},
		"a running child is in the way only of --downstream": {
			by: belowARerun, child: WalkedJob{Target: target(1, job.Running), Looked: true}, downstream: EffectRerun,
		},
	} {
		checkEqual(t, name, c.by.EffectOn(c.child, Reach{}), c.plain)
		checkEqual(t, name+", with --downstream", c.by.EffectOn(c.child, Reach{Downstream: true}), c.downstream)
	}
}

func TestARerunSortsOutWhatItsWalkFound(t *testing.T) {
	yesterday := func(t *job.Target) {
		t.Day = today - 1
		t.ScheduledAt = at(today-1, 12)
	}
	walk := walkOf(t,
		visit{job: target(1, job.Failed), effect: EffectRerun},
		visit{job: target(2, job.UpstreamFailed, yesterday, inBackfill(3)), effect: EffectRerun},
		visit{job: target(2, job.UpstreamFailed, yesterday, inBackfill(3)), effect: EffectRevive}, // the stronger counts
		visit{job: target(3, job.UpstreamFailed), effect: EffectRevive},
		visit{job: target(4, job.Retrying), effect: EffectRerun},
		visit{job: target(5, job.Queued), effect: EffectRerun}, // it has not run, so it only waits again
		visit{job: target(6, job.Waiting), effect: EffectRecheck},
		visit{job: target(7, job.Waiting), effect: EffectNone},
		visit{job: target(8, job.Succeeded), effect: EffectLeftOut},
	)
	r := NewRerun(walk, nil, Reach{Downstream: true}, false)

	checkEqual(t, "all", describeAffected(r.All()), "rerun: t2 t1 t4; revived: t3; rechecked: t5 t6")
	checkEqual(t, "before the deal lock", describeAffected(r.Ended()), "rerun: t2 t1; revived: t3")
	checkEqual(t, "under the deal lock", describeAffected(r.Rest()), "rerun: t4; rechecked: t5 t6")
	checkEqual(t, "tasks that leave a line", r.All().TasksLeavingLine(), []job.TaskID{4, 5})
	checkError(t, "running jobs", r.All().CheckNoneRunning(), nil)
	checkEqual(t, "jobs that may yet move", walk.UnfinishedByState(), map[JobState][]job.ID{
		{Day: today, Status: job.Retrying}: {4},
		{Day: today, Status: job.Queued}:   {5},
		{Day: today, Status: job.Waiting}:  {6, 7},
	})

	var reopened ReopenedDays
	reopened.Add(r.Ended(), false)
	reopened.Add(r.Rest(), true)
	checkEqual(t, "days with work to do", reopened, ReopenedDays{
		Days:         map[cycle.Day]bool{today: true},
		BackfillDays: map[BackfillDay]bool{{Backfill: 3, Day: today - 1}: true},
	})
}

func TestAChildThatMovesDuringARerunIsJudgedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		now        WalkedJob
		downstream bool
		want       string
		err        error
	}{
		"one that was blocked meanwhile waits again": {
			now: WalkedJob{Target: target(2, job.UpstreamFailed), Inherited: true}, want: "revived: t2",
		},
		"one that has started is no longer checked": {now: WalkedJob{Target: target(2, job.Running), Looked: true}},
		"with --downstream it makes the rerun fail": {
			now: WalkedJob{Target: target(2, job.Running), Looked: true}, downstream: true, want: "rerun: t2",
			err: refusal.Conflict("t2@2027-03-01T12:00 is running; wait for that to end, or kill it"),
		},
	} {
		walk := walkOf(t,
			visit{job: target(1, job.Failed), effect: EffectRerun}, visit{job: target(2, job.Queued), effect: EffectRecheck})
		r := NewRerun(walk, nil, Reach{Downstream: c.downstream}, false)
		starts := r.Rejudge([]WalkedJob{c.now})
		r.AddWalk(walkOf(t, visit{job: c.now.Target, effect: starts[0].Effect}))

		checkEqual(t, name, describeAffected(r.Rest()), c.want)
		checkError(t, name, r.Rest().CheckNoneRunning(), c.err)
	}
}

func TestAFurtherWalkReopensNoJobTwiceAndWeakensNoEffect(t *testing.T) {
	r := NewRerun(walkOf(t,
		visit{job: target(1, job.UpstreamFailed), effect: EffectRevive},
		visit{job: target(2, job.Retrying), effect: EffectRerun},
	), nil, Reach{Downstream: true}, false)
	r.AddWalk(walkOf(t,
		visit{job: target(1, job.Waiting), effect: EffectRecheck}, // it waits, since it has just been reopened
		visit{job: target(2, job.Retrying), effect: EffectNone},
		visit{job: target(3, job.Skipped), effect: EffectRevive},
	))
	checkEqual(t, "the rest", describeAffected(r.Rest()), "rerun: t2; revived: t3")
}

func TestAMarkedJobIsNotReopenedItself(t *testing.T) {
	for _, status := range []job.Status{job.Failed, job.Retrying} {
		root := target(1, status)
		start := StartsAt([]job.Key{root.Key()}, EffectRerun)[0]
		walk := walkOf(t,
			visit{job: root, effect: start.Effect},
			visit{job: target(2, job.UpstreamFailed), effect: EffectRevive},
		)
		r := NewRerun(walk, []job.Key{root.Key()}, Reach{}, true)
		checkEqual(t, string(status), describeAffected(r.All()), "revived: t2")
		checkEqual(t, string(status), r.Marked(), []job.Target{root})
	}
}

func TestPastFiveHundredRechecksTheWaitingJobsAreLeftToLaterRounds(t *testing.T) {
	var visits []visit
	for id := range job.ID(501) {
		visits = append(visits, visit{job: target(id+1, job.Waiting), effect: EffectRecheck})
	}
	visits = append(visits, visit{job: target(502, job.Queued), effect: EffectRecheck}) // which could start before then

	now, later := NewRerun(walkOf(t, visits...), nil, Reach{}, false).Rest().Split()
	checkEqual(t, "written now", len(now.Rechecked), 501)
	checkEqual(t, "left for later", later, []job.ID{501})
}

func TestAWalkStopsAfterAMillionAffectedJobs(t *testing.T) {
	walk := NewWalk()
	walk.affected = 999_999
	add := func(id job.ID, effect RerunEffect) error {
		return walk.Add(WalkedJob{Target: target(id, job.Waiting)}, effect, belowARerun)
	}
	checkError(t, "the millionth", add(1, EffectRecheck), nil)
	checkError(t, "the same one again", add(1, EffectRerun), nil)
	checkError(t, "one that is not affected", add(2, EffectNone), nil)
	checkError(t, "one more", add(3, EffectRecheck), ErrTooManyTargets)
}

func TestARerunWarnsOfWhatItLeavesOutAndOfWhatStaysBlocked(t *testing.T) {
	roots := RerunRoots{leftOut: []job.Target{target(4, job.Failed, taskFrozen)}, duplicates: []job.Target{target(5, job.Failed)}}
	walk := walkOf(t,
		visit{job: target(1, job.Failed, taskFrozen), effect: EffectRerun},
		visit{job: target(2, job.UpstreamFailed), effect: EffectRevive},
		visit{job: target(3, job.Succeeded, taskFrozen), effect: EffectLeftOut},
		visit{job: target(4, job.Failed, taskFrozen), effect: EffectLeftOut},
	)
	preview := NewRerunPreview(roots, NewRerun(walk, nil, Reach{Downstream: true}, false).All())
	for _, parent := range []job.Parent{
		{TaskName: "revived", Job: job.Key{ID: 2}, Status: job.UpstreamFailed, Rule: job.RuleSuccess},
		{TaskName: "only_has_to_end", Job: job.Key{ID: 6}, Status: job.Failed, Rule: job.RuleEnded},
		{TaskName: "unfinished", Job: job.Key{ID: 7}, Status: job.Running, Rule: job.RuleSuccess},
		{TaskName: "broken", Job: job.Key{ID: 8}, Status: job.Killed, Rule: job.RuleSuccess},
	} {
		parent.At = noon
		preview.AddParent(1, parent)
	}

	result := preview.Result()
	checkEqual(t, "rerun", idsOf(result.Jobs), []job.ID{1})
	checkEqual(t, "revived", idsOf(result.Revived), []job.ID{2})
	checkEqual(t, "warnings", result.Warnings, []string{
		"left as they are, since their tasks are frozen: t3@2027-03-01T12:00, t4@2027-03-01T12:00",
		"these will run though their tasks are frozen: t1@2027-03-01T12:00",
		"these will be upstream_failed until the parent has a success too: " +
			"t1@2027-03-01T12:00 (parent broken@2027-03-01T12:00 is killed)",
		"these slots have further jobs that are left out, since each is rerun once, and never in a killed backfill: t5@2027-03-01T12:00",
	})
}
