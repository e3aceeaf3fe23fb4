package cycle

import (
	"encoding"
	"slices"
	"testing"
	"time"
)

// FuzzCron holds that an accepted expression reads back the same, and that Fires and Last agree on it.
func FuzzCron(f *testing.F) {
	for _, seed := range []string{
		"*/5 1-3 * jan,DEC 5-7", "0 0 9 L-3 * ? 2027", "0 15 22-2/2 ? * 6#3", "1 0 0 15W * ?", "@every 90m", "@weekly",
	} {
		f.Add(seed)
	}
	zone, _ := LoadZone("America/New_York")
	from := zone.Start(Date(2027, 3, 13))
	to := from.Add(72 * time.Hour)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := ParseCron(text)
		if err != nil {
			return
		}
		again, err := ParseCron(c.String())
		if err != nil {
			t.Fatalf("%q does not read back: %v", c, err)
		}
		fires := NewSchedule(Timing{Schedule: []Cron{c}, Timezone: zone}, nil).Fires(from, to)
		last, found := NewSchedule(Timing{Schedule: []Cron{again}, Timezone: zone}, nil).Last(from, to)
		agree := found == (len(fires) > 0) && (!found || last.Equal(slices.MaxFunc(fires, time.Time.Compare)))
		if !agree || len(fires) > 3*c.mostPerDay() {
			t.Fatalf("%q: %d fires, and the last at %v", c, len(fires), last)
		}
	})
}

// FuzzTimes holds that an accepted day, time, window, duration or offset is written as text that reads back the same.
func FuzzTimes(f *testing.F) {
	for _, seed := range []string{"2027/3/1", "yesterday", "2027-03-01 2:00", "8:00-18:30", "1d12h", "-90m", "Mon", "0 "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		readsBack[Day](t, text)
		readsBack[DayRef](t, text)
		readsBack[TimeRef](t, text)
		readsBack[Window](t, text)
		readsBack[Duration](t, text)
		readsBack[Offset](t, text)
		readsBack[Weekday](t, text)
	})
}

func readsBack[T encoding.TextMarshaler, Pointer interface {
	*T
	encoding.TextUnmarshaler
}](t *testing.T, text string) {
	var first, again T
	if Pointer(&first).UnmarshalText([]byte(text)) != nil {
		return
	}
	written, _ := first.MarshalText()
	err := Pointer(&again).UnmarshalText(written)
	if rewritten, _ := again.MarshalText(); err != nil || !slices.Equal(written, rewritten) {
		t.Fatalf("as a %T it is written %q, which reads back as %q: %v", first, written, rewritten, err)
	}
}
