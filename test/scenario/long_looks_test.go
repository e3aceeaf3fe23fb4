package scenario_test

import (
	"fmt"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

// withManyParents has a child that is due at 01:00, and needs the 3,600 jobs of one hour. All but the last two have succeeded.
func withManyParents(t *testing.T, more string) *world {
	w := begin(t, "2027-03-01 23:30")
	w.apply(`tasks:
  - {name: tick, schedule: "* * 0 2 * ?", catchup: all}
  - {name: other, schedule: "0 1 2 * *"}
  - {name: sum, schedule: "0 1 2 * *", catchup: none, depends: {task: tick, match: same_day}` + more + `}`)
	w.succeedUnseen(`scheduled_at < '2027-03-02 00:59:58Z'`)
	w.byID = true
	w.StopClock("2027-03-02 01:00")
	w.rounds()
	return w
}

func (w *world) endTick(second string, outcome job.Outcome) {
	w.t.Helper()
	w.endUntended(w.Text(`SELECT id FROM schedule_job WHERE scheduled_at = $1::text::timestamptz`, "2027-03-02 00:59:"+second+"Z"), outcome)
}

// lookWhile reads the child's parents, and lets something happen before the verdict is written.
func (w *world) lookWhile(meanwhile string) {
	w.t.Helper()
	holder, err := w.Pool.Begin(w.t.Context())
	check(w.t, err)
	defer func() { _ = holder.Rollback(w.t.Context()) }()
	check(w.t, second(holder.Exec(w.t.Context(), `SELECT pg_advisory_xact_lock(1952541029, 8)`)))
	looked := background(func() error { return second(w.store.LookAtJobsSetAside(w.t.Context())) })
	w.Await("1", `
		SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 8 AND NOT granted
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`)
	check(w.t, second(holder.Exec(w.t.Context(), meanwhile)))
	check(w.t, holder.Commit(w.t.Context()))
	check(w.t, looked())
}

func TestARoundSetsAsideAJobWithManyParentsAndStartsTheOthers(t *testing.T) {
	w := withManyParents(t, "")
	w.endTick("58", job.OutcomeSucceeded)
	w.endTick("59", job.OutcomeSucceeded)
	w.jobs(`task <> 'tick'`, "other@02T01:00 running; sum@02T01:00 waiting")
	w.StopClock("2027-03-02 01:10") // which does not make it a missed one
	w.deal()
	w.jobs(`task <> 'tick'`, "other@02T01:00 running; sum@02T01:00 running")
}

func TestALongLookWatchesAParentAndThenHeedsItsFailure(t *testing.T) {
	w := withManyParents(t, "")
	w.deal()
	w.codes(`task = 'sum'`, "sum parent_unfinished")
	w.endTick("58", job.OutcomeFailed)
	w.deal()
	w.jobs(`task = 'sum'`, "sum@02T01:00 upstream_failed")
}

func TestALongLookWatchesNoParentThatHasEndedMeanwhile(t *testing.T) {
	w := withManyParents(t, "")
	w.lookWhile(`
		UPDATE schedule_job SET status = 'succeeded', outcome = 'succeeded', ended_at = schedule_now(), attempt_ended_at = schedule_now()
		WHERE status = 'running'`)
	w.deal()
	w.jobs(`task = 'sum'`, "sum@02T01:00 running")
}

func TestALongLookDropsItsVerdictOnAJobThatWasWokenMeanwhile(t *testing.T) {
	w := withManyParents(t, "")
	w.lookWhile(`
		UPDATE schedule_job SET status = 'failed', outcome = 'failed', ended_at = schedule_now(), attempt_ended_at = schedule_now()
		WHERE scheduled_at = '2027-03-02 00:59:58Z';
		UPDATE schedule_job SET due_at = scheduled_at WHERE due_at > '2100-01-01'`)
	w.deal()
	w.jobs(`task = 'sum'`, "sum@02T01:00 upstream_failed")
}

func TestARerunOfAParentHoldsBackAJobThatALongLookHasReleased(t *testing.T) {
	w := withManyParents(t, "")
	w.endTick("58", job.OutcomeSucceeded)
	w.endTick("59", job.OutcomeSucceeded)
	w.lookAtJobsSetAside()
	w.jobs(`task = 'sum'`, "sum@02T01:00 queued")
	w.rerun(apitypes.RerunRequest{Selection: named("tick@02T00:30")})
	w.codes(`task = 'sum'`, "sum parent_unfinished")
}

func TestAJobThatWasSetAsideCanBeHeldAndStillWaitsForItsSensor(t *testing.T) {
	w := withManyParents(t, ", wait: {file: /data/done}")
	w.endTick("58", job.OutcomeSucceeded)
	w.endTick("59", job.OutcomeSucceeded)
	w.hold("sum@02T01:00")
	w.codes(`task = 'sum'`, "sum held")
	w.release("sum@02T01:00")
	w.codes(`task = 'sum'`, "sum sensor")
}

func TestAVirtualJobSucceedsInOneStepWithAnAttempt(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`---
tasks:
  - {name: join, schedule: "0 1 * * *", virtual: true}
  - {name: after, schedule: "0 1 * * *", shell: "true", depends: join}`)
	w.at("2027-03-01 01:00")
	w.due("after@01T01:00 running; join@01T01:00 succeeded")
	w.Expect("1|succeeded", `SELECT attempt, outcome FROM report.attempts WHERE task = 'join'`)
	w.Expect("waiting|running; waiting|succeeded", `SELECT was, became FROM status_changes ORDER BY became`)
}

