package explain

import (
	"slices"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
)

// succeeded says that some of a day's jobs succeeded in one of its quarters of an hour, counted from 0.
func succeeded(day cycle.Day, nthQuarter, jobs int) ProgressStep {
	return ProgressStep{Day: day, At: day.UTC().Add(time.Duration(nthQuarter) * quarter), Jobs: jobs}
}

func TestADaysProgress(t *testing.T) {
	built := []apitypes.Build{{Day: today, Jobs: 4}}
	purged := []apitypes.Build{{Day: today, Jobs: 4, PurgedAt: &noon}}
	for name, c := range map[string]struct {
		elapsed time.Duration
		builds  []apitypes.Build
		steps   []ProgressStep
		want    []float64
	}{
		"it adds up to the quarter of an hour that has begun": {
			elapsed: 31 * time.Minute, builds: built,
			steps: []ProgressStep{succeeded(today, 0, 1), succeeded(today, 2, 2), succeeded(today-1, 1, 4)},
			want:  []float64{0.25, 0.25, 0.75},
		},
		"a rerun counts against it": {
			elapsed: quarter, builds: built, steps: []ProgressStep{succeeded(today, 0, 2), succeeded(today, 1, -1)},
			want: []float64{0.5, 0.25},
		},
		"a job that was marked before its day counts from the start": {
			builds: built, steps: []ProgressStep{succeeded(today, -8, 1)}, want: []float64{0.25},
		},
		"a day that has not begun has none":      {elapsed: -time.Hour, builds: built},
		"a day that is not built has stood at 0": {want: []float64{0}},
		"a past day ends at its midnight":        {elapsed: 72 * time.Hour, builds: built, want: make([]float64, 96)},
		"a purged day does not show as idle":     {elapsed: 72 * time.Hour, builds: purged},
		"a purged day shows what is kept": {
			builds: purged, steps: []ProgressStep{succeeded(today, 0, 4)}, want: []float64{1},
		},
	} {
		history := DayHistory{Day: today, Now: today.UTC().Add(c.elapsed), Builds: c.builds, Steps: c.steps}
		summary := history.Summary()
		if !slices.Equal(summary.Progress, c.want) {
			t.Errorf("%s: got %v, want %v", name, summary.Progress, c.want)
		}
		if summary.Progress == nil || summary.Usual == nil {
			t.Errorf("%s: a list would be null in JSON", name)
		}
	}
}

func TestTheUsualProgressIsTheMedianOfTheSevenDaysBefore(t *testing.T) {
	history := DayHistory{
		Day: today, Now: noon,
		Builds: []apitypes.Build{
			{Day: today + 1, Jobs: 4}, {Day: today, Jobs: 4},
			{Day: today - 1, Jobs: 4}, {Day: today - 2, Jobs: 8}, {Day: today - 7, Jobs: 4},
			// These do not count: they had no jobs, or are too old.
			{Day: today - 3}, {Day: today - 4}, {Day: today - 8, Jobs: 4}, {Day: today - 9, Jobs: 4},
		},
		Steps: []ProgressStep{succeeded(today-1, 0, 4), succeeded(today-2, 0, 4), succeeded(today-7, 1, 3)},
	}
	summary := history.Summary()
	if len(summary.Usual) != 96 || summary.Usual[0] != 0.5 || summary.Usual[95] != 0.75 {
		t.Errorf("got %v, want 0.5 and then 0.75", summary.Usual)
	}
	if summary.Build.Day != today || summary.Next.Day != today+1 {
		t.Errorf("it has the builds of %s and %s", summary.Build.Day, summary.Next.Day)
	}
}
