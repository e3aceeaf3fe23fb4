package scenario_test

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/apitypes"
)

func rangesOf(plan apitypes.BackfillPlan) string {
	var ranges []string
	for _, r := range plan.Ranges {
		const layout = "01-02T15"
		ranges = append(ranges, fmt.Sprintf("%s %d %s to %s", r.Task, r.Jobs, r.First.UTC().Format(layout), r.Last.UTC().Format(layout)))
	}
	return strings.Join(ranges, "; ")
}

func until(last string) func(*apitypes.BackfillRequest) {
	return func(r *apitypes.BackfillRequest) { r.Until = new(day(last)) }
}

const hourlyToMonthly = `tasks:
  - {name: orders, schedule: "@hourly"}
  - {name: rollup, schedule: "0 1 * * *", depends: {task: orders, match: previous_day, offset: 1h}}
  - {name: month, schedule: "0 6 1 * *", depends: {task: rollup, match: previous_month, offset: 1d}}
  - {name: sundays, schedule: "0 6 * * 0", depends: rollup}`

func TestDownstreamFollowsEdgesAndNotDates(t *testing.T) {
	w := begin(t, "2027-03-03 12:30")
	w.applyAssumingDone(hourlyToMonthly)
	dry := func(from, to string, edits ...func(*apitypes.BackfillRequest)) string {
		return rangesOf(w.backfill(onDays(from, to, "orders"), append(edits, downstream, dryRun)...))
	}
	w.equal(dry("2027-02-22T01:00", "2027-02-24T00:00"),
		"month 1 03-01T06 to 03-01T06; orders 48 02-22T01 to 02-24T00; rollup 2 02-23T01 to 02-24T01")
	w.equal(dry("2027-02-27T05:00", "2027-02-27T05:00"),
		"month 1 03-01T06 to 03-01T06; orders 1 02-27T05 to 02-27T05; rollup 1 02-28T01 to 02-28T01; sundays 1 02-28T06 to 02-28T06")
	// Tomorrow's rollup, and April's report, will read the new data anyway.
	w.equal(dry("2027-03-03T01:00", "2027-03-03T02:00"), "orders 2 03-03T01 to 03-03T02")

	w.equal(dry("2027-02-26T05:00", "2027-02-26T05:00", until("2027-02-28")),
		"orders 1 02-26T05 to 02-26T05; rollup 1 02-27T01 to 02-27T01")
	withoutRollups := func(r *apitypes.BackfillRequest) { r.Exclude = []string{"roll*"} }
	w.equal(dry("2027-02-26T05:00", "2027-02-26T05:00", withoutRollups), "orders 1 02-26T05 to 02-26T05")

	w.backfill(onDays("2027-02-28T23:00", "2027-03-01T00:00", "orders"), downstream)
	w.equal(w.finish(), "[orders@01T00:00 orders@28T23:00 rollup@01T01:00 month@01T06:00]")
}

func TestASelfDependencyCarriesABackfillToToday(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.applyAssumingDone(`tasks:
  - {name: load, schedule: "0 1 * * *"}
  - {name: total, schedule: "@parent", depends: [load, {task: total, match: previous}]}`)
	w.at("2027-03-04 01:00")
	w.finish()
	w.at("2027-03-04 12:00")
	plan := w.backfill(onDays("2027-03-02", "2027-03-02", "load"), downstream, dryRun)
	w.equal(rangesOf(plan), "load 1 03-02T01 to 03-02T01; total 3 03-02T01 to 03-04T01")
	w.contains(strings.Join(plan.Notes, "\n"), "which carries it on to today unless you give --until: total")

	plan = w.backfill(onDays("2027-03-02", "2027-03-02", "load"), downstream, until("2027-03-03"))
	w.equal(plan.Stale, "1")
	w.equal(w.finish(), "[load@02T01:00 total@02T01:00 total@03T01:00]")
	w.staleJobs("total@04T01:00")
}

