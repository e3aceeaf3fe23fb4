package scenario_test

import (
	"fmt"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/store"
)

const threeInARow = `tasks:
  - {name: a, schedule: "0 1 * * *", alerts: pager}
  - {name: b, schedule: "0 1 * * *", depends: a, deadline: 6h}
  - {name: c, schedule: "0 1 * * *", depends: b}`

// runAllAt asks for a run of threeInARow.
func runAllAt(at string) apitypes.RunRequest {
	return apitypes.RunRequest{Task: "a", At: new(when(at)), Downstream: true}
}

func TestARunIsHeldOnlyByItsOwnEdges(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: above, schedule: "0 1 * * *"}
  - {name: a, schedule: "0 1 * * *", depends: [above, {task: c, match: previous_day}], vars: {MODE: {default: x}}}
  - {name: b, depends: [a, above], schedule: manual, results: [rows]}
  - {name: c, schedule: "0 1 * * *", depends: [a, {task: c, match: previous}]}
  - {name: d, depends: [b, c], schedule: manual, vars: {MODE: {}, ROWS: {from: b, result: rows}}}`)
	request := apitypes.RunRequest{Task: "a", Downstream: true}
	w.refused(second(w.ops.Run(t.Context(), as("ana"), request)), "variable MODE has no value")
	w.jobs("kind = 'manual'", "")

	request.Vars = assignments("MODE=full")
	w.run(request)
	w.equal(w.values("a@01T00:30"), "MODE=full")
	w.succeed("a@01T00:30")
	w.publish("b@01T00:30", "rows=3")
	w.succeed("c@01T00:30")
	w.equal(w.values("d@01T00:30"), "MODE=full ROWS=3")
	w.finish()

	w.at("2027-03-01 00:40")
	w.rerun(apitypes.RerunRequest{Selection: named("b@01T00:30"), Downstream: true})
	w.publish("b@01T00:30", "rows=4")
	w.equal(w.values("d@01T00:30"), "MODE=full ROWS=4")
}

func TestARunStartsNowWhateverTimeItIsFor(t *testing.T) {
	for name, at := range map[string]string{
		"before the cluster": "2026-12-20T09:00", "a purged day": "2027-03-01T09:00", "a closed day": "2027-03-04T09:00",
		"an unbuilt day": "2027-03-08T09:00",
	} {
		t.Run(name, func(t *testing.T) {
			w := begin(t, "2027-03-01 00:30")
			w.apply(threeInARow)
			w.nights(1, 6)
			check(t, second(w.tryPurge(keep(4, 0))))
			request := runAllAt(at)
			request.Key = "once"
			first := w.run(request)
			suffix := "@" + at[len("2027-03-"):]
			w.fail("a" + suffix)
			w.Expect("failed; upstream_failed; upstream_failed", `SELECT status FROM report.jobs WHERE run = $1 ORDER BY task`, first.ID)
			w.rerun(apitypes.RerunRequest{Selection: withIDs(first.ID)})
			w.equal(w.finish(), fmt.Sprintf("[a%s b%[1]s c%[1]s]", suffix))

			// Its day is built as any other, and is purged in its turn.
			w.nights(6, 9)
			w.jobs("kind = 'cycle' AND day = '2027-03-08'", "a@08T01:00 succeeded; b@08T01:00 succeeded; c@08T01:00 succeeded")
			w.nights(9, 11)
			check(t, second(w.tryPurge(keep(1, 0))))
			w.jobs("kind = 'manual'", "")
			w.Expect("0|0", `SELECT (SELECT count(*) FROM schedule_run_edge), (SELECT count(*) FROM schedule_run_key)`)
		})
	}
}

func TestARunAtACycleJobsTimeLeavesTheCycleJobsAlone(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.byID = true
	w.apply(threeInARow)
	cycle := func(task string) string { return fmt.Sprint(w.idOf(`kind = 'cycle' AND task = $1`, task)) }
	cycleJobs := func(want string) {
		t.Helper()
		w.Expect(want, `SELECT status FROM report.jobs WHERE kind = 'cycle' ORDER BY task`)
	}

	failing := w.run(runAllAt("2027-03-01T01:00"))
	w.fail(fmt.Sprint(failing.ID))
	w.codes("kind = 'cycle'", "a not_due; b not_due; c not_due")
	w.at("2027-03-01 01:00")
	w.fail(cycle("a"))

	w.run(runAllAt("2027-03-01T01:00"))
	w.equal(len(w.finish()), "3")
	cycleJobs("failed; upstream_failed; upstream_failed")
	w.deadlines("b|||")
	w.equal(w.why(cycle("c"), apitypes.CauseFailed, "it broke").Root.ID, cycle("a"))
	w.equal(len(w.rerun(apitypes.RerunRequest{Selection: named(cycle("a")), Downstream: true}).Jobs), "3")
	w.equal(len(w.finish()), "3")
	cycleJobs("succeeded; succeeded; succeeded")
	w.Expect("failed; upstream_failed; upstream_failed", `SELECT status FROM report.jobs WHERE run = $1 ORDER BY task`, failing.ID)

	w.at("2027-03-01 02:00")
	w.equal(w.rerun(apitypes.RerunRequest{Selection: withIDs(failing.ID)}).Stale, "0")
	w.equal(len(w.finish()), "3")
	w.staleJobs("")
}

func TestTwoRunsWithOneKeyAtOnceStartOne(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(threeInARow)
	caught, release := w.Trap("INSERT", "schedule_run_key", "true")
	var started [2]apitypes.Job
	start := func(i int) func() error {
		return background(func() (err error) {
			started[i], err = w.ops.Run(t.Context(), as("ana"), apitypes.RunRequest{Task: "a", Key: "k", Downstream: true})
			return err
		})
	}
	awaitFirst := start(0)
	caught()
	awaitSecond := start(1)
	w.Await("2", blockedBackends)
	release()
	check(t, awaitFirst())
	check(t, awaitSecond())
	w.equal([]bool{started[0].Existing, started[1].Existing, started[0].ID == started[1].ID}, "[false true true]")
	w.Expect("3|1", `SELECT count(*), (SELECT count(*) FROM report.audit WHERE action = 'run') FROM report.jobs WHERE kind = 'manual'`)
	w.equal(w.run(apitypes.RunRequest{Task: "b", Key: "k"}).Existing, "false")
}

func TestARunIsReadAndActedOnAsAWhole(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.byID = true
	w.apply(threeInARow)
	other := w.run(runAllAt("2027-03-01T01:00"))
	first := w.run(runAllAt("2027-03-01T01:00"))
	b := w.idOf(`run = $1 AND task = 'b'`, first.ID)
	c := w.idOf(`run = $1 AND task = 'c'`, first.ID)
	ofRun := apitypes.Filter{Run: c}

	filter, err := w.read.ResolveFilter(t.Context(), ofRun)
	check(t, err)
	listed, err := w.store.Jobs(t.Context(), store.JobQuery{JobFilter: filter.JobFilter})
	check(t, err)
	var ids []job.ID
	for _, j := range listed {
		ids = append(ids, j.ID)
	}
	w.equal(ids, fmt.Sprint([]job.ID{first.ID, b, c}))
	w.refused(second(w.read.ResolveFilter(t.Context(), apitypes.Filter{Run: w.idOf(`kind = 'cycle' AND task = 'a'`)})), "is in no run")

	parents, children, err := w.read.Relatives(t.Context(), fmt.Sprint(b))
	if check(t, err); len(parents) != 1 || parents[0].ID != first.ID || len(children) != 1 || children[0].ID != c {
		t.Errorf("its parents are %v, and its children %v", parents, children)
	}
	w.equal(w.why(fmt.Sprint(c), apitypes.CauseRunning, "").Root.ID, fmt.Sprint(first.ID))
	w.fail(fmt.Sprint(first.ID))
	w.equal(w.why(fmt.Sprint(c), apitypes.CauseFailed, "it broke").Root.ID, fmt.Sprint(first.ID))
	w.raises("a@01T01:00 failed, and blocks 2 jobs")

	w.rerun(apitypes.RerunRequest{Selection: apitypes.Selection{Filter: ofRun}})
	w.kill(apitypes.Selection{Filter: ofRun})
	w.Expect("killed; killed; killed", `SELECT status FROM report.jobs WHERE run = $1`, first.ID)
	w.equal(w.runningNames(), fmt.Sprint([]job.ID{other.ID}))
}

func TestTheCriticalPathOfARunStaysInsideIt(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(threeInARow + "\n  - {name: quick, depends: a, schedule: manual}\n  - {name: join, depends: [quick, c], schedule: manual}")
	w.run(runAllAt("2027-03-01T09:00"))
	for minute, task := range []string{"a", "quick", "b", "c", "join"} {
		w.at(fmt.Sprint("2027-03-01 00:4", minute))
		w.succeed(task + "@01T09:00")
	}
	w.equal(w.criticalPath("join@01T09:00"), "[a b c join]")
}

func TestARunStartsOnlyTheFrozenTaskThatItNames(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(threeInARow)
	w.freeze("a", true)
	w.freeze("b", true)
	w.run(apitypes.RunRequest{Task: "a", Downstream: true})
	w.finish()
	w.jobs("kind = 'manual'", "a@01T00:30 succeeded; b@01T00:30 frozen; c@01T00:30 upstream_failed")
}

func TestAJobOfARunKeepsNoPartitionFromBeforeItsParentRanAgain(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`---
tasks:
  - {name: a, shell: "true"}
  - {name: b, depends: a, steps: [{name: part, partitions: 2, shell: "true"}]}`)
	w.run(apitypes.RunRequest{Task: "a", Downstream: true})
	w.succeed("a@01T00:30")
	w.finishPartition("b@01T00:30")
	w.fail("b@01T00:30")
	w.at("2027-03-01 00:40")
	w.rerun(apitypes.RerunRequest{Selection: named("b@01T00:30")})
	w.equal(w.running["b@01T00:30"].KeptFrom, "1")
	w.fail("b@01T00:30")

	w.rerun(apitypes.RerunRequest{Selection: named("a@01T00:30"), Downstream: true})
	w.succeed("a@01T00:30")
	w.equal(w.running["b@01T00:30"].KeptFrom, "3")
}

// finishPartition stores a partition of a running job as done, as its driver would.
func (w *world) finishPartition(name string) {
	w.t.Helper()
	claim := w.running[name]
	w.Exec(`
		INSERT INTO schedule_job_stage_task (id, seq, job_id, run_id, started_at, ended_at, day, job_attempt, version, set_id, stage,
		                                     attempt, session_id, outcome, lane, steps, partition)
		SELECT 1, 1, id, 1, schedule_now(), schedule_now(), day, attempt, version, 0, 0, 1, session_id, 'succeeded', 0, '{part}', '0'
		FROM schedule_job WHERE id = $1`, claim.ID)
}
