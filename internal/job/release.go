package job

import (
	"math"
	"time"

	"taierd/internal/cycle"
)

// Candidate is an unfinished job that a round of dealing looks at.
type Candidate struct {
	Key
	TaskTime
	Kind        Kind
	Backfill    BackfillID
	Lane        Lane
	NewestFirst bool
	Status      Status
	Queue       QueueID
	Team        TeamID
	InTeamLine  bool // it is ready, and stands in its team's own line
	Priority    int32
	StartBy     *time.Time // the latest start that makes no deadline late; nil if none depends on it
	Ready       bool       // it has been released, and lacks only room
	Looked      bool       // a node has seen it since it fell due
	Rerun       bool       // a person asked for it, so no policy skips it
	Attempted   bool
	Version     int  // the version of its task that an attempt would run
	Parked      bool // its backfill is paused, or has not come to its day
	Held        bool // a person keeps it from starting

	// FrozenWhenDue says that it fell due while its task was frozen.
	FrozenWhenDue bool
	// FrozenNow says that its task is frozen now, and that nobody has started it by name since.
	FrozenNow bool

	Catchup     Catchup
	Overlap     Overlap
	NeedsSlot   bool // it has a body to run, and so needs a worker slot
	TaskRemoved bool
	Stale       bool // its task was edited, and it has yet to be brought up to date
	EdgesBusy   bool // it is stale only because another transaction holds the lock on edges
	// Superseded is set on a missed job when a later scheduled time of its task was missed too.
	Superseded bool
	InRun      bool // it is a manual job with edges to others
	// RestingSiblings says that its task has queued jobs in days which rounds leave out.
	RestingSiblings bool
	// SiblingsSetAside says that a due job of its task awaits a long look at its parents.
	SiblingsSetAside bool
	// VeryManyEdges says that it has too many for this round, and for the next too.
	VeryManyEdges bool
	// Edges is how many edges it has, up to one more than FewEdges.
	Edges int
	Gate  Gate
	// Wait is nil unless its task has a sensor that is heeded.
	Wait *Wait
}

// NextLook says when the dealer looks at a job again.
type NextLook int

// The times of a next look.
const (
	WhenWoken NextLook = iota // only an event, such as a parent's end, can move it
	WhenDue
	InASecond
)

// Change is a job's next state.
type Change struct {
	Key
	Candidate      *Candidate
	Status         Status
	Reason         Reason
	Ready          bool
	InTeamLine     bool // it is ready, and is to stand in its team's own line, where it hides no other team's jobs from a round
	NextLook       NextLook
	KeepsFirstLook bool      // this look does not count as its first, at which catchup and a freeze are judged
	Inherited      bool      // the status is its parents' doing
	Watch          *TaskTime // the parent whose end wakes it
	WaitStep       WaitStep
}

// Moment is when a round happens.
type Moment struct {
	Now time.Time
	// Grace is how late a job's first look may be before its scheduled time counts as missed.
	Grace time.Duration
}

// EndlessGrace lets no job count as missed.
const EndlessGrace = time.Duration(math.MaxInt64)

// Missed reports whether no node saw c in time.
func (m Moment) Missed(c *Candidate) bool {
	return c.Kind == Cycle && !c.Looked && !c.Rerun && m.Now.Sub(c.At) > m.Grace
}

// MayBeSuperseded reports whether what becomes of c depends on IsSuperseded.
func (m Moment) MayBeSuperseded(c *Candidate) bool { return c.Catchup == CatchupLatest && m.Missed(c) }

// IsSuperseded reports whether a later scheduled time of c's task was missed too.
func (m Moment) IsSuperseded(c *Candidate, task cycle.Timeline) bool {
	newestMissed, _ := task.Before(m.Now.Add(-m.Grace))
	return newestMissed.After(c.At)
}