func TestARetriedBackfillKeepsItsPace(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *"}]`)
	w.backfill(fill("feb", 1, 9, "a"), parallel(2))
	for len(w.running) > 0 {
		w.fail(w.runningNames()[0])
	}
	check(t, second(w.ops.RetryBackfill(t.Context(), as("ana"), "feb")))
	w.pass()
	w.deal()
	w.equal(w.runningNames(), "[a@01T01:00 a@02T01:00]")
	w.succeed("a@02T01:00")
	w.equal(w.runningNames(), "[a@01T01:00 a@03T01:00]")
	w.equal(len(w.finish()), "8")
}

func hourlyAndItsDay(schedule string) string {
	return `tasks:
  - {name: part, schedule: "` + schedule + `"}
  - {name: day, schedule: "0 1 * * *", depends: {task: part, match: previous_day}}`
}

func TestTheNewTimesOfABackfillHoldBackTheOldTimesChildren(t *testing.T) {
	w := begin(t, "2027-02-28 23:30")
	w.applyAssumingDone(hourlyAndItsDay("0 0,12 * * *"))
	w.at("2027-03-02 02:00")
	w.finish()
	w.apply(hourlyAndItsDay("0 */6 * * *"))
	w.at("2027-03-02 03:00")
	w.equal(w.backfill(onDays("2027-03-01", "2027-03-01", "part")).Stale, "1")
	w.fail("part@01T18:00")
	w.finish()
	w.staleJobs("day@02T01:00")

	w.at("2027-03-02 04:00")
	w.rerun(allStale)
	w.reason("day@02T01:00", "upstream_failed|parent part@2027-03-01T18:00 failed")
	alone := w.backfill(onDays("2027-03-02", "2027-03-02", "day"))
	w.progress(alone.Name, "failed map[upstream_failed:1] [2027-03-02]")
	w.rerun(apitypes.RerunRequest{Selection: named("part@01T18:00")})
	w.equal(w.finish()[:2], "[part@01T18:00 day@02T01:00]")

	w.at("2027-03-02 05:00")
	w.rerun(apitypes.RerunRequest{Selection: named("part@01T06:00")})
	w.finish()
	w.staleJobs("day@02T01:00")
}

func TestABackfillWithFewerTimesLeavesTheOldOnesBehind(t *testing.T) {
	w := begin(t, "2027-02-28 23:30")
	w.applyAssumingDone(hourlyAndItsDay("0 */6 * * *"))
	w.at("2027-03-02 02:00")
	w.fail("part@01T18:00")
	w.finish()
	w.apply(hourlyAndItsDay("0 0,12 * * *"))
	w.at("2027-03-02 03:00")
	w.backfill(onDays("2027-03-01", "2027-03-01", "part"), downstream)
	w.equal(w.finish(), "[part@01T00:00 part@01T12:00 day@02T01:00]")
}

func TestABackfillOnAWeeklyTasksNewDayReplacesItsOldOne(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	onWeekday := func(number string) string {
		return `tasks:
  - {name: weekly, schedule: "0 2 * * ` + number + `"}
  - {name: review, schedule: "0 5 8 * *", depends: {task: weekly, match: previous_week}}`
	}
	w.apply(onWeekday("1"))
	w.at("2027-03-08 06:00")
	w.finish()
	w.apply(onWeekday("5"))
	w.at("2027-03-08 07:00")
	w.equal(w.backfill(onDays("2027-03-05", "2027-03-05", "weekly")).Stale, "1")
	w.equal(w.finish(), "[weekly@05T02:00]")
	w.staleJobs("review@08T05:00")
}

func TestABackfillOfPurgedDaysSaysThatItCannotTellWhatIsStale(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(loadToNotice)
	w.nights(1, 5)
	check(t, second(w.tryPurge(keep(1, 0))))
	notes := func(edits ...func(*apitypes.BackfillRequest)) string {
		return strings.Join(w.backfill(onDays("2027-03-01", "2027-03-01", "load"), append(edits, dryRun)...).Notes, "; ")
	}
	w.contains(notes(), "have been purged, so it cannot tell what it leaves stale")
	w.equal(strings.Contains(notes(downstream), "purged"), "false")
}
