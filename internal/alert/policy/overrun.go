package policy

import (
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/forecast"
)

// LeastOverrun is the least that a job must run past its usual time before that is worth an alert.
const LeastOverrun = 30 * time.Second

// BlockingJob is a job that has started and not ended, and that keeps a later job of its task from running.
type BlockingJob struct {
	Job      apitypes.AlertJob
	Reruns   int
	Since    time.Time
	Retrying bool
	Recent   []forecast.Seconds // its task's durations
	Owner    string
	Channels []string
}

// Overruns reports whether the job has taken three times its usual time or, if its task has none, an hour.
func (b BlockingJob) Overruns(now time.Time) bool {
	limit := time.Hour
	if len(b.Recent) > 0 {
		usual := forecast.Usual(b.Recent)
		limit = max(3*usual, usual+LeastOverrun)
	}
	return now.Sub(b.Since) >= limit
}
