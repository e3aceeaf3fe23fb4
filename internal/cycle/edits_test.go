package cycle

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func offsetOf(text string) (o Offset) {
	if err := o.UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return o
}

func scheduleIn(zone, text string) *Schedule {
	return NewSchedule(Timing{Schedule: []Cron{must(ParseCron(text))}, Timezone: must(LoadZone(zone))}, nil)
}

func edited(tl Timeline, next *Schedule, now time.Time) Timeline {
	handover, _ := tl.HandOver(next, now)
	return tl.With(Era{Applied: now, Schedule: next, Handover: handover})
}

func walls(tl Timeline, times []time.Time) string {
	var texts []string
	for _, at := range times {
		texts = append(texts, tl.Wall(at).Format("01-02T15:04"))
	}
	return strings.Join(texts, " ")
}

func TestAnEditOfADailyTimeLeavesTodayOneJob(t *testing.T) {
	for name, c := range map[string]struct{ before, after, want string }{
		"later, after it ran, starts tomorrow":       {"0 9 * * *", "0 15 * * *", "03-02T09:00 03-03T15:00"},
		"earlier, before it ran, keeps the old time": {"0 15 * * *", "0 9 * * *", "03-02T15:00 03-03T09:00"},
		"with both times ahead takes the new":        {"0 15 * * *", "0 13 * * *", "03-02T13:00 03-03T13:00"},
		"with both times past has run":               {"0 9 * * *", "0 10 * * *", "03-02T09:00 03-03T10:00"},
		"to other weekdays drops today's":            {"0 15 * * *", "0 9 * * 3", "03-03T09:00"},
		"of a frequent task holds at once": {
			"0 9,15 * * *", "0 14,16 * * *", "03-02T09:00 03-02T14:00 03-02T16:00 03-03T14:00 03-03T16:00",
		},
	} {
		tl := edited(Always(scheduleOf(c.before)), scheduleOf(c.after), march(2, 12))
		if got := walls(tl, tl.ScheduledTimes(march(2, 0), march(4, 0))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// history is a daily task that is edited and backfilled at random. It notes the time of each job that it has had.
type history struct {
	*rand.Rand
	timeline Timeline
	now      time.Time
	minutes  []int // each schedule has its own, since two dates cannot share one instant
	jobs     []time.Time
	log      []string
}

func (h *history) daily() *Schedule {
	zone := pick(h.Rand, "UTC", "UTC", "Europe/Berlin", "Asia/Tokyo", "America/Los_Angeles", "Pacific/Kiritimati", "Pacific/Pago_Pago")
	cron := fmt.Sprintf("%d %d * * *", h.minutes[0], h.IntN(24))
	h.minutes = h.minutes[1:]
	h.log = append(h.log, fmt.Sprint(h.now, " ", cron, " ", zone))
	return scheduleIn(zone, cron)
}

func (h *history) wait() {
	then := h.now.Add(time.Duration(1+h.IntN(pick(h.Rand, 6, 60)*60))*time.Minute + time.Second)
	for _, at := range h.timeline.ScheduledTimes(h.now, then) {
		if h.timeline.Exists(at) {
			h.jobs = append(h.jobs, at)
		}
	}
	h.now = then
}

// backfill returns the times that it was planned with, and those that its days are then built with.
func (h *history) backfill(first, last Day) (planned, built []time.Time) {
	h.log = append(h.log, fmt.Sprint(h.now, " backfill ", first, " ", last))
	fill := Fill{At: h.now}
	choices := fill.Choices(h.timeline)
	spans := Range{From: DayAsRef(first), To: DayAsRef(last)}.Of(choices).Within(Span{To: h.now})
	timesIn := func(tl Timeline) (times []time.Time) {
		for _, span := range spans {
			times = append(times, tl.ScheduledTimes(span.From, span.To)...)
		}
		return times
	}
	planned = timesIn(choices)
	if past, found := fill.Past(choices, spans); found {
		h.timeline = NewTimeline(h.timeline.eras, append(h.timeline.fills, past)...)
	}
	h.jobs = append(h.jobs, planned...)
	return planned, timesIn(fill.Timeline(h.timeline, spans))
}

// However a daily task's time and zone are edited, each of its days has one time, which all of that day's jobs share.
func TestRandomEditsAndBackfillsLeaveEachDayOneTime(t *testing.T) {
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 4))
		h := &history{Rand: r, now: march(5, r.IntN(24)), minutes: r.Perm(60)}
		fail := func(format string, args ...any) {
			t.Fatalf("seed %d: %s, after\n%s", seed, fmt.Sprintf(format, args...), strings.Join(h.log, "\n"))
		}
		backfill := func(first, last Day) {
			if planned, built := h.backfill(first, last); !slices.Equal(planned, built) {
				fail("a backfill was planned with %v, and built with %v", planned, built)
			}
		}
		h.timeline = NewTimeline([]Era{{Applied: h.now, Schedule: h.daily()}})
		for range 1 + r.IntN(5) {
			h.wait()
			if first := Date(2027, 3, 2+r.IntN(6)); r.IntN(3) == 0 {
				backfill(first, first+Day(r.IntN(4)))
			} else {
				h.timeline = edited(h.timeline, h.daily(), h.now)
			}
		}
		for h.now.Before(march(22, 0)) {
			h.wait()
		}
		backfill(Date(2027, 3, 1), Date(2027, 3, 19))

		slices.SortFunc(h.jobs, time.Time.Compare)
		h.jobs = slices.Compact(h.jobs)
		for day := Date(2027, 3, 1); day < Date(2027, 3, 20); day++ {
			isOtherDay := func(at time.Time) bool { return h.timeline.DayOf(at) != day }
			times := slices.DeleteFunc(h.timeline.ScheduledTimes(march(-1, 0), march(22, 0)), isOtherDay)
			if jobs := slices.DeleteFunc(slices.Clone(h.jobs), isOtherDay); len(times) != 1 || !slices.Equal(times, jobs) {
				fail("%s has the times %v, and jobs at %v", day, times, jobs)
			}
		}
	}
}

