package job

import (
	"slices"
	"strings"
	"testing"
	"time"

	"taierd/internal/cycle"
)

func TestAJobIsNamedAsCommandsTakeIt(t *testing.T) {
	shanghai, err := cycle.LoadZone("Asia/Shanghai")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		job  Target
		want string
	}{
		"a whole minute has no seconds": {job: Target{Task: "load", ScheduledAt: noon}, want: "load@2027-03-01T12:00"},
		"other times have": {
			job: Target{Task: "load", ScheduledAt: noon.Add(30 * time.Second)}, want: "load@2027-03-01T12:00:30",
		},
		"the time is in the task's zone": {
			job: Target{Task: "load", ScheduledAt: noon, Timezone: shanghai}, want: "load@2027-03-01T20:00",
		},
	} {
		if got := c.job.Name(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestJobsAreSortedByTimeAndThenByID(t *testing.T) {
	targets := []Target{
		{ID: 1, Day: 8, ScheduledAt: noon.Add(24 * time.Hour)},
		{ID: 3, Day: 7, ScheduledAt: noon},
		{ID: 2, Day: 7, ScheduledAt: noon},
	}
	SortByTime(targets)
	want := []Key{{ID: 2, Day: 7}, {ID: 3, Day: 7}, {ID: 1, Day: 8}}
	if got := Keys(targets); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAMessageNamesTenJobsAndCountsTheRest(t *testing.T) {
	targets := slices.Repeat([]Target{{Task: "a", ScheduledAt: noon}}, 12)
	want := strings.Repeat("a@2027-03-01T12:00, ", 9) + "a@2027-03-01T12:00 and 2 more"
	if got := Names(targets); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCountsAddUp(t *testing.T) {
	counts := Counts{Waiting: 1, Failed: 2, Skipped: 4}
	if counts.Total() != 7 || counts.Of(Finals...) != 6 {
		t.Errorf("got %d in all and %d final, want 7 and 6", counts.Total(), counts.Of(Finals...))
	}
}

func TestWaysToReferToAJob(t *testing.T) {
	for typed, want := range map[string]string{
		" 42 ":                   "42",
		"load@today":             "load@today",
		"load@2027-03-01T2:00":   "load@2027-03-01T02:00",
		"load@2027/3/1 02:00:30": "load@2027-03-01T02:00:30",
		"load@YESTERDAYt02:00":   "load@yesterdayT02:00",
	} {
		if ref, err := ParseRef(typed); err != nil || ref.String() != want {
			t.Errorf("%q: got %s (%v), want %s", typed, ref, err, want)
		}
	}
}

func TestAMalformedReferenceIsRefusedWithAnExample(t *testing.T) {
	for typed, want := range map[string]string{
		"load":             `"load" names no job; give an id, TASK@2027-03-01 or TASK@2027-03-01T02:00`,
		"@today":           `"@today" names no job; give an id, TASK@2027-03-01 or TASK@2027-03-01T02:00`,
		"load@todayT25:00": `"25:00" is not a time of day such as 02:00 or 02:00:30`,
	} {
		if _, err := ParseRef(typed); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", typed, err, want)
		}
	}
}
