package scenario_test

import (
	"testing"

	"taierd/internal/apitypes"
)

func TestAFreezeStopsEachJobWhenItWouldHaveStarted(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`queues: {name: one, limit: 1}
tasks:
  - {name: first, schedule: "0 1 * * *", queue: one, priority: 1}
  - {name: x_queued, schedule: "0 1 * * *", queue: one}
  - {name: x_waiting, schedule: "0 1 * * *", depends: first}
  - {name: x_retrying, schedule: "0 1 * * *", retries: 1, retry_delay: 1h}
  - {name: x_running, schedule: "0 1 * * *"}
  - {name: x_thawed, schedule: "0 1 * * *", depends: first}`)
	w.at("2027-03-01 01:00")
	w.fail("x_retrying@01T01:00")
	done, err := w.ops.Freeze(t.Context(), as("ana"), apitypes.FreezeRequest{Tasks: []string{"x_*"}})
	check(t, err)
	w.equal(done.Warnings, "[these are running, and go on unless they are killed: x_running@2027-03-01T01:00]")
	w.freeze("x_thawed", false) // before it would have started
	w.at("2027-03-01 02:00")
	w.equal(w.finish(), "[first@01T01:00 x_running@01T01:00 x_thawed@01T01:00]")
	w.jobs("status <> 'succeeded'", "x_queued@01T01:00 frozen; x_retrying@01T01:00 frozen; x_waiting@01T01:00 frozen")
	w.reason("x_queued@01T01:00", "frozen|its task was frozen when it would have started")
}

func TestOnlyANameStartsAJobOfAFrozenTask(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *"}, {name: publish, schedule: "0 1 * * *", depends: a}]`)
	w.at("2027-03-01 01:00")
	w.finish()
	w.freeze("publish", true)
	const left = "[left as they are, since their tasks are frozen: publish@2027-03-01T01:00]"
	w.equal(w.rerun(apitypes.RerunRequest{Selection: named("a@01T01:00"), Downstream: true}).Warnings, left)
	w.equal(w.finish(), "[a@01T01:00]")
	succeeded := apitypes.Selection{Filter: apitypes.Filter{Task: "*", Status: "succeeded"}}
	w.equal(w.rerun(apitypes.RerunRequest{Selection: succeeded}).Warnings, left)
	w.equal(w.finish(), "[a@01T01:00]")

	w.rerun(apitypes.RerunRequest{Selection: apitypes.Selection{Filter: apitypes.Filter{Task: "publish", Status: "succeeded"}}})
	w.equal(w.finish(), "[publish@01T01:00]")
	w.StopClock("2027-03-01 01:05")
	check(t, second(w.ops.Run(t.Context(), as("ana"), apitypes.RunRequest{Task: "publish"})))
	w.deal()
	w.equal(w.finish(), "[publish@01T01:05]")

	// A new freeze also stops what was started by name during the last.
	w.dealer.FreeSlots = 0
	w.rerun(apitypes.RerunRequest{Selection: named("publish@01T01:00")})
	w.freeze("publish", false)
	w.freeze("publish", true)
	w.dealer.FreeSlots = 1
	w.deal()
	w.jobs("task = 'publish'", "publish@01T01:00 frozen; publish@01T01:05 succeeded")
}

func TestABackfillLeavesOutTheFrozenTasksThatItDoesNotName(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: a, schedule: "0 1 * * *"}
  - {name: publish, schedule: "0 1 * * *", depends: a, frozen: true}
  - {name: tell, schedule: "0 1 * * *", depends: publish}`)
	plan := w.backfill(fill("one", 1, 1, "a"), func(r *apitypes.BackfillRequest) { r.Downstream = true })
	w.equal(plan.Frozen, "[publish]")
	w.equal(plan.Tasks, "map[a:1]")
	w.equal(w.finish(), "[a@01T01:00]")
	w.refused(second(w.ops.StartBackfill(t.Context(), as("ana"), fill("", 1, 1, "pub*"))), "only frozen tasks match")
	w.backfill(fill("two", 2, 2, "a", "publish"), func(r *apitypes.BackfillRequest) { r.Downstream = true })
	w.equal(w.finish(), "[a@02T01:00 publish@02T01:00 tell@02T01:00]")

	// A freeze stops one that is under way, and retry goes on with it afterwards.
	w.backfill(fill("three", 3, 4, "a"), parallel(1))
	w.freeze("a", true)
	w.equal(w.finish(), "[a@03T01:00]")
	w.refused(second(w.ops.RetryBackfill(t.Context(), as("ana"), "three")), "unfreeze their tasks first")
	w.freeze("a", false)
	check(t, second(w.ops.RetryBackfill(t.Context(), as("ana"), "three")))
	w.deal()
	w.equal(w.finish(), "[a@04T01:00]")

	// So does a second freeze, of a task that the backfill named.
	w.backfill(fill("four", 5, 6, "publish"), parallel(1), assumeDone)
	w.freeze("publish", true)
	w.equal(w.finish(), "[publish@05T01:00]")
	w.freeze("publish", true) // which has nothing left to stop
	w.Expect("a; publish", `SELECT target FROM report.audit WHERE action = 'freeze' ORDER BY id`)
}
