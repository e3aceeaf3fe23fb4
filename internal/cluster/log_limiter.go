package cluster

import (
	"slices"
	"time"
)

// maxLogsPerMinute bounds the log, since a cause may name a port that is new at each try.
const maxLogsPerMinute = 5

// logLimiter decides which failures to log: each cause once a minute, so that a passing one does not hide a lasting one.
type logLimiter struct {
	since  time.Time
	causes []string
}

// allow reports whether a failure should be logged, and if so notes that it was.
func (l *logLimiter) allow(cause error, now time.Time) bool {
	if now.Sub(l.since) > time.Minute {
		*l = logLimiter{since: now}
	}
	if len(l.causes) >= maxLogsPerMinute || slices.Contains(l.causes, cause.Error()) {
		return false
	}
	l.causes = append(l.causes, cause.Error())
	return true
}
