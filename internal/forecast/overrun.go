package forecast

import (
	"slices"
	"time"
)

// LeastOverrun is the least that a job must run past its usual time before that is worth an alert.
const LeastOverrun = 30 * time.Second

// Overrun returns a task's usual time, from its recent durations, and the time after which one of
// its jobs has run far past that. Without durations, the first is 0 and the second an hour.
func Overrun(recent []Seconds) (usual, limit time.Duration) {
	if len(recent) == 0 {
		return 0, time.Hour
	}
	usual = time.Duration(float64(median(slices.Clone(recent))) * float64(time.Second))
	return usual, max(3*usual, usual+LeastOverrun)
}
