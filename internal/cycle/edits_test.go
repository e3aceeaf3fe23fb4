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

// However often a daily task's time and zone are edited, each of its days has one time, and a backfill redoes that one.
func TestRandomEditsLeaveEachDayOneTime(t *testing.T) {
	zones := []string{"UTC", "UTC", "Europe/Berlin", "Asia/Tokyo", "America/Los_Angeles", "Pacific/Kiritimati", "Pacific/Pago_Pago"}
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 4))
		minutes, edits := r.Perm(60), -1 // each has its own minute, since two dates cannot share one instant
		daily := func() *Schedule {
			edits++
			return scheduleIn(pick(r, zones...), fmt.Sprintf("%d %d * * *", minutes[r.IntN(15)+15*edits], r.IntN(24)))
		}
		now := march(5, r.IntN(24))
		tl := NewTimeline([]Era{{Applied: now, Schedule: daily()}})
		now = now.Add(48 * time.Hour)
		for range 1 + r.IntN(3) {
			now = now.Add(time.Duration(r.IntN(60*60)) * time.Minute)
			tl = edited(tl, daily(), now)
		}
		for day := Date(2027, 3, 1); day < Date(2027, 3, 20); day++ {
			var own, refilled []time.Time
			choices := Fill{At: march(25, 0)}.Choices(tl)
			for _, at := range tl.ScheduledTimes(march(0, 0), march(22, 0)) {
				if tl.DayOf(at) == day {
					own = append(own, at)
				}
			}
			for _, span := range (Range{From: DayAsRef(day), To: DayAsRef(day)}).Of(choices) {
				refilled = append(refilled, choices.ScheduledTimes(span.From, span.To)...)
			}
			if len(own) != 1 || !slices.Equal(own, refilled) {
				t.Fatalf("seed %d: %s has the times %v, and a backfill takes %v", seed, day, own, refilled)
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