func TestAChildOfTheNewTimeWaitsForTheOldOneThatWasKept(t *testing.T) {
	parent := edited(Always(scheduleOf("0 15 * * *")), scheduleOf("0 9 * * *"), march(2, 12))
	got := Upstream{Timeline: parent, Match: Latest}.Parents(Always(scheduleOf("0 13 * * *")), march(2, 13))
	if !slices.Equal(got, []time.Time{march(2, 15)}) {
		t.Errorf("got %v", got)
	}
}

func TestDaysBeforeATaskKeepTheTimesThatABackfillGaveThem(t *testing.T) {
	eras := []Era{{Applied: march(10, 12), Schedule: scheduleOf("0 2 * * *")}, {Applied: march(12, 12), Schedule: scheduleOf("0 5 * * *")}}
	tl := NewTimeline(eras, PastFill{At: march(11, 0), First: Date(2027, 3, 7), Last: Date(2027, 3, 8)})
	const want = "03-06T05:00 03-07T02:00 03-08T02:00 03-09T05:00 03-10T02:00 03-11T02:00"
	if got := walls(tl, tl.ScheduledTimes(march(6, 0), march(12, 0))); got != want {
		t.Errorf("got %s", got)
	}
}

func TestOffsetsAndPeriods(t *testing.T) {
	for _, c := range []struct{ child, parent, match, offset, want string }{
		{"0 3 29 3 *", "@hourly", "previous_day", "1h", "03-28T01:00 to 03-29T00:00, 23"}, // Berlin's day has 23 hours
		{"0 1 29 3 *", "0 2 * * *", "latest", "2h", "03-29T02:00 to 03-29T02:00, 1"},
		{"0 1 29 3 *", "0 1 * * *", "latest", "-1d", "03-28T01:00 to 03-28T01:00, 1"},
		{"0 1 29 3 *", "0 1 * * *", "latest", "-24h", "03-27T01:00 to 03-27T01:00, 1"},
		{"0 6 1 4 *", "0 1 * * *", "previous_month", "1d", "03-02T01:00 to 04-01T01:00, 31"},
		{"0 6 10 4 *", "0 1 * * *", "same_month", "0s", "04-01T01:00 to 04-30T01:00, 30"},
		{"0 6 4 4 *", "0 1 * * *", "same_week", "0s", "03-29T01:00 to 04-04T01:00, 7"}, // a Sunday
		{"0 6 5 4 *", "0 1 * * *", "previous_week", "0s", "03-29T01:00 to 04-04T01:00, 7"},
	} {
		child, parent := Always(scheduleIn("Europe/Berlin", c.child)), Always(scheduleIn("Europe/Berlin", c.parent))
		times := Upstream{Timeline: parent, Match: Match(c.match), Offset: offsetOf(c.offset)}.Parents(child, child.Next(march(1, 0), 1)[0])
		if got := fmt.Sprintf("%s to %s, %d", walls(parent, times[:1]), walls(parent, times[len(times)-1:]), len(times)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestOffsetsAreWrittenAsTheyAreRead(t *testing.T) {
	for typed, want := range map[string]string{"1h": "1h", "+ 2d": "2d", "-1d12h": "-1d12h", "24h": "24h", "-90m": "-1h30m", "0d": ""} {
		if got := offsetOf(typed).String(); got != want {
			t.Errorf("%q is written as %q", typed, got)
		}
	}
	for _, wrong := range []string{"1", "--1h", "1M", "500ms", "9999d"} {
		if err := new(Offset).UnmarshalText([]byte(wrong)); err == nil {
			t.Errorf("%q is accepted", wrong)
		}
	}
}

func TestAClockChangeNeitherDoublesNorLosesADate(t *testing.T) {
	for _, c := range []struct {
		zone, cron string
		from       Day
		want       string
	}{
		{"America/Nuuk", "30 23 * * *", Date(2027, 3, 26), "03-26T23:30 03-27T23:30 03-28T23:30"},
		{"Europe/Berlin", "30 2 * * *", Date(2027, 3, 27), "03-27T02:30 03-28T02:30 03-29T02:30"},
		{"Europe/Berlin", "@every 1d", Date(2027, 3, 27), "03-27T00:00 03-28T00:00 03-29T00:00"},
		{"Europe/Berlin", "@every 1d", Date(2027, 10, 30), "10-30T00:00 10-31T00:00 11-01T00:00"},
	} {
		tl := Always(scheduleIn(c.zone, c.cron))
		span := Range{From: DayAsRef(c.from), To: DayAsRef(c.from + 2)}.Of(tl).Hull()
		if got := walls(tl, tl.ScheduledTimes(span.From, span.To)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestRangesOfTimes(t *testing.T) {
	hourly := Always(scheduleIn("America/New_York", "@hourly"))
	for typed, want := range map[[2]string]int{
		{"2027-11-07", "2027-11-07"}:                         25,
		{"2027-11-07T01:00", "2027-11-07 1:00"}:              2, // the clocks show it twice
		{"2027-11-07T01:00-05:00", "2027-11-07T06:00Z"}:      1,
		{"yesterday", "todayT02:30"}:                         27,
		{"2027-03-01T02:00:01", "2027-03-01T04:00:00-05:00"}: 2,
	} {
		r := Range{Today: Date(2027, 3, 1)}
		if err := errors.Join(r.From.UnmarshalText([]byte(typed[0])), r.To.UnmarshalText([]byte(typed[1]))); err != nil {
			t.Fatal(err)
		}
		span := r.Of(hourly).Hull()
		if got := len(hourly.ScheduledTimes(span.From, span.To)); got != want {
			t.Errorf("%s has %d times, want %d", typed, got, want)
		}
	}
}

func TestABackfillAfterAnEditOfDaysHasOneTimeOnEach(t *testing.T) {
	const want = "03-01T15:00 03-02T15:00 03-03T09:00 03-04T09:00"
	weekly := NewTimeline([]Era{{Applied: march(1, 0), Schedule: scheduleOf("0 15 * * 1")}})
	for _, hour := range []int{6, 12, 18} {
		choices := Fill{At: march(9, 0)}.Choices(edited(weekly, scheduleOf("0 9 * * *"), march(3, hour)))
		if got := walls(choices, choices.ScheduledTimes(march(1, 0), march(5, 0))); got != want {
			t.Errorf("after an edit at %d o'clock: got %s", hour, got)
		}
	}
}

func TestATaskThatGetsAScheduleLacksItsEarlierJobs(t *testing.T) {
	byHand := NewTimeline([]Era{{Applied: march(1, 0), Schedule: NewSchedule(Timing{}, nil)}})
	tl := edited(byHand, scheduleIn("Asia/Tokyo", "0 9 * * *"), march(3, 12))
	last, _ := tl.Before(march(3, 12))
	if !last.Equal(march(3, 0)) || tl.Exists(last) || !tl.Exists(march(4, 0)) {
		t.Errorf("its last time is %v, and has a job: %v", last, tl.Exists(last))
	}
}

func TestTheFireBeforeATasksFirstIsTheOneThatItWouldHaveHad(t *testing.T) {
	for cron, want := range map[string]time.Time{"0 0 * * 1-5": march(5, 0), "@every 2d": march(6, 0), "@every 5h": march(7, 19)} {
		tl := Always(NewSchedule(Timing{Schedule: []Cron{must(ParseCron(cron))}, Start: new(Date(2027, 3, 8))}, nil))
		if got, _ := tl.FireBefore(march(8, 0)); !got.Equal(want) {
			t.Errorf("%s: got %v, want %v", cron, got, want)
		}
	}
}
