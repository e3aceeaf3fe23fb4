package scenario_test

import (
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

func TestARerunGoesThroughTheJobsThatSkippedThemselves(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: count, schedule: "0 1 * * *"}
  - {name: by_code, schedule: "0 1 * * *", depends: count, skip_on_exit_code: 99}
  - {name: by_wait, schedule: "0 1 * * *", depends: count, wait: {file: /in/a, timeout: 1m, on_timeout: skip}}
  - {name: by_policy, schedule: "0 1 * * *", depends: count, catchup: none}
  - {name: inside, schedule: "0 1 * * *", depends: by_code}
  - {name: join, schedule: "0 1 * * *", depends: [{task: inside, rule: not_failed}, {task: by_wait, rule: not_failed}]}`)
	w.at("2027-03-01 01:30")
	w.succeed(firstCount)
	w.sense()
	w.end("by_code@01T01:00", job.OutcomeSkipped)
	w.senseAt("2027-03-01 01:31")
	w.equal(w.finish(), "[join@01T01:00]")
	w.codes("status = 'skipped'", "by_code exit_skipped; by_policy catchup_skipped; by_wait wait_skipped; inside parent_skipped")
	w.raises("")

	w.rerun(apitypes.RerunRequest{Selection: named(firstCount)})
	w.equal(w.finish(), "[count@01T01:00]")
	w.rerun(apitypes.RerunRequest{Selection: named(firstCount), Downstream: true})
	w.succeed(firstCount)
	w.outside["by_wait"] = landed("/in/a")
	w.sense()
	w.equal(w.finish(), "[by_code@01T01:00 by_wait@01T01:00 inside@01T01:00 join@01T01:00]")
}

func TestCleanUpRunsOnceAllHaveEndedAndOneHasFailed(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: a, schedule: "0 1 * * *"}
  - {name: b, schedule: "0 1 * * *"}
  - {name: undo, schedule: "0 1 * * *", depends: [{task: a, rule: failed}, {task: b, rule: failed}]}`)
	w.at("2027-03-01 01:00")
	w.finish()
	w.reason("undo@01T01:00", "skipped|no parent has failed, and its rule is failed")
	w.why("undo@01T01:00", apitypes.CauseSkipped, "no parent has failed")

	w.rerun(apitypes.RerunRequest{Selection: named("a@01T01:00", "b@01T01:00")})
	w.fail("a@01T01:00")
	w.equal(w.runningNames(), "[b@01T01:00]")
	w.failures("2027-03-01", "[a@2027-03-01T01:00 x1 blocks 0]")
	w.equal(w.finish(), "[b@01T01:00 undo@01T01:00]")

	// It has read nothing of a's, so a new result does not leave it stale.
	w.at("2027-03-01 02:00")
	w.rerun(apitypes.RerunRequest{Selection: named("a@01T01:00")})
	w.equal(w.finish(), "[a@01T01:00]")
	w.staleJobs("")
}

func TestCleanUpIsSkippedWhenNoParentHasRun(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: cold, schedule: "0 1 * * *", frozen: true}
  - {name: daily, schedule: "0 1 * * *"}
  - {name: monthly, schedule: "0 1 15 * *"}
  - {name: of_frozen, schedule: "0 1 * * *", depends: {task: cold, rule: failed}}
  - {name: of_missing, schedule: "0 1 * * *", depends: {task: daily, match: previous_day, rule: failed}}
  - {name: of_no_match, schedule: "0 1 * * *", depends: {task: monthly, match: same_day, rule: failed}}`)
	w.at("2027-03-01 01:00")
	w.codes("task LIKE 'of%'", "of_frozen no_parent_failed; of_missing no_parent_failed; of_no_match no_parent_failed")
	w.raises("")

	w.rerun(apitypes.RerunRequest{Selection: named("cold@01T01:00")})
	w.fail("cold@01T01:00")
	w.equal(w.finish(), "[daily@01T01:00 of_frozen@01T01:00]")
	w.run(apitypes.RunRequest{Task: "of_no_match"})
	w.equal(w.finish(), "[of_no_match@01T01:00]")
}

func TestAJobThatSkippedItselfOnOldInputIsStale(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`
tasks:
  - {name: count, schedule: "0 1 * * *"}
  - {name: busy, schedule: "@parent", depends: count, skip_on_exit_code: 99}
  - {name: quiet, schedule: "@parent", depends: count, skip_on_exit_code: 99}
  - {name: join, schedule: "@parent", depends: [{task: busy, rule: not_failed}, {task: quiet, rule: not_failed}]}`)
	const stale = `SELECT task FROM report.stale ORDER BY 1`
	w.at("2027-03-01 01:00")
	w.succeed("count@01T01:00")
	w.end("busy@01T01:00", job.OutcomeSkipped)
	w.finish()
	w.Expect("", stale)

	w.at("2027-03-01 02:00")
	w.rerun(apitypes.RerunRequest{Selection: named("count@01T01:00")})
	w.finish()
	w.Expect("busy; join; quiet", stale)

	// The join has still read what a branch made, which has since skipped itself.
	w.at("2027-03-01 03:00")
	w.rerun(apitypes.RerunRequest{Selection: named("busy@01T01:00", "quiet@01T01:00")})
	w.end("busy@01T01:00", job.OutcomeSkipped)
	w.end("quiet@01T01:00", job.OutcomeSkipped)
	w.Expect("join", stale)

	w.at("2027-03-01 04:00")
	w.rerun(apitypes.RerunRequest{Selection: named("count@01T01:00")})
	w.finish()
	w.rerun(apitypes.RerunRequest{Selection: apitypes.Selection{Filter: apitypes.Filter{Stale: true}}})
	w.equal(w.finish(), "[busy@01T01:00 quiet@01T01:00 join@01T01:00]")
	w.Expect("", stale)
}
