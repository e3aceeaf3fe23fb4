package clock

import (
	"testing"
	"time"
)

const day = 24 * time.Hour

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func TestGuard(t *testing.T) {
	// Each step reads a clock that is off by so much, and says what is then believed to be off, and what is doubted.
	type step struct{ at, off, believed, doubted time.Duration }
	const s, m = time.Second, time.Minute
	for name, steps := range map[string][]step{
		"drift is followed":              {{1 * s, 4 * s, 4 * s, 0}, {2 * s, 8 * s, 8 * s, 0}},
		"an outage is no jump":           {{90 * day, 0, 0, 0}},
		"a jump ahead that is undone":    {{1 * s, 90 * day, 0, 90 * day}, {4 * m, 90 * day, 0, 90 * day}, {9 * m, 0, 0, 0}},
		"a jump back that is undone":     {{1 * s, -time.Hour, 0, -time.Hour}, {2 * s, 0, 0, 0}},
		"a jump that lasts is believed":  {{1 * s, day, 0, day}, {5*m + s, day, day, 0}},
		"a small one is believed sooner": {{1 * s, 10 * s, 0, 10 * s}, {10 * s, 10 * s, 0, 10 * s}, {11 * s, 10 * s, 10 * s, 0}},
		"a second jump starts afresh":    {{1 * s, day, 0, day}, {4 * m, 2 * day, 0, 2 * day}, {8 * m, 2 * day, 0, 2 * day}},
		"two short jumps are not one":    {{1 * s, day, 0, day}, {2 * s, 0, 0, 0}, {6 * m, day, 0, day}},
		"a late return needs no wait":    {{1 * s, day, 0, day}, {6 * m, day, day, 0}, {7 * m, 0, 0, 0}},
	} {
		guard := NewGuard(Reading{Time: noon}, 5*m)
		for i, step := range steps {
			now := Instant(step.at)
			guard.Observe(Reading{Time: noon.Add(step.at + step.off), Sent: now, Received: now})
			var doubted time.Duration
			if jump := guard.Doubt(now); jump != nil {
				doubted = jump.By
			}
			if believed := guard.Time(now).Sub(noon) - step.at; believed != step.believed || doubted != step.doubted {
				t.Errorf("%s, step %d: it believes %s and doubts %s", name, i, believed, doubted)
			}
		}
	}
}

func TestASlowAnswerIsNoJumpAndMovesNothing(t *testing.T) {
	guard := NewGuard(Reading{Time: noon}, time.Minute)
	received := Instant(time.Hour)
	guard.Observe(Reading{Time: noon.Add(time.Second), Sent: 0, Received: received})
	if guard.Doubt(received) != nil || !guard.Time(received).Equal(noon.Add(time.Hour)) {
		t.Errorf("it believes %s and doubts %v", guard.Time(received), guard.Doubt(received))
	}
}

func TestStartWait(t *testing.T) {
	for name, c := range map[string]struct{ jump, gap, want time.Duration }{
		"a restart":                     {0, time.Minute, 0},
		"a night's outage":              {0, 12 * time.Hour, 0},
		"months, real or not":           {0, 90 * day, time.Minute},
		"a clock that is behind":        {0, -time.Hour, time.Minute},
		"a jump that others doubt":      {time.Hour, time.Hour + time.Second, 5 * time.Minute},
		"a jump back that others doubt": {-time.Hour, -time.Hour + time.Second, 5 * time.Minute},
		"a jump that has been undone":   {time.Hour, 10 * time.Second, 0},
	} {
		if got := (Belief{Time: noon, Jump: c.jump}).StartWait(noon.Add(c.gap), 5*time.Minute); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