// Early reports whether c is looked at before its time: a parent broke, or a wrong clock put it in line.
// A manual job starts at once, whatever time it is for.
func (m Moment) Early(c *Candidate) bool {
	return c.Status.Pending() && c.Kind != Manual && c.At.After(m.Now)
}

// NeedsParents reports whether what becomes of c depends on its parents. They can be slow to read.
func (m Moment) NeedsParents(c *Candidate) bool {
	if c.Status != Waiting || c.Kind == Manual && !c.InRun || c.Stale || c.Parked {
		return false
	}
	_, decided := m.holdWhateverItsParents(c)
	return m.Early(c) || !decided
}

// Release lets c pass its parents, unless something holds it. It stays due, so that the next round admits it.
func (m Moment) Release(c *Candidate) Change {
	change, held := m.hold(c)
	if !held {
		change = Change{Status: Queued, Reason: Reason{Code: ReasonQueued}, NextLook: WhenDue}
	}
	change.Key = c.Key
	change.Candidate = c
	return change
}

// hold returns what keeps c from its queue, and false if nothing does.
func (m Moment) hold(c *Candidate) (Change, bool) {
	if m.Early(c) {
		early := Change{Status: Waiting, NextLook: WhenDue, KeepsFirstLook: true}
		// A parent that will block it shows at once, so that people can act before it is due.
		if verdict, _ := c.Gate.verdict(); verdict.Status == UpstreamFailed {
			early.Reason = verdict.Reason
		}
		return early, true
	}
	if change, held := m.holdWhateverItsParents(c); held {
		return change, true
	}
	if c.Status == Waiting { // any other's parents let it pass at an earlier look
		if change, held := c.Gate.verdict(); held {
			change.WaitStep = DropWait
			return change, true
		}
	}
	return c.holdForSensor()
}

func (m Moment) holdWhateverItsParents(c *Candidate) (Change, bool) {
	switch {
	case c.Stale:
		return m.awaitBuilder(c), true
	case c.TaskRemoved:
		return Change{Status: Killed, Reason: Reason{Code: ReasonTaskRemoved}}, true
	case c.Held:
		return m.awaitRelease(c), true
	case c.FrozenWhenDue:
		return Change{Status: Frozen, Reason: Reason{Code: ReasonFrozen}}, true
	case c.Status == Waiting && c.Parked:
		return Change{Status: Waiting}, true
	case m.Missed(c) && (c.Catchup == CatchupNone || c.Catchup == CatchupLatest && c.Superseded):
		return Change{Status: Skipped, Reason: Reason{Code: ReasonCatchupSkipped, Catchup: c.Catchup}}, true
	}
	return Change{}, false
}

// awaitBuilder sets a stale job aside. The builder makes it due again, or deletes it.
func (m Moment) awaitBuilder(c *Candidate) Change {
	change := Change{Status: Waiting, Reason: Reason{Code: ReasonDayNotBuilt}}
	change.KeepsFirstLook = m.Missed(c) || c.FrozenWhenDue // so that it is still missed or frozen afterwards
	if c.EdgesBusy {
		change.NextLook = InASecond
	}
	return change
}

// awaitRelease sets a held job aside, unfinished whatever its parents do. Its release makes it due again. Its wait for
// its conditions begins afresh then, since the hold must not use up the timeout.
func (m Moment) awaitRelease(c *Candidate) Change {
	if c.Status == Retrying {
		return Change{Status: Retrying, Reason: Reason{Code: ReasonHeld}}
	}
	change := Change{Status: Waiting, Reason: Reason{Code: ReasonHeld}, WaitStep: DropWait}
	change.KeepsFirstLook = m.Missed(c) || c.FrozenWhenDue
	return change
}

// LeavesLine reports whether the job goes back to waiting, so that the next job of its task may take its place.
func (c Change) LeavesLine() bool {
	return c.Status == Waiting && c.Candidate.Status != Waiting && c.Candidate.Overlap != OverlapAllow
}
