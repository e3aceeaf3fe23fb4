package scenario_test

import (
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

func (w *world) resting(want string) {
	w.t.Helper()
	w.Expect(want, `SELECT to_char(day, 'DD') FROM schedule_open_days, unnest(resting) day`)
}

// rounds deals as a node does between two calls of TendDays.
func (w *world) rounds() {
	w.t.Helper()
	for {
		dealt, err := w.store.Deal(w.t.Context(), w.dealer)
		check(w.t, err)
		w.take(dealt)
		if dealt.Next > 0 {
			return
		}
	}
}

func (w *world) endUntended(name string, outcome job.Outcome) {
	w.t.Helper()
	check(w.t, w.store.Finish(w.t.Context(), w.ending(name, outcome)))
	w.rounds()
}

// withOldDays lets the first two days of March grow old, with whatever some tasks leave unfinished in them.
func withOldDays(t *testing.T, tasks string) *world {
	w := begin(t, "2027-03-01 00:30")
	w.apply(tasks)
	for _, day := range []string{"01", "02", "03", "04"} {
		w.at("2027-03-" + day + " 01:00")
	}
	w.deal()
	return w
}

const waitsForALaterParent = `tasks:
  - {name: late, schedule: "0 2,3 4 * *", catchup: all}
  - {name: early, schedule: "0 1 1 * *", depends: {task: late, match: same_month}}`

func TestAParentsEndWakesTheDayOfItsWatcher(t *testing.T) {
	w := withOldDays(t, waitsForALaterParent)
	w.at("2027-03-04 03:00")
	w.resting("01")
	w.endUntended("late@04T02:00", job.OutcomeSucceeded)
	w.resting("01") // it watches the other
	w.endUntended("late@04T03:00", job.OutcomeSucceeded)
	w.equal(w.runningNames(), "[early@01T01:00]")
}

func TestAFailureBlocksARestingChildThatWatchesAnotherParent(t *testing.T) {
	w := withOldDays(t, waitsForALaterParent)
	w.at("2027-03-04 03:00")
	w.resting("01")
	w.endUntended("late@04T02:00", job.OutcomeFailed)
	w.jobs(`task = 'early'`, "early@01T01:00 upstream_failed")
}

func TestAKillBlocksARestingChild(t *testing.T) {
	w := withOldDays(t, waitsForALaterParent)
	w.resting("01")
	w.kill(named("late@04T02:00"))
	w.jobs(`task = 'early'`, "early@01T01:00 upstream_failed")
}

func TestWhenAQueueOpensItsRestingJobsGoFirst(t *testing.T) {
	w := withOldDays(t, `queues: [{name: q, limit: 0}]
tasks: [{name: a, schedule: "0 1 * * *", queue: q}]`)
	w.resting("01; 02")
	w.Exec(`UPDATE schedule_queue SET job_limit = 1 WHERE name = 'q'`)
	w.rounds()
	w.equal(w.runningNames(), "[a@01T01:00]")
}

func TestOverlapHeedsAndReleasesTheJobsOfRestingDays(t *testing.T) {
	w := withOldDays(t, `tasks: [{name: a, schedule: "0 1 * * *", overlap: wait}]`)
	w.resting("02") // the first day's job is still running
	w.endUntended("a@01T01:00", job.OutcomeSucceeded)
	w.equal(w.runningNames(), "[a@02T01:00]")
}

func TestANewJobDoesNotPassOneOfItsTaskThatRests(t *testing.T) {
	w := withOldDays(t, `queues: [{name: q, limit: 0}]
tasks: [{name: a, schedule: "0 1 1,4 * *", overlap: wait, queue: q}]`)
	w.resting("01")
	w.codes(`day = '2027-03-04'`, "a overlap")
}

func TestWhatMakesARestingJobDueWakesItsDay(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 1 * *"}]`)
	w.hold("a@01T01:00")
	w.at("2027-03-01 01:00")
	w.at("2027-03-04 01:00")
	w.deal()
	w.resting("01")
	w.release("a@01T01:00")
	w.equal(w.runningNames(), "[a@01T01:00]")
	w.resting("")
}

func TestADeferredWakeupReachesARestingJob(t *testing.T) {
	w := withOldDays(t, waitsForALaterParent)
	w.resting("01")
	w.Exec(`UPDATE schedule_job SET reason = 'outdated' WHERE day = '2027-03-01'`)
	w.Exec(`INSERT INTO schedule_deferred_wakeup (job_ids) SELECT array_agg(id) FROM schedule_job WHERE day = '2027-03-01'`)
	w.rounds()
	w.Expect("f", `SELECT reason = 'outdated' FROM schedule_job WHERE day = '2027-03-01'`)
}

func TestABuildWakesNoDayThatItLeavesAlone(t *testing.T) {
	w := withOldDays(t, waitsForALaterParent)
	w.define(waitsForALaterParent + "\n  - {name: other, schedule: '0 5 * * *'}")
	w.pass()
	w.resting("01")
}

func TestNoDayRestsWhileANodeOfTheFirstReleaseCouldJoin(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(waitsForALaterParent)
	w.Exec(`UPDATE schedule_task_format SET format = 1`)
	w.at("2027-03-01 01:00")
	w.at("2027-03-04 01:00")
	w.deal()
	w.resting("")
}

func TestAPausedBackfillRestsAndStillEndsOrGoesOn(t *testing.T) {
	w := begin(t, "2027-03-10 00:30")
	w.apply(`queues: [{name: q, limit: 0}]
tasks: [{name: a, schedule: "0 1 * * *", queue: q}]`)
	pause := func(name string, from, to int) {
		w.backfill(fill(name, from, to, "a"), func(r *apitypes.BackfillRequest) { r.Parallel = 1 })
		check(t, second(w.ops.PauseBackfill(t.Context(), as("ana"), name)))
		w.deal()
	}
	pause("killed", 1, 1)
	pause("resumed", 3, 4)
	w.resting("01; 03")

	w.kill(apitypes.Selection{Jobs: []string{w.Text(`SELECT id FROM schedule_job WHERE day = '2027-02-01'`)}})
	w.Expect("killed", `SELECT name FROM schedule_backfill WHERE ended_at IS NOT NULL`)

	w.Exec(`UPDATE schedule_queue SET job_limit = 1 WHERE name = 'q'`)
	check(t, second(w.ops.ResumeBackfill(t.Context(), as("ana"), "resumed")))
	w.deal()
	w.equal(w.finish(), "[a@03T01:00 a@04T01:00]")
}

func TestAJobThatCameIntoLineWhileItsDayRestedGoesFirstToo(t *testing.T) {
	w := withOldDays(t, `queues: [{name: q, limit: 0}]
tasks:
  - {name: a, schedule: "0 1 1,2 * *", overlap: wait, queue: q}
  - {name: b, schedule: "0 1 4 * *", queue: q}`)
	w.hold("a@01T01:00")
	w.Exec(`UPDATE schedule_queue SET job_limit = 1 WHERE name = 'q'`)
	w.rounds()
	w.equal(w.runningNames(), "[a@02T01:00]")
}
