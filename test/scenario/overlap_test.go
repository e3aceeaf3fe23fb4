package scenario_test

import (
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

func TestByDefaultTheDaysOfAnOutageRunOneAtATime(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply("---\n" + `tasks:
  - {name: a, schedule: "0 1 * * *", shell: x}
  - {name: slow, schedule: "0 0 2 3 *", shell: x}
  - {name: b, schedule: "0 1 2,3 3 *", shell: x, depends: {task: slow, match: same_day}}`)
	w.at("2027-03-04 02:00")
	// b's first job only waits for its parent, so it holds up nothing.
	w.equal(w.runningNames(), "[a@01T01:00 b@03T01:00 slow@02T00:00]")
	w.end("a@01T01:00", job.OutcomeLost)
	w.reason("a@01T01:00", "failed|it broke; not retried, since on_lost is fail")
	for _, name := range []string{"a@02T01:00", "a@03T01:00", "a@04T01:00"} {
		w.equal(len(w.running), "3")
		w.succeed(name)
	}
}

func TestABackfillOverlapsOnlyIfAsked(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply("---\n" + `tasks: [{name: a, schedule: "0 1 * * *", shell: x}]`)
	plan := w.backfill(fill("serial", 1, 3, "a"), func(r *apitypes.BackfillRequest) { r.NewestFirst = true })
	w.equal(plan.Notes, "[each of these tasks runs one job at a time, unless you give --overlap: a]")
	for _, name := range []string{"a@03T01:00", "a@02T01:00", "a@01T01:00"} {
		w.equal(w.runningNames(), "["+name+"]")
		w.succeed(name)
	}
	w.backfill(fill("together", 4, 6, "a"), func(r *apitypes.BackfillRequest) { r.Overlap = true })
	w.at("2027-03-01 01:00")
	w.equal(w.runningNames(), "[a@01T01:00 a@04T01:00 a@05T01:00 a@06T01:00]")
}

func TestAJobThatHoldsUpItsTaskForLongIsToldOf(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply("---\n" + `defaults: {shell: x, schedule: "*/20 1-3 * * *", alerts: ops}
tasks:
  - {name: known}
  - {name: new, overlap: skip}
  - {name: chained, overlap: allow, depends: {task: chained, match: previous}}
  - {name: overlapping, overlap: allow}
  - {name: daily, schedule: "0 1 * * *"}`)
	w.at("2027-03-01 01:00")
	w.at("2027-03-01 01:10")
	w.succeed("known@01T01:00")
	w.at("2027-03-01 01:20")
	w.at("2027-03-01 01:49") // known is past its usual 10 minutes, but not far
	w.raises("")
	w.at("2027-03-01 01:51")
	w.raises("known@01T01:20 has run for 31m, and holds up its task's next job")
	w.lastAlertSays("Its task usually takes 10m.", "taierd kill")
	w.at("2027-03-01 02:01")
	w.watch()
	w.Expect("chained; known; new",
		`SELECT split_part(title, '@', 1) FROM report.alerts WHERE event = 'overrun' AND channel = 'ops' ORDER BY 1`)
	w.raises("")
}
