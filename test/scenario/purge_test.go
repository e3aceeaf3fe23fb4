package scenario_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/ops"
	"taierd/internal/reader"
	"taierd/internal/store"
)

// purging is what a node keeps, and whether the purge is a dry run.
type purging struct {
	Keep   apitypes.Retention
	DryRun bool
}

func (w *world) tryPurge(p purging) (apitypes.PurgeResult, error) {
	node := &ops.Ops{Store: w.store, Keep: p.Keep}
	return node.Purge(w.t.Context(), as("ana"), apitypes.PurgeRequest{DryRun: p.DryRun})
}

func (w *world) purge(p purging, want string) {
	w.t.Helper()
	done, err := w.tryPurge(p)
	check(w.t, err)
	var got []string
	for _, d := range done.Days {
		got = append(got, strings.TrimSuffix(fmt.Sprintf("%s %s %d: %s", d.Day.UTC().Format("01-02"), d.What, d.Jobs, d.Held), ": "))
	}
	w.equal(strings.Join(got, "; "), want)
}

const blockedBackends = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`

func keep(jobs, logs int) purging {
	return purging{Keep: apitypes.Retention{Jobs: jobs, Logs: logs}}
}

// nights lets every job succeed until a day of March has begun.
func (w *world) nights(from, until int) {
	w.t.Helper()
	for day := from; day < until; day++ {
		w.at(fmt.Sprintf("2027-03-%02d 21:00", day))
		w.finish()
	}
	w.at(fmt.Sprintf("2027-03-%02d 00:30", until))
}

func TestPurgeLeavesWhatIsUnfinishedOrRecentAndKeepsTotals(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`queues: {name: closed, limit: 0}
tasks: [{name: a, schedule: "0 1 * * *"}, {name: stuck, schedule: "0 1 2 3 *", queue: closed}]`)
	w.nights(1, 7)
	w.rerun(apitypes.RerunRequest{Selection: named("a@03T01:00")})
	w.finish()
	const totals = `SELECT to_char(day, 'DD'), kind, status, jobs, attempts FROM report.daily_totals ORDER BY 1, 2, 3`
	before := w.Text(totals)
	const want = "03-01 jobs 1; 03-02 jobs 2: it has unfinished jobs, or is not wholly built; " +
		"03-03 jobs 1: its last job ended on 2027-03-07; 03-04 jobs 1"
	w.purge(purging{Keep: apitypes.Retention{Jobs: 2}, DryRun: true}, want)
	w.Expect("8", `SELECT count(*) FROM report.jobs`)
	w.purge(keep(0, 0), "")
	w.purge(keep(2, 0), want)
	w.Expect("02; 03; 05; 06; 07", `SELECT DISTINCT to_char(day, 'DD') FROM report.jobs ORDER BY 1`)
	w.Expect("0", `SELECT count(*) FROM pg_tables WHERE tablename LIKE '%20270301'`)
	w.Expect(before, totals)
	w.Expect("2027-03-01; 2027-03-04", `SELECT target FROM report.audit WHERE action = 'purge' ORDER BY id`)

	x, err := w.read.Why(t.Context(), "a@2027-03-01")
	check(t, err)
	w.equal(x.Text, "a@2027-03-01T01:00 has been purged; its status was succeeded")
	done, err := w.tryPurge(purging{Keep: apitypes.Retention{Audit: 2}})
	check(t, err)
	w.equal(done.Audit, "1")
	master := &ops.Ops{Store: w.store, Keep: apitypes.Retention{Jobs: 1}}
	w.refused(second(master.PurgeAsMaster(t.Context(), w.epoch+1)), store.ErrFenced.Error())
}

func TestAChildSeesTheResultOfAPurgedParent(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	const tasks = `tasks:
  - {name: good, schedule: "0 1 1 * *"}
  - {name: bad, schedule: "0 1 1 * *"}
  - {name: own, schedule: "0 1 1,2,6 * *", depends: {task: own, match: previous}}
  - {name: of_good, schedule: "0 2 6 * *", depends: good}
  - {name: of_bad, schedule: "0 2 6 * *", depends: bad}`
	w.apply(tasks)
	w.at("2027-03-01 01:00")
	w.fail("bad@01T01:00")
	w.fail("own@01T01:00")
	w.freeze("own", true)
	w.nights(1, 5)
	w.freeze("own", false)
	w.purge(keep(2, 0), "03-01 jobs 3; 03-02 jobs 1")
	w.at("2027-03-05 22:00")
	w.reason("of_bad@06T02:00", "waiting|parent bad@2027-03-01T01:00 failed")
	w.at("2027-03-06 02:00")
	w.equal(w.finish(), "[of_good@06T02:00]")
	w.reason("of_bad@06T02:00", "upstream_failed|parent bad@2027-03-01T01:00 failed")
	w.reason("own@06T01:00", "upstream_failed|parent own@2027-03-01T01:00 failed")
	x, err := w.read.Why(t.Context(), "of_bad@today")
	check(t, err)
	w.equal(x.Cause, "purged")

	// A backfill of the purged day mends it, brings back no cycle job, and is purged in its turn.
	w.backfill(apitypes.BackfillRequest{Name: "mend", Tasks: []string{"bad"}, From: when("2027-03-01"), To: when("2027-03-01")})
	w.apply(strings.Replace(tasks, "name: good,", "name: good, priority: 1,", 1))
	w.equal(w.finish(), "[bad@01T01:00 of_bad@06T02:00]")
	w.jobs("day = '2027-03-01'", "bad@01T01:00 succeeded")
	w.StopClock("2027-03-06 02:01")
	w.backfill(apitypes.BackfillRequest{Tasks: []string{"bad"}, From: when("2027-03-01"), To: when("2027-03-01")})
	w.fail("bad@01T01:00") // which is then its result
	w.rerun(apitypes.RerunRequest{Selection: named("of_bad@06T02:00")})
	w.deal()
	w.reason("of_bad@06T02:00", "upstream_failed|parent bad@2027-03-01T01:00 failed")
	w.purge(keep(2, 0), "03-01 jobs 2: its last job ended on 2027-03-06; 03-03 jobs 0")
	w.nights(6, 9)
	w.purge(keep(2, 0), "03-01 jobs 2; 03-04 jobs 0; 03-05 jobs 0; 03-06 jobs 3")
	w.progress("mend", "succeeded map[succeeded:1] []")
	w.why("bad@01", apitypes.CausePurged, "its status was failed")
}

func TestLogsGoBeforeJobsAndEarlyBackfillsGoToo(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 1 * *"}]`)
	w.backfill(fill("feb", 1, 1, "a"))
	w.finish()
	w.at("2027-03-01 01:00")
	read := func(log store.Log, want string) {
		t.Helper()
		text, _, err := w.read.ReadLog(t.Context(), reader.Log{Stored: log}, 0)
		check(t, err)
		w.equal(string(text), want)
	}
	write := func() store.Log {
		log := store.Log{Attempt: w.running["a@01T01:00"].Attempt}
		check(t, w.store.WriteLog(t.Context(), log, []job.LogChunk{{Data: []byte("hello")}}, job.LogSpan{}))
		return log
	}
	first := write()
	w.nights(1, 3)
	w.purge(keep(30, 1), "02-01 logs 1; 03-01 logs 1")
	w.purge(keep(30, 1), "")
	w.StopClock("2027-03-03 00:40")
	w.rerun(apitypes.RerunRequest{Selection: named("a@01T01:00")})
	again := write()
	w.finish()
	read(first, "[taierd: this log has been purged]\n")
	read(again, "hello")
	w.purge(keep(1, 1), "02-01 jobs 1; 03-01 jobs 1: its last job ended on 2027-03-03; 03-01 logs 1: its last job ended on 2027-03-03")
	w.jobs("true", "a@01T01:00 succeeded")
}

