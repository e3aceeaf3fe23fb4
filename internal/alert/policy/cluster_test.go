package policy

import (
	"testing"
	"time"

	"taierd/internal/apitypes"
)

func TestWhenAProblemOfTheClusterIsTold(t *testing.T) {
	graces := map[apitypes.Event]time.Duration{apitypes.NoMaster: time.Minute}
	for name, c := range map[string]struct {
		event     apitypes.Event
		lasted    time.Duration
		over, due bool
	}{
		"not within its grace":           {event: apitypes.NoMaster, lasted: 59 * time.Second},
		"as its grace ends":              {event: apitypes.NoMaster, lasted: time.Minute, due: true},
		"at once if its kind has none":   {event: apitypes.NodeLost, due: true},
		"its end does not wait for that": {event: apitypes.NoMaster, over: true, due: true},
	} {
		problem := ClusterProblem{Event: c.event, Since: now.Add(-c.lasted), Over: c.over}
		if got := problem.Due(now, graces); got != c.due {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
