package cycle

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func lines(name string) []string {
	return strings.Split(strings.TrimSpace(string(must(os.ReadFile(name)))), "\n")
}

// firesOn lists a timing's fires over whole days, as RFC 3339 in its zone.
func firesOn(timing Timing, calendar *Calendar, from, to Day) []string {
	zone := timing.Timezone
	var shown []string
	for _, at := range NewSchedule(timing, calendar).Fires(zone.Start(from), zone.Start(to+1)) {
		shown = append(shown, zone.In(at).Format(time.RFC3339))
	}
	return shown
}

func TestRecordedFireTimes(t *testing.T) {
	for _, line := range append(lines("testdata/quartz.jsonl"), lines("testdata/clock-changes.jsonl")...) {
		var c struct {
			Cron     Cron
			Zone     Zone
			From, To Day
			Times    []time.Time
		}
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Errorf("%.80s: %v", line, err)
			continue
		}
		schedule := NewSchedule(Timing{Schedule: []Cron{c.Cron}, Timezone: c.Zone}, nil)
		got := schedule.Fires(c.Zone.Start(c.From), c.Zone.Start(c.To+1))
		if !slices.EqualFunc(got, c.Times, time.Time.Equal) {
			t.Errorf("%s in %s from %s:\n got %v\nwant %v", c.Cron, c.Zone, c.From, got, c.Times)
		}
	}
}

