package job

import (
	"time"
)

// Candidate is an unfinished job that a round of dealing looks at.
type Candidate struct {
	Key
	Slot
	Kind        Kind
	Backfill    BackfillID
	Lane        Lane
	NewestFirst bool
	Status      Status
	Queue       QueueID
	Priority    int32
	StartBy     *time.Time // the latest start that makes no deadline late; nil if none depends on it
	Ready       bool       // it has been released, and lacks only room
	Looked      bool       // a node has seen it since it fell due
	Rerun       bool       // a person asked for it, so no policy skips it
	Frozen      bool       // it fell due while its task was
	// HeldByFreeze says that its task is frozen now, and that nobody has started it by name since.
	HeldByFreeze bool
	Attempted    bool
	Version      int  // of its task, that an attempt would run
	Parked       bool // its backfill is paused, or has not come to its day

	Catchup   Catchup
	Overlap   Overlap
	NeedsSlot bool // its body is a command
	Removed   bool // its task is
	Stale     bool // its task was edited, and it has yet to be brought up to date
	EdgesBusy bool // it is stale only because something else has its edges for now
	// Outdated is set on a missed job when a later slot of its task was missed too.
	Outdated bool
	Gate     Gate
}

// Change is a job's next state.
type Change struct {
	Key
	Candidate *Candidate
	Status    Status
	Reason    string
	Ready     bool
	Early     bool  // it is not due yet, and is looked at again when it is
	Soon      bool  // it is looked at again in a second
	Unseen    bool  // this look does not count as its first
	Inherited bool  // the status is its parents' doing
	Watch     *Slot // the parent whose end wakes it
}

// Moment is when a round happens.
type Moment struct {
	Now time.Time
	// Grace is how late a job's first look may be before its slot counts as missed.
	Grace time.Duration
}

// Missed reports whether no node saw c in time.
func (m Moment) Missed(c *Candidate) bool {
	return c.Kind == Cycle && !c.Looked && !c.Rerun && m.Now.Sub(c.At) > m.Grace
}

// Early reports whether c is looked at before its time: a parent broke, or a wrong clock put it in line.
func (m Moment) Early(c *Candidate) bool {
	unstarted := c.Status == Waiting || c.Status == Queued && c.Kind != Manual
	return unstarted && c.At.After(m.Now)
}

// NeedsParents reports whether what becomes of c depends on its parents. They can be slow to read.
func (m Moment) NeedsParents(c *Candidate) bool {
	if c.Status != Waiting || c.Kind == Manual || c.Stale || c.Parked {
		return false
	}
	_, decided := m.holdWhateverItsParents(c)
	return m.Early(c) || !decided
}

// hold returns what keeps c from its queue, and false if nothing does.
func (m Moment) hold(c *Candidate) (Change, bool) {
	if m.Early(c) {
		early := Change{Status: Waiting, Early: true, Unseen: true}
		if verdict, _ := c.Gate.verdict(); verdict.Status == UpstreamFailed {
			early.Reason = verdict.Reason
		}
		return early, true
	}
	if change, held := m.holdWhateverItsParents(c); held || c.Status != Waiting {
		return change, held
	}
	return c.Gate.verdict()
}

func (m Moment) holdWhateverItsParents(c *Candidate) (Change, bool) {
	switch {
	case c.Stale:
		// The builder makes it due again, or deletes it. A missed or frozen job stays so meanwhile.
		const reason = "its task was edited, and its day is being built again"
		return Change{Status: Waiting, Soon: c.EdgesBusy, Unseen: m.Missed(c) || c.Frozen, Reason: reason}, true
	case c.Removed:
		return Change{Status: Killed, Reason: "its task was removed"}, true
	case c.Frozen:
		return Change{Status: Frozen, Reason: "its task was frozen when it fell due"}, true
	case c.Status == Waiting && c.Parked:
		return Change{Status: Waiting}, true
	case m.Missed(c) && c.Catchup == CatchupNone:
		return Change{Status: Skipped, Reason: "its time was missed, and catchup is none"}, true
	case m.Missed(c) && c.Catchup == CatchupLatest && c.Outdated:
		return Change{Status: Skipped, Reason: "its time was missed, and catchup is latest"}, true
	}
	return Change{}, false
}
