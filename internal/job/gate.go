package job

import (
	"cmp"
	"math/rand/v2"
	"time"

	"taierd/internal/cycle"
)

// Gate judges a job by its parents. They are added one by one, so that a job with a million of them takes no more
// memory than one with a few. The zero Gate lets its job pass.
type Gate struct {
	firstBlocking *Parent
	lastHolding   *Parent
	randomHolding *Parent
	holding       int // how many parents hold it
	// skipping holds a skipped parent of each dependency. The entry is nil once a parent of that dependency has passed.
	skipping map[dependency]*Parent
	// lastLacking holds, for each task, its last time that blocks the job and never ran.
	lastLacking map[TaskID]time.Time
	// With needsFailure, the job runs only if it hasFailure: a parent that passes under RuleFailed.
	needsFailure, hasFailure bool
}

// dependency tells the entries of a task's depends apart.
type dependency struct {
	task  TaskID
	match cycle.Match
	twin  int16
}

// Add takes one parent into account.
func (g *Gate) Add(parent Parent) {
	if parent.Rule == RuleFailed && parent.Effect() != Holds {
		g.needsFailure = true
		g.hasFailure = g.hasFailure || parent.Effect() == Passes
		return
	}
	if parent.Absence == ChainStart { // it holds nobody back, but it does not make up for a skipped parent either
		return
	}
	switch effect := parent.Effect(); effect {
	case Holds:
		g.addHolding(&parent)
	case Blocks:
		g.addBlocking(&parent)
	case Skips, Passes:
		g.addEnded(&parent, effect)
	}
}

// NeedFailure is for a job whose task has a dependency with RuleFailed, which may match no job at all.
func (g *Gate) NeedFailure() { g.needsFailure = true }

func (g *Gate) addBlocking(parent *Parent) {
	if g.firstBlocking == nil || parent.before(g.firstBlocking) {
		g.firstBlocking = parent
	}
	if parent.Absence.NeverRan() && parent.At.After(g.lastLacking[parent.Task]) {
		if g.lastLacking == nil {
			g.lastLacking = map[TaskID]time.Time{}
		}
		g.lastLacking[parent.Task] = parent.At
	}
}

// LastLacking returns the last time of a task that blocks the job, and never ran.
func (g *Gate) LastLacking(task TaskID) time.Time { return g.lastLacking[task] }

func (g *Gate) addHolding(parent *Parent) {
	g.holding++
	if g.lastHolding == nil || g.lastHolding.before(parent) {
		g.lastHolding = parent
	}
	if g.randomHolding == nil || shuffled(parent) < shuffled(g.randomHolding) {
		g.randomHolding = parent
	}
}

// addEnded takes a parent that has ended, and does not block.
func (g *Gate) addEnded(parent *Parent, effect Effect) {
	if g.skipping == nil {
		g.skipping = map[dependency]*Parent{}
	}
	of := dependency{task: parent.Task, match: parent.Match, twin: parent.Twin}
	_, seen := g.skipping[of]
	if effect == Passes {
		g.skipping[of] = nil
	} else if !seen {
		g.skipping[of] = parent
	}
}

// shuffled orders parents in a way that has nothing to do with when they run.
func shuffled(parent *Parent) uint64 {
	return rand.NewPCG(uint64(parent.Task), uint64(parent.At.Unix())).Uint64()
}

// watched returns the unfinished parent whose end should wake the job. Among a few, the latest tends to end last.
// Each wake-up reads all parents again, so among many it is a random one: about half are then left each time,
// in whatever order they end.
func (g *Gate) watched() *Parent {
	const few = 16
	if g.holding > few {
		return g.randomHolding
	}
	return g.lastHolding
}

// Culprit returns the parent that the job waits for or owes its status to, or nil if there is none.
// A block counts at once. A skip counts only when all parents have ended, since a block would outrank it.
func (g *Gate) Culprit() *Parent {
	if parent := cmp.Or(g.firstBlocking, g.watched()); parent != nil {
		return parent
	}
	var firstSkipping *Parent
	for _, parent := range g.skipping {
		if parent != nil && (firstSkipping == nil || parent.before(firstSkipping)) {
			firstSkipping = parent
		}
	}
	return firstSkipping
}

// verdict returns the change that the parents give a due job, and false if they let it pass.
func (g *Gate) verdict() (Change, bool) {
	parent := g.Culprit()
	if parent == nil && g.needsFailure && !g.hasFailure {
		return Change{Status: Skipped, Reason: Reason{Code: ReasonNoParentFailed}, Inherited: true}, true
	}
	if parent == nil {
		return Change{}, false
	}
	reason := reasonOf(parent)
	reason.Through = g.LastLacking(parent.Task)
	switch parent.Effect() {
	case Blocks:
		return Change{Status: UpstreamFailed, Reason: reason, Inherited: true}, true
	case Skips:
		return Change{Status: Skipped, Reason: reason, Inherited: true}, true
	}
	return Change{Status: Waiting, Reason: reason, Watch: &parent.TaskTime}, true
}

// reasonOf returns the reason that a parent gives a child which it does not let pass.
func reasonOf(parent *Parent) Reason {
	reason := Reason{Parent: parent}
	switch effect := parent.Effect(); {
	case parent.Absence == Missed:
		reason.Code = ReasonDayMissed
	case parent.Absence.NeverRan():
		reason.Code = ReasonParentMissing
	case effect == Blocks:
		reason.Code = ReasonParentFailed
	case effect == Skips:
		reason.Code = ReasonParentSkipped
	case parent.Absence == Unbuilt:
		reason.Code = ReasonParentNotBuilt
	default:
		reason.Code = ReasonParentUnfinished
	}
	return reason
}
