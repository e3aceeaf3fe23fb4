package cluster

import (
	"errors"
	"testing"
	"time"
)

func TestEachCauseIsLoggedOnceAMinute(t *testing.T) {
	start := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	var limiter logLimiter
	for _, try := range []struct {
		second int
		cause  string
		logged bool
	}{
		{0, "reset", true},
		{1, "refused", true},
		{2, "refused", false},
		{3, "reset", false},
		{4, "port 1", true},
		{5, "port 2", true},
		{6, "port 3", true},
		{7, "port 4", false},
		{61, "refused", true},
		{62, "refused", false},
	} {
		now := start.Add(time.Duration(try.second) * time.Second)
		if got := limiter.allow(errors.New(try.cause), now); got != try.logged {
			t.Errorf("%q after %d s: got %v, want %v", try.cause, try.second, got, try.logged)
		}
	}
}
