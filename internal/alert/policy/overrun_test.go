package policy

import (
	"testing"
	"time"

	"taierd/internal/forecast"
)

func TestWhenAJobHasOverrun(t *testing.T) {
	for name, c := range map[string]struct {
		recent []forecast.Seconds
		limit  time.Duration
	}{
		"at three times its usual duration":          {recent: []forecast.Seconds{60}, limit: 3 * time.Minute},
		"one bad night does not move the usual":      {recent: []forecast.Seconds{60, 9000, 50}, limit: 3 * time.Minute},
		"a quick job gets 30 s more than usual":      {recent: []forecast.Seconds{2}, limit: 32 * time.Second},
		"a task with no usual duration gets an hour": {limit: time.Hour},
	} {
		blocker := BlockingJob{Since: now, Recent: c.recent}
		if blocker.Overruns(now.Add(c.limit-time.Second)) || !blocker.Overruns(now.Add(c.limit)) {
			t.Errorf("%s: the limit is not %s", name, c.limit)
		}
	}
}