// succeedUnseen gives some jobs a success, without the rounds that would take.
func (w *world) succeedUnseen(condition string) {
	w.Exec(`
		UPDATE schedule_job SET
			status = 'succeeded', attempt = 1, version = 1, session_id = 1, outcome = 'succeeded', due_at = NULL,
			started_at = scheduled_at, ended_at = scheduled_at, attempt_started_at = scheduled_at, attempt_ended_at = scheduled_at
		WHERE ` + condition)
}

const isTick = `task_id = (SELECT id FROM schedule_task_shade WHERE name = 'tick')`

func TestPrioritiesHoldWhenARoundHasNoTimeForAllEdges(t *testing.T) {
	w := begin(t, "2027-03-01 23:30")
	text := "queues: [{name: q, limit: 60}]\ntasks:\n  - {name: tick, schedule: '0-49 0 2 * *'}\n"
	for i := range 60 {
		text += fmt.Sprintf("  - {name: high%d, schedule: '0 1 2 * *', queue: q, priority: 9, depends: {task: tick, match: same_day}}\n", i)
		text += fmt.Sprintf("  - {name: low%d, schedule: '0 1 2 * *', queue: q}\n", i)
	}
	w.apply(text)
	w.succeedUnseen(isTick)
	w.at("2027-03-02 01:00")
	w.Expect("high|60", `SELECT rtrim(task, '0123456789'), count(*) FROM report.jobs WHERE status = 'running' GROUP BY 1`)
}

func TestTheJobsOfATaskKeepTheirOrderWhenOneIsSetAside(t *testing.T) {
	for overlap, want := range map[string]string{"wait": "queued", "skip": "skipped"} {
		t.Run(overlap, func(t *testing.T) {
			w := begin(t, "2027-03-01 23:30")
			w.apply(`tasks:
  - {name: tick, schedule: ["* * 0 2 * ?", "0 30 1 2 * ?"]}
  - {name: sum, schedule: "0 1,2 2 * *", catchup: all, overlap: ` + overlap + `, depends: {task: tick, match: since_previous}}`)
			w.succeedUnseen(isTick)
			w.Exec(`
				INSERT INTO schedule_job_job (job_id, day, parent_task_id, parent_at, parent_day, match, rule)
				SELECT (SELECT id FROM schedule_job WHERE scheduled_at = '2027-03-02 01:00Z'), day, task_id, scheduled_at, day, 'same_day', 'success'
				FROM schedule_job WHERE scheduled_at < '2027-03-02 01:00Z'`)
			w.at("2027-03-02 02:00")
			w.jobs(`task = 'sum'`, "sum@02T01:00 running; sum@02T02:00 "+want)
		})
	}
}

func TestAVirtualJobThatWasSetAsideWaitsForNoWorkerSlot(t *testing.T) {
	w := begin(t, "2027-03-01 23:30")
	w.apply(`---
tasks:
  - {name: tick, schedule: "* * 0 2 * ?", shell: "true"}
  - {name: busy, schedule: "0-9 0 2 * *", shell: "true", overlap: allow, catchup: all}
  - {name: join, schedule: "0 1 2 * *", virtual: true, depends: {task: tick, match: same_day}}`)
	w.succeedUnseen(isTick)
	w.dealer.FreeSlots = 1
	w.at("2027-03-02 01:00")
	w.jobs(`task = 'join'`, "join@02T01:00 succeeded")
}
