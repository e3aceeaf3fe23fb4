package scenario_test

import (
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

// codes checks the reason codes of the jobs that meet a condition.
func (w *world) codes(condition, want string) {
	w.t.Helper()
	w.Expect(want, `SELECT task || ' ' || COALESCE(reason_code, '-') FROM report.jobs WHERE `+condition+` ORDER BY task, scheduled_at`)
}

func TestAReasonHasItsCodeThroughANight(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`queues: {name: one, limit: 1}
tasks:
  - {name: a, schedule: "0 1 * * *", queue: one, priority: 10, retries: 1, retry_delay: 1m}
  - {name: b, schedule: "0 1 * * *", queue: one}
  - {name: child, schedule: "0 1 * * *", depends: a}
  - {name: missed, schedule: "45 0 * * *", catchup: none}
  - {name: missed_child, schedule: "0 1 * * *", depends: missed}
  - {name: on_ice, schedule: "0 1 * * *"}`)
	w.freeze("on_ice", true)
	w.codes("true", "a not_due; b not_due; child not_due; missed not_due; missed_child not_due; on_ice frozen")

	w.at("2027-03-01 01:00")
	w.codes("true", "a -; b queue_full; child parent_unfinished; missed catchup_skipped; missed_child parent_skipped; on_ice frozen")

	const three = "task IN ('a', 'b', 'child')"
	w.fail("a@01T01:00")
	w.codes(three, "a retrying; b -; child parent_unfinished")
	_, err := w.ops.Kill(t.Context(), as("ana"), apitypes.KillRequest{Selection: named("b@01")})
	check(t, err)
	w.codes(three, "a retrying; b being_killed; child parent_unfinished")
	w.heed()
	w.at("2027-03-01 01:05")
	w.end("a@01T01:00", job.OutcomeTimedOut)
	w.codes(three, "a timed_out; b killed; child parent_failed")

	_, err = w.ops.Rerun(t.Context(), as("ana"), apitypes.RerunRequest{Selection: named("b@01")})
	check(t, err)
	w.codes("task = 'b'", "b starting")
	w.mark("a@01")
	w.succeed("child@01T01:00")
	w.codes(three, "a marked; b -; child -")

	j, err := w.read.FindJob(t.Context(), ref("a@01"))
	check(t, err)
	w.equal(*j.ReasonCode, "marked")
}

func TestTheViewGivesCodesToWhatIsAroundAJob(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.dealer.FreeSlots = 0
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *"}]`)
	request := fill("feb", 1, 2, "a")
	request.Parallel = 1
	w.backfill(request)
	w.codes("day = '2027-02-02'", "a backfill")
	check(t, second(w.ops.PauseBackfill(t.Context(), as("ana"), "feb")))
	w.codes("day = '2027-02-02'", "a backfill_paused")

	w.at("2027-03-01 01:00")
	w.codes("kind = 'cycle'", "a nodes_full")
	check(t, w.store.Leave(t.Context(), w.dealer.Session))
	w.codes("kind = 'cycle'", "a no_node")
}

func TestAReasonThatAnOlderNodeWroteHasNoCodeAndIsLookedAtAgain(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *"}, {name: b, schedule: "0 1 * * *", depends: a}]`)
	w.at("2027-03-01 01:00")
	w.codes("task = 'b'", "b parent_unfinished")

	// Such a node leaves the last code where it is.
	w.Exec(`UPDATE schedule_job SET reason = 'some other words' WHERE reason IS NOT NULL`)
	w.reason("b@01T01:00", "waiting|some other words")
	w.codes("task = 'b'", "b -")

	check(t, second(w.store.Sweep(t.Context())))
	w.deal()
	w.reason("b@01T01:00", "waiting|waiting for parent a@2027-03-01T01:00")
	w.codes("task = 'b'", "b parent_unfinished")
}