func TestPurgeGivesWayToALongQuery(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *"}]`)
	w.nights(1, 4)
	report, err := w.Pool.Begin(t.Context())
	check(t, err)
	check(t, second(report.Exec(t.Context(), `SELECT count(*) FROM report.jobs`)))
	w.purge(keep(1, 0), "03-01 jobs 1: a long query is reading its tables, so later days were not tried")
	check(t, report.Rollback(t.Context()))
	w.purge(keep(1, 0), "03-01 jobs 1; 03-02 jobs 1")
	w.Expect("1", `SELECT jobs FROM report.daily_totals WHERE day = '2027-03-01'`)
}

func TestTheDealerReadsOnlyTheOpenDays(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *"}, {name: b, schedule: "0 1 2 * *", depends: a}]`)
	w.nights(1, 6)
	reads := func(want string) {
		t.Helper()
		tables := regexp.MustCompile(` on job_202703\d\d `).FindAllString(w.Text(`EXPLAIN SELECT * FROM schedule_open_job`), -1)
		w.equal(strings.ReplaceAll(strings.Join(slices.Compact(tables), ""), " on job_202703", ""), want)
	}
	reads("05 06 ")
	w.rerun(apitypes.RerunRequest{Selection: named("a@02T01:00"), Downstream: true})
	reads("02 05 06 ")
	w.equal(w.finish(), "[a@02T01:00 b@02T01:00]")
	reads("05 06 ")

	// Of a backfill, only the days whose turn it is. The others can still be explained, edited and killed.
	w.backfill(apitypes.BackfillRequest{Name: "old", Tasks: []string{"a"}, From: when("2027-03-01"), To: when("2027-03-04"), Parallel: 1})
	reads("01 05 06 ")
	x, err := w.read.Why(t.Context(), w.Text(`SELECT id FROM report.jobs WHERE kind = 'backfill' AND day = '2027-03-03'`))
	check(t, err)
	w.equal(x.Cause, "backfill")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *", priority: 1}, {name: b, schedule: "0 1 2 * *", depends: a}]`)
	w.succeed("a@01T01:00")
	reads("02 05 06 ")
	check(t, second(w.ops.KillBackfill(t.Context(), as("ana"), "old")))
	w.succeed("a@02T01:00")
	reads("05 06 ")
	w.progress("old", "killed map[killed:2 succeeded:2] [2027-03-03 2027-03-04]")
	check(t, second(w.ops.RetryBackfill(t.Context(), as("ana"), "old")))
	w.deal()
	reads("03 05 06 ")
	w.equal(w.finish(), "[a@03T01:00 a@04T01:00]")
}

