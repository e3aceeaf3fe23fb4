package scenario_test

import (
	"testing"

	"taierd/internal/apitypes"
)

// These tests define tasks and deal, but make no pass, as when there is no master.

func TestEditsOfQueuePriorityAndDeadlineStopNoJob(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const queues = "queues: [{name: closed, limit: 0}, {name: narrow, limit: 1}]\n"
	w.apply(queues + `tasks:
  - {name: dated, schedule: "0 2 * * *"}
  - {name: freed, schedule: "0 1 * * *", queue: closed}
  - {name: high, schedule: "0 2 * * *", queue: narrow}
  - {name: low, schedule: "0 2 * * *", queue: narrow, priority: 1}
  - {name: shut, schedule: "0 2 * * *"}`)
	w.at("2027-03-01 01:00")
	w.define(queues + `tasks:
  - {name: dated, schedule: "0 2 * * *", deadline: "07:00"}
  - {name: freed, schedule: "0 1 * * *"}
  - {name: high, schedule: "0 2 * * *", queue: narrow, priority: 2}
  - {name: low, schedule: "0 2 * * *", queue: narrow, priority: 1}
  - {name: shut, schedule: "0 2 * * *", queue: closed}`)
	w.StopClock("2027-03-01 02:00")
	w.deal()
	const want = "dated|default|running; freed|default|running; high|narrow|running; low|narrow|queued; shut|closed|queued"
	w.Expect(want, `SELECT task, queue, status FROM report.jobs ORDER BY 1`)
	w.at("2027-03-01 02:01") // the builder finds nothing left to do
	w.Expect(want, `SELECT task, queue, status FROM report.jobs ORDER BY 1`)
	w.Expect("dated", `SELECT task FROM report.deadlines`)
}

func TestAJobGetsItsNewParentsWithNoMaster(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const parents = "tasks:\n  - {name: old, schedule: '0 1 * * *'}\n  - {name: new, schedule: '0 1 * * *'}\n"
	w.apply(parents + "  - {name: child, schedule: '0 2 * * *', depends: old}")
	w.at("2027-03-01 01:00")
	w.succeed("old@01T01:00")
	w.define(parents + "  - {name: child, schedule: '0 2 * * *', depends: new}")
	w.StopClock("2027-03-01 02:00")
	w.deal()
	w.reason("child@01T02:00", "waiting|waiting for parent new@2027-03-01T01:00")
	w.succeed("new@01T01:00")
	w.jobs("task = 'child'", "child@01T02:00 running")
	w.Expect("new", `SELECT parent_task FROM report.dependencies`)
}

func TestABackfillAndAnOverlapGoOnThroughAnEditWithNoMaster(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 9 * * *"}, {name: serial, schedule: "0 1,2 * * *", overlap: wait}]`)
	w.backfill(fill("feb", 1, 2, "a"), parallel(1))
	w.at("2027-03-01 02:00")
	w.define(`tasks: [{name: a, schedule: "0 9 * * *", priority: 1}, {name: serial, schedule: "0 1,2 * * *"}]`)
	w.succeed("a@01T09:00")
	w.equal(w.runningNames(), "[a@02T09:00 serial@01T01:00 serial@01T02:00]")
}

func TestAJobThatARerunKeepsFromItsNewParentsGetsThemAfterwards(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const parent = "tasks:\n  - {name: parent, schedule: '0 1 * * *'}\n"
	w.apply(parent + "  - {name: child, schedule: '0 2 * * *'}")
	w.at("2027-03-01 01:00")
	w.fail("parent@01T01:00")
	w.define(parent + "  - {name: child, schedule: '0 2 * * *', depends: parent}")
	caught, release := w.Trap("UPDATE", "schedule_job", "OLD.status = 'failed'")
	rerun := background(func() error {
		return second(w.ops.Rerun(t.Context(), as("ana"), apitypes.RerunRequest{Selection: named("parent@01T01:00")}))
	})
	caught()
	w.StopClock("2027-03-01 02:00")
	w.deal()
	release()
	check(t, rerun())
	w.StopClock("2027-03-01 02:00:01")
	w.deal()
	w.equal(w.finish(), "[parent@01T01:00 child@01T02:00]")
}
