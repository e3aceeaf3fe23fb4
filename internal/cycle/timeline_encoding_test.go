package cycle

import (
	"bytes"
	"encoding/gob"
	"testing"
	"time"
)

func TestAnEncodedTimelineFiresAtTheSameTimes(t *testing.T) {
	scheduleOf := func(text string, calendar *Calendar) *Schedule {
		var timing Timing
		timing.Schedule = make([]Cron, 1)
		if err := timing.Schedule[0].UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
		if err := timing.Timezone.UnmarshalText([]byte("Europe/Berlin")); err != nil {
			t.Fatal(err)
		}
		return NewSchedule(timing, calendar)
	}
	start := time.Date(2027, time.March, 20, 0, 0, 0, 0, time.UTC)
	onlyOneDay := &Calendar{Weekdays: []Weekday{}, Include: []Day{Date(2027, time.April, 5)}}
	sent := NewTimeline([]Era{
		{Applied: start, Schedule: scheduleOf("30 2 * * *", nil)},
		{Applied: start.AddDate(0, 0, 12), Schedule: scheduleOf("0 */6 * * *", onlyOneDay)},
	})

	var data bytes.Buffer
	var received Timeline
	if err := gob.NewEncoder(&data).Encode(sent); err != nil {
		t.Fatal(err)
	}
	if err := gob.NewDecoder(&data).Decode(&received); err != nil {
		t.Fatal(err)
	}
	for at := start.AddDate(0, 0, 1); at.Before(start.AddDate(0, 0, 25)); at = at.Add(5 * time.Hour) {
		want, _ := sent.FireBefore(at)
		got, _ := received.FireBefore(at)
		if want.IsZero() || !got.Equal(want) || !received.Wall(got).Equal(sent.Wall(want)) {
			t.Errorf("before %s: got %s, want %s", at, got, want)
		}
	}
}