func TestPurgeKeepsAnUnfinishedBackfillAndTheFailedSlotOfADay(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1,2 1 * *"}, {name: b, schedule: "0 1 * 2 *"}]`)
	w.backfill(fill("feb", 1, 2, "b"), parallel(1))
	check(t, second(w.ops.PauseBackfill(t.Context(), as("ana"), "feb")))
	w.fail("b@01T01:00")
	w.at("2027-03-01 02:00")
	w.fail("a@01T02:00")
	w.nights(1, 3)
	w.purge(keep(1, 0), "02-01 jobs 1: a backfill of it has not ended; 02-02 jobs 1: a backfill of it has not ended; 03-01 jobs 2")
	x, err := w.read.Why(t.Context(), "a@2027-03-01")
	check(t, err)
	w.equal(x.Text, "a@2027-03-01T02:00 has been purged; its status was failed")
	w.refused(second(w.read.FindJob(t.Context(), "a@2027-03-01")), "that day has been purged")
}

func TestARerunWaitsForThePurgeOfItsDay(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 1 2 *"}]`)
	w.backfill(fill("feb", 1, 1, "a"))
	w.finish()
	w.nights(1, 3)
	stall, err := w.Pool.Begin(t.Context()) // it stops the purge between the jobs and the locks
	check(t, err)
	defer func() { _ = stall.Rollback(t.Context()) }()
	check(t, second(stall.Exec(t.Context(), `SELECT FROM schedule_job_coverage WHERE day = '2027-02-01' FOR UPDATE`)))
	purged := background(func() error { return second(w.tryPurge(keep(1, 0))) })
	w.Await("1", blockedBackends)
	rerun := background(func() error {
		return second(w.ops.Rerun(t.Context(), as("ana"), apitypes.RerunRequest{Selection: apitypes.Selection{Jobs: []string{"a@2027-02-01"}}}))
	})
	w.Await("2", blockedBackends)
	check(t, stall.Rollback(t.Context()))
	check(t, purged())
	w.refused(rerun(), "dropped that job")
}