func TestInvalidCronsAreRefused(t *testing.T) {
	for _, text := range lines("testdata/invalid-cron.txt") {
		if _, err := ParseCron(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "empty",
		"0 0 9 * * 1":            "Quartz numbers Sunday 1 and Spring numbers Monday 1",
		"0 0 9 * * MON-6":        "ambiguous",
		"0 0 9 * * */2":          "ambiguous",
		"0 0 9 1 * MON":          "not both",
		"0 0 9 ? * ?":            "only one",
		"0 9 * * ?":              "belongs to Quartz",
		"CRON_TZ=UTC 0 9 * * *":  "timezone key",
		"*/90 * * * *":           "use @every",
		"*-5 * * * *":            "not a value",
		"5x * * * *":             "not a value",
		"0 MON * * *":            "takes numbers",
		"0 0 * * 8":              "from 0 to 7",
		"0 0 0 ? * 0":            "from 1 to 7",
		"0 0 0 0W * ?":           "from 1 to 31",
		"0 0 0 1,L * ?":          "not a value",
		"0 0 0 ? * 2-6#1":        "not a value",
		"0 0 0 29 2 ? 2027":      "no date",
		"0 0 0 31W 4 ?":          "no date",
		"0 0 0 1 1 ? 2030-2028":  "backwards",
		"0 0 0 1 1 ? 2027 extra": "8 fields",
		"@reboot":                "descriptors",
		"@every 500ms":           "whole number of seconds",
		"@every 90":              "give a unit",
	} {
		if _, err := ParseCron(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestSpellingsOfOneSchedule(t *testing.T) {
	for _, same := range [][]string{
		{"0 9 * * 0", "0 9 * * 7", "0 9 * * sun", "0 0 9 ? * 1", "0 0 9 * * SUN", "0 0 9 * * 1 *", " 0\t9  * * Sun "},
		{"0 9 * * 5-7", "0 9 * * fri-sun", "0 0 9 ? * 6-1"},
		{"0 0 * * *", "@daily", "@MIDNIGHT", "0 0 0 * * *", "@every 1d", "0 */24 * * *"},
		{"0 9 * * 1,3,5", "0 9 * * MON-FRI/2"},
		{"0 0 1 1 *", "@yearly", "@annually"},
		{"0 0 * * 0", "@weekly"},
		{"0 0 1 * *", "@monthly"},
		{"0 * * * *", "@hourly", "@every 60m"},
	} {
		year := func(text string) []string {
			return firesOn(Timing{Schedule: []Cron{must(ParseCron(text))}}, nil, Date(2027, 1, 1), Date(2027, 12, 31))
		}
		want := year(same[0])
		for _, text := range same[1:] {
			if got := year(text); len(got) == 0 || !slices.Equal(got, want) {
				t.Errorf("%q fires %d times and %q %d, or at other times", text, len(got), same[0], len(want))
			}
		}
	}
}

func TestTimings(t *testing.T) {
	for _, c := range []struct{ name, timing, calendar, from, to, want string }{
		{
			name:   "either day field",
			timing: `{"schedule":["0 0 2 * fri"]}`,
			from:   "2027-03-01",
			to:     "2027-03-07",
			want:   "2027-03-02T00:00:00Z 2027-03-05T00:00:00Z",
		},
		{
			name:   "both day fields when one starts with a star",
			timing: `{"schedule":["0 0 */2 * fri"]}`,
			from:   "2027-03-01",
			to:     "2027-03-14",
			want:   "2027-03-05T00:00:00Z",
		},
		{
			name:   "a window counts its last minute whole",
			timing: `{"schedule":["30 * 8 * * ?"],"between":"08:10-08:11"}`,
			from:   "2027-03-01",
			to:     "2027-03-01",
			want:   "2027-03-01T08:10:30Z 2027-03-01T08:11:30Z",
		},
		{
			name:   "a window over midnight",
			timing: `{"schedule":["@hourly"],"between":"23:00-00:30"}`,
			from:   "2027-03-01",
			to:     "2027-03-01",
			want:   "2027-03-01T00:00:00Z 2027-03-01T23:00:00Z",
		},
		{
			name:   "start and end both count",
			timing: `{"schedule":["@daily"],"start":"2027-03-02","end":"2027-03-03"}`,
			from:   "2027-03-01",
			to:     "2027-03-09",
			want:   "2027-03-02T00:00:00Z 2027-03-03T00:00:00Z",
		},
		{
			name:     "calendar",
			timing:   `{"schedule":["@daily"]}`,
			calendar: `{"weekdays":["mon","tue"],"exclude":["2027-03-01"],"include":["2027-03-07"]}`,
			from:     "2027-03-01",
			to:       "2027-03-07",
			want:     "2027-03-02T00:00:00Z 2027-03-07T00:00:00Z",
		},
		{
			name:   "two crons on one instant are one fire",
			timing: `{"schedule":["0 9 * * *","0 9,10 * * *"]}`,
			from:   "2027-03-01",
			to:     "2027-03-01",
			want:   "2027-03-01T09:00:00Z 2027-03-01T10:00:00Z",
		},
		{
			name:   "@every is real time from the start day",
			timing: `{"schedule":["@every 10h"],"start":"2027-03-14","timezone":"America/New_York"}`,
			from:   "2027-03-13",
			to:     "2027-03-14",
			want:   "2027-03-14T00:00:00-05:00 2027-03-14T11:00:00-04:00 2027-03-14T21:00:00-04:00",
		},
		{
			name:   "a gap at the end of a day fires in the next",
			timing: `{"schedule":["30 23 * * sat"],"timezone":"America/Nuuk"}`,
			from:   "2027-03-28",
			to:     "2027-03-28",
			want:   "2027-03-28T00:00:00-01:00",
		},
		{
			name:   "a skipped time outlives its window",
			timing: `{"schedule":["30 2 * * *"],"between":"02:00-02:45","timezone":"Europe/Berlin"}`,
			from:   "2027-03-28",
			to:     "2027-03-28",
			want:   "2027-03-28T03:00:00+02:00",
		},
		{
			name:   "a whole skipped day",
			timing: `{"schedule":["0 9 * * *"],"timezone":"Pacific/Apia"}`,
			from:   "2011-12-29",
			to:     "2011-12-31",
			want:   "2011-12-29T09:00:00-10:00 2011-12-31T00:00:00+14:00 2011-12-31T09:00:00+14:00",
		},
	} {
		var timing Timing
		var calendar *Calendar
		if err := json.Unmarshal([]byte(c.timing), &timing); err != nil {
			t.Fatal(err)
		}
		if c.calendar != "" {
			if err := json.Unmarshal([]byte(c.calendar), &calendar); err != nil {
				t.Fatal(err)
			}
		}
		fires := firesOn(timing, calendar, must(ParseDay(c.from)), must(ParseDay(c.to)))
		if got := strings.Join(fires, " "); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestMachineZonesAreRefused(t *testing.T) {
	for _, name := range []string{"", "Local", "localtime", "Mars/Olympus"} {
		if _, err := LoadZone(name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}
