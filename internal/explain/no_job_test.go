package explain

import (
	"errors"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
)

var today = cycle.DayOf(noon)

func parseRef(t *testing.T, typed string) job.Ref {
	t.Helper()
	ref, err := job.ParseRef(typed)
	if err != nil {
		t.Fatal(err)
	}
	return ref
}

func TestWhyOfAScheduledTimeThatIsNotBuilt(t *testing.T) {
	const notBuilt = rootName + " has no job, since its day is not built yet"
	for name, c := range map[string]struct {
		day  DayFacts
		want Verdict
	}{
		"a day that was not begun can be built now": {
			day: DayFacts{Day: today, HasMaster: true},
			want: Verdict{
				Cause: "day_not_built", Text: notBuilt,
				Advice: "It is built the evening before. `taierd build --day 2027-03-01` builds it now.",
			},
		},
		"without a master it cannot": {
			day: DayFacts{Day: today},
			want: Verdict{
				Cause: "day_not_built", Text: notBuilt + "; there is no master to build it",
				Advice: "Check ZooKeeper, and the nodes' logs.",
			},
		},
		"a failed build comes before the lack of a master": {
			day:  DayFacts{Status: apitypes.DayPartial, Failure: "too many edges"},
			want: Verdict{Cause: "day_not_built", Text: notBuilt + "; building it failed: too many edges"},
		},
		"a missed day needs a backfill": {
			day: DayFacts{Status: apitypes.DayMissed},
			want: Verdict{
				Cause: "day_missed", Text: rootName + " has no job, since its day was missed in an outage",
				Advice: "`taierd backfill load --from 2027-03-01 --to 2027-03-01 --missing` runs it.",
			},
		},
	} {
		if got := c.day.JudgeUnbuilt(job.TaskInfo{Name: "load"}, noon); got != c.want {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, c.want)
		}
	}
}

func TestWhyOfAPurgedJob(t *testing.T) {
	for text, result := range map[string]KeptResult{
		" has been purged; its status was killed": {At: noon, Status: job.Killed},
		" has been purged, and is so old that its result is no longer kept": {
			At: noon, Status: job.Failed, Absence: job.Forgotten,
		},
	} {
		want := Verdict{Cause: "purged", Text: rootName + text, Advice: "`taierd backfill` runs its slot again."}
		if got := result.Judge(job.TaskInfo{Name: "load"}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestWhichScheduledTimesAReferenceWithNoJobMeans(t *testing.T) {
	cron, err := cycle.ParseCron("0 6,12,18 * * *")
	if err != nil {
		t.Fatal(err)
	}
	schedule := cycle.NewSchedule(cycle.Timing{Schedule: []cycle.Cron{cron}}, nil)
	appliedAtNine := cycle.NewTimeline([]cycle.Era{{Applied: noon.Add(-3 * time.Hour), Schedule: schedule}})

	for name, c := range map[string]struct {
		ref   string
		times int
		first time.Time
		err   error
	}{
		"a day means all its times, and the first since the apply": {ref: "load@today", times: 3, first: noon},
		"a time means that one": {ref: "load@todayT18:00", times: 1, first: noon.Add(6 * time.Hour)},
		"a time that is not in the schedule": {
			ref: "load@todayT13:00", err: refusal.NotFound("no such job: the task does not fire then"),
		},
		"a time before the task was applied": {
			ref: "load@todayT06:00", times: 1,
			err: refusal.NotFound("no such job: that is before the task was applied, or after it was removed; " +
				"`taierd backfill` runs such slots"),
		},
	} {
		notFound := refusal.NotFound("no such job")
		times, err := ScheduledTimes(parseRef(t, c.ref), job.TaskInfo{}, appliedAtNine, noon, notFound)
		var first time.Time
		if err == nil {
			first, err = FirstWithinLife(times, appliedAtNine, notFound)
		}
		if len(times) != c.times || !first.Equal(c.first) || !errors.Is(err, c.err) {
			t.Errorf("%s: got %v from %s, and %v", name, times, first, err)
		}
	}
}
