package cluster

import (
	"slices"
	"time"
)

// complaintsPerMinute bounds the log, since a cause may name a port that is new at each try.
const complaintsPerMinute = 5

// complaints decides which failures to log: each cause once a minute, so that a passing one does not hide a lasting one.
type complaints struct {
	since  time.Time
	causes []string
}

// admit reports whether a failure should be logged, and if so notes that it was.
func (c *complaints) admit(cause error, now time.Time) bool {
	if now.Sub(c.since) > time.Minute {
		*c = complaints{since: now}
	}
	if len(c.causes) >= complaintsPerMinute || slices.Contains(c.causes, cause.Error()) {
		return false
	}
	c.causes = append(c.causes, cause.Error())
	return true
}
