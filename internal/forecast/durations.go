package forecast

import (
	"slices"
	"time"
)

// RecentRuns is how many of a task's last successful attempts its usual time is learnt from.
const RecentRuns = 15

// learnDurations takes medians, so that one bad night moves nothing.
func (t *Task) learnDurations() {
	if t.Virtual || len(t.Recent) == 0 || t.usual > 0 {
		return
	}
	t.usual, t.spread = usualAndSpread(t.Recent)
}

// usualAndSpread returns zeros for no values. The spread is about one standard deviation.
func usualAndSpread(values []Seconds) (usual, spread Seconds) {
	if len(values) == 0 {
		return 0, 0
	}
	usual = median(slices.Clone(values))
	deviations := make([]Seconds, len(values))
	for i, value := range values {
		deviations[i] = max(value-usual, usual-value)
	}
	return usual, 1.5 * median(deviations)
}

// median sorts its argument.
func median(values []Seconds) Seconds {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// remaining returns how much longer an attempt will run, and how far that may be off.
func (t *Task) remaining(elapsed Seconds) (left, spread Seconds) {
	if len(t.Recent) > 0 && elapsed > t.usual+2*t.spread {
		// Something is wrong with it, and such runs go on for long.
		return 0.6 * elapsed, 0.3 * elapsed
	}
	return max(t.usual-elapsed, t.spread/2), t.spread
}

// Usual returns a task's usual time, from its recent durations. It needs at least one.
func Usual(recent []Seconds) time.Duration {
	seconds := median(slices.Clone(recent))
	return time.Duration(float64(seconds) * float64(time.Second))
}
