package scenario_test

import (
	"testing"

	"taierd/internal/apitypes"
)

func TestMonthsThatTheClusterDidNotSeeAgeNoHistory(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.trigger.OutageDays = 1
	w.apply(`tasks: [{name: a, schedule: "0 1 * 3 *"}]`)
	w.nights(1, 4)
	w.at("2027-03-04 01:00")
	w.finish()
	everything := purging{Keep: apitypes.Retention{Jobs: 4, Logs: 4, Audit: 4, Results: 4}}

	w.StopClock("2027-04-20 12:00")
	w.purge(everything, "")
	w.pass()
	w.purge(everything, "")
	w.Expect("4|1", `SELECT count(*), (SELECT count(*) FROM report.audit) FROM report.jobs`)

	// If it was the clock that was wrong, for long enough to be believed, the days between still come.
	w.at("2027-03-04 23:00")
	w.Expect("05|built|1", `SELECT to_char(day, 'DD'), status, jobs FROM report.builds WHERE day BETWEEN '2027-03-05' AND '2027-04-18'`)
	w.at("2027-03-06 00:30")
	w.purge(everything, "03-01 jobs 1")
}

func TestJobsThatAWrongClockPutInLineWaitAgainWhenItIsMended(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`queues: {name: one, limit: 1}
tasks: [{name: a, schedule: "0 1,2,3 * * *", queue: one, catchup: all, overlap: wait}]`)
	w.at("2027-03-01 04:00")
	w.at("2027-03-01 00:31")
	w.succeed("a@01T01:00")
	w.jobs("true", "a@01T01:00 succeeded; a@01T02:00 waiting; a@01T03:00 waiting")
	w.at("2027-03-01 02:00")
	w.equal(w.finish(), "[a@01T02:00]")
}

func TestWhatAPurgeLeavesIsTrimmedAndNeverTurnsIntoASuccess(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: bad, schedule: "0 1 1 * *"}
  - {name: good, schedule: "0 1 1 * *"}
  - {name: of_bad, schedule: "0 2 11 * *", depends: bad}
  - {name: of_good, schedule: "0 2 11 * *", depends: good}`)
	w.at("2027-03-01 01:00")
	w.fail("bad@01T01:00")
	w.nights(1, 11)
	check(t, w.store.TakeEndedJobs(t.Context()))
	const remains = `SELECT (SELECT count(*) FROM schedule_purged_slot), (SELECT count(*) FROM schedule_progress)`
	purge := func(jobs, results int) {
		check(t, second(w.tryPurge(purging{Keep: apitypes.Retention{Jobs: jobs, Results: results}})))
	}
	purge(5, 10)
	w.Expect("1|1", remains)
	purge(1, 9)
	w.Expect("0|0", remains)

	w.at("2027-03-11 02:00")
	w.equal(w.finish(), "[of_good@11T02:00]")
	w.reason("of_bad@11T02:00", "upstream_failed|parent bad@2027-03-01T01:00 is so old that its result is no longer kept")
	x, err := w.read.Why(t.Context(), "bad@2027-03-01")
	check(t, err)
	w.equal(x.Text, "bad@2027-03-01T01:00 has been purged, and is so old that its result is no longer kept")
	w.backfill(apitypes.BackfillRequest{Tasks: []string{"bad"}, From: when("2027-03-01"), To: when("2027-03-01")})
	w.finish()
	w.rerun(apitypes.RerunRequest{Selection: named("of_bad@11T02:00")})
	w.equal(w.finish(), "[of_bad@11T02:00]")

	// The backfill's success outlives its own purge.
	w.nights(12, 14)
	for range 2 {
		purge(1, 9)
	}
	w.Expect("0", `SELECT count(*) FROM report.jobs WHERE task = 'bad'`)
	w.backfill(apitypes.BackfillRequest{Tasks: []string{"of_bad"}, From: when("2027-03-11"), To: when("2027-03-11")})
	w.equal(w.finish(), "[of_bad@11T02:00]")
}
