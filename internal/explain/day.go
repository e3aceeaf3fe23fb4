package explain

import (
	"slices"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
)

// UsualDays is how many earlier days a day's progress is compared with.
const UsualDays = 7

const quarter = 15 * time.Minute

// ProgressStep is how many of a day's cycle jobs succeeded in the quarter of an hour from At. Reruns count against it.
type ProgressStep struct {
	Day  cycle.Day
	At   time.Time
	Jobs int
}

// DayHistory is what a day's summary is made from.
type DayHistory struct {
	Day    cycle.Day
	Zone   cycle.Zone
	Now    time.Time
	Counts job.Counts
	// Builds are of the day after, the day itself and the UsualDays before it. Steps lacks the day after.
	Builds []apitypes.Build
	Steps  []ProgressStep
}

// Summary says how the day stands, whether or not it is built, or purged.
func (h DayHistory) Summary() apitypes.DaySummary {
	s := apitypes.DaySummary{Day: h.Day, StartsAt: h.Zone.Start(h.Day), EndsAt: h.Zone.Start(h.Day + 1), Jobs: h.Counts}
	quarters := int(s.EndsAt.Sub(s.StartsAt) / quarter)
	own := h.curve(h.Day, 0, quarters)
	var earlier [][]float64
	for _, build := range h.Builds {
		switch {
		case build.Day == h.Day+1:
			s.Next = &build
		case build.Day == h.Day:
			s.Build = &build
			own = h.curve(h.Day, build.Jobs, quarters)
		case build.Jobs > 0 && build.Day >= h.Day-UsualDays:
			earlier = append(earlier, h.curve(build.Day, build.Jobs, quarters))
		}
	}

	begun := int((h.Now.Sub(s.StartsAt) + quarter) / quarter)
	s.Progress = own[:min(max(begun, 0), quarters)]
	if s.Build != nil && s.Build.PurgedAt != nil && slices.Max(own) == 0 { // its progress has been purged too
		s.Progress = []float64{}
	}
	s.Usual = medians(earlier)
	return s
}

// curve returns the share of a day's jobs that had succeeded by the end of each of its quarters of an hour.
func (h DayHistory) curve(day cycle.Day, jobs, quarters int) []float64 {
	shares := make([]float64, quarters)
	for _, step := range h.Steps {
		if step.Day != day {
			continue
		}
		for i := max(int(step.At.Sub(h.Zone.Start(day))/quarter), 0); i < quarters; i++ {
			shares[i] += float64(step.Jobs) / float64(max(jobs, 1))
		}
	}
	return shares
}

// medians returns the median of some curves at each point, or no point for no curve.
func medians(curves [][]float64) []float64 {
	result := []float64{}
	if len(curves) == 0 {
		return result
	}
	for i := range curves[0] {
		var shares []float64
		for _, curve := range curves {
			shares = append(shares, curve[i])
		}
		slices.Sort(shares)
		result = append(result, shares[len(shares)/2])
	}
	return result
}
