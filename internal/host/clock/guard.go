package clock

import (
	"fmt"
	"time"
)

// Tolerance is how far the database's clock may move, against ours, without counting as a jump.
const Tolerance = 5 * time.Second

// Reading is one answer of the database's clock. It was read between Sent and Received.
type Reading struct {
	Time           time.Time
	Sent, Received Instant
}

// timeline says what the database's clock shows at any instant, as long as it runs steadily.
type timeline struct {
	time    time.Time
	instant Instant
}

// timelineOf assumes that the clock was read halfway between the question and the answer.
func timelineOf(r Reading) timeline {
	return timeline{time: r.Time, instant: r.Sent + (r.Received-r.Sent)/2}
}

func (t timeline) at(instant Instant) time.Time { return t.time.Add(instant.Sub(t.instant)) }

// fits reports whether a reading could come from this timeline.
func (t timeline) fits(r Reading) bool {
	earliest := t.at(r.Sent).Add(-Tolerance)
	latest := t.at(r.Received).Add(Tolerance)
	return !r.Time.Before(earliest) && !r.Time.After(latest)
}

// Jump is a move of the database's clock that is not believed yet. It is also the
// error of whatever is refused meanwhile.
type Jump struct {
	By   time.Duration // negative for a jump back
	Left time.Duration // until it is believed, if it lasts
}

func (j Jump) Error() string {
	direction := "ahead"
	if j.By < 0 {
		direction = "back"
	}
	size := j.By.Abs().Round(time.Second).String()
	if days := j.By.Abs().Hours() / 24; days >= 2 {
		size = fmt.Sprintf("%.0f days", days)
	}
	return fmt.Sprintf("the database's clock has jumped %s %s; nothing is scheduled or changed until that is undone, "+
		"or has lasted another %s", size, direction, max(j.Left.Round(time.Second), time.Second))
}

// Guard follows the database's clock, and doubts a jump until it has lasted. It reads no clock itself.
type Guard struct {
	settle   time.Duration
	believed timeline
	former   *timeline // what was believed before the last jump that lasted
	doubted  *timeline // where the clock has jumped to
	until    Instant   // when that is believed
}

// NewGuard believes a first reading. A later jump must last as long as it is large, but no longer than settle.
func NewGuard(first Reading, settle time.Duration) *Guard {
	return &Guard{settle: settle, believed: timelineOf(first)}
}

// Observe takes a reading into account.
func (g *Guard) Observe(r Reading) {
	seen := timelineOf(r)
	switch {
	case g.believed.fits(r):
		g.doubted = nil
		if r.Received.Sub(r.Sent) < time.Second { // a slow answer says too little of when it was read
			g.believed = seen
		}
	case g.former != nil && g.former.fits(r): // the last jump is undone after all
		g.believed = *g.former
		g.former = nil
		g.doubted = nil
	case g.doubted == nil || !g.doubted.fits(r): // a new jump
		size := seen.time.Sub(g.believed.at(seen.instant)).Abs()
		g.doubted = &seen
		g.until = r.Received.Add(min(size, g.settle))
	case r.Sent >= g.until: // the jump has lasted
		g.former = new(g.believed)
		g.believed = *g.doubted
		g.doubted = nil
	}
}

// Time returns what the time is believed to be at an instant.
func (g *Guard) Time(now Instant) time.Time { return g.believed.at(now) }

// Doubt returns the jump that is in doubt, or nil.
func (g *Guard) Doubt(now Instant) *Jump {
	if g.doubted == nil {
		return nil
	}
	return &Jump{By: g.doubted.at(now).Sub(g.believed.at(now)), Left: max(g.until.Sub(now), 0)}
}

// Belief is what some node last took the time to be.
type Belief struct {
	Time time.Time
	Jump time.Duration // the jump that it doubted then, or 0
}

const (
	// maxUnquestionedGap is the longest gap that a starting node takes for an outage at once.
	maxUnquestionedGap = 24 * time.Hour
	// longOutageWait is short because most such gaps are real, and a clock that boots wrong is soon set.
	longOutageWait = time.Minute
)

// StartWait returns how long a starting node must see a time last before it believes it. The node
// has no earlier reading of its own, so it cannot tell a jump from an outage in any other way.
func (last Belief) StartWait(now time.Time, settle time.Duration) time.Duration {
	gap := now.Sub(last.Time)
	jumpStands := last.Jump != 0 && (gap-last.Jump).Abs() < gap.Abs()
	switch {
	case jumpStands:
		return min(last.Jump.Abs(), settle)
	case gap < -Tolerance || gap > maxUnquestionedGap:
		return min(gap.Abs(), settle, longOutageWait)
	}
	return 0
}
