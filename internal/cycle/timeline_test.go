package cycle

import (
	"errors"
	"slices"
	"testing"
	"time"
)

func scheduleOf(text string) *Schedule {
	return NewSchedule(Timing{Schedule: []Cron{must(ParseCron(text))}}, nil)
}

func march(day, hour int) time.Time { return time.Date(2027, 3, day, hour, 0, 0, 0, time.UTC) }

func TestScheduledTimesFollowTheScheduleThenInForce(t *testing.T) {
	parent := NewTimeline([]Era{
		{Applied: march(2, 12), Schedule: scheduleOf("0 1 * * *")},
		{Applied: march(4, 12), Schedule: scheduleOf("0 20 * * *")},
		{Applied: march(5, 12), Schedule: scheduleOf("0 20 * * *"), Removed: true},
	})
	child := Always(scheduleOf("0 15 * * *"))
	for day, want := range map[int]time.Time{2: march(2, 1), 4: march(4, 1), 5: march(4, 20), 6: march(5, 20)} {
		if got := (Upstream{Timeline: parent, Match: Latest}).Parents(child, march(day, 15)); !slices.Equal(got, []time.Time{want}) {
			t.Errorf("March %d: got %v, want %v", day, got, want)
		}
	}

	var jobs []time.Time
	for day := Date(2027, 3, 1); day <= Date(2027, 3, 7); day++ {
		for _, instance := range must(Expand(parent, nil, UTC.Span(day))) {
			jobs = append(jobs, instance.At)
		}
	}
	if want := []time.Time{march(3, 1), march(4, 1), march(4, 20)}; !slices.Equal(jobs, want) {
		t.Errorf("jobs: got %v, want %v", jobs, want)
	}
}

func TestLatestReachesBackYears(t *testing.T) {
	child := Always(scheduleOf("@daily"))
	parent := Always(scheduleOf("0 0 29 2 *"))
	got := (Upstream{Timeline: parent, Match: Latest}).Parents(child, time.Date(2103, 6, 1, 0, 0, 0, 0, time.UTC))
	if want := Date(2096, 2, 29).UTC(); !slices.Equal(got, []time.Time{want}) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestExpandStopsAtTheEdgeLimit(t *testing.T) {
	minutely := Always(scheduleOf("* * * * *"))
	upstreams := []Upstream{{Timeline: minutely, Match: PreviousDay}}
	if _, err := Expand(minutely, upstreams, UTC.Span(Date(2027, 3, 1))); !errors.Is(err, ErrTooManyEdges) {
		t.Errorf("got %v, want ErrTooManyEdges", err)
	}
}
