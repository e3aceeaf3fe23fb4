package job

import (
	"fmt"
	"time"
)

// ReasonCode says, for programs, why a job has its status. Where `why` has a code for the same thing, it is the same word.
type ReasonCode string

// The codes that are stored with a job.
const (
	ReasonParentUnfinished ReasonCode = "parent_unfinished"
	ReasonParentNotBuilt   ReasonCode = "parent_not_built"
	ReasonParentFailed     ReasonCode = "parent_failed"
	ReasonParentMissing    ReasonCode = "parent_missing"
	ReasonParentSkipped    ReasonCode = "parent_skipped"
	ReasonNoParentFailed   ReasonCode = "no_parent_failed"
	ReasonDayMissed        ReasonCode = "day_missed"
	ReasonDayNotBuilt      ReasonCode = "day_not_built"
	ReasonSameSlot         ReasonCode = "same_slot"
	ReasonHeld             ReasonCode = "held"

	ReasonSensor      ReasonCode = "sensor"
	ReasonWaitFailed  ReasonCode = "wait_failed"
	ReasonWaitSkipped ReasonCode = "wait_skipped"

	ReasonOverlap   ReasonCode = "overlap"
	ReasonQueueFull ReasonCode = "queue_full"
	ReasonTeamFull  ReasonCode = "team_full"
	ReasonNodesFull ReasonCode = "nodes_full"
	ReasonQueued    ReasonCode = "queued"

	ReasonRunning        ReasonCode = "running"
	ReasonRetrying       ReasonCode = "retrying"
	ReasonSucceeded      ReasonCode = "succeeded"
	ReasonExitSkipped    ReasonCode = "exit_skipped"
	ReasonMarked         ReasonCode = "marked"
	ReasonFailed         ReasonCode = "failed"
	ReasonTimedOut       ReasonCode = "timed_out"
	ReasonLost           ReasonCode = "lost"
	ReasonOutcomeUnknown ReasonCode = "outcome_unknown"

	ReasonKilled         ReasonCode = "killed"
	ReasonBackfillKilled ReasonCode = "backfill_killed"
	ReasonTaskRemoved    ReasonCode = "task_removed"
	ReasonFrozen         ReasonCode = "frozen"
	ReasonCatchupSkipped ReasonCode = "catchup_skipped"
	ReasonOverlapSkipped ReasonCode = "overlap_skipped"
)

// The codes that only the view report.jobs gives. They depend on what is around the job, such as which nodes are
// alive, and change with no write to its row. So the view works them out, and has their sentences.
// It also gives ReasonFrozen to a job that is not due yet, and whose task is frozen.
const (
	ReasonNotDue         ReasonCode = "not_due"
	ReasonStarting       ReasonCode = "starting"
	ReasonNoNode         ReasonCode = "no_node"
	ReasonNoMaster       ReasonCode = "no_master"
	ReasonBeingKilled    ReasonCode = "being_killed"
	ReasonBackfillTurn   ReasonCode = "backfill"
	ReasonBackfillPaused ReasonCode = "backfill_paused"
)

// ReasonCodes lists them all.
var ReasonCodes = []ReasonCode{
	ReasonParentUnfinished, ReasonParentNotBuilt, ReasonParentFailed, ReasonParentMissing, ReasonParentSkipped, ReasonDayMissed,
	ReasonDayNotBuilt, ReasonSameSlot, ReasonOverlap, ReasonQueueFull, ReasonNodesFull, ReasonQueued,
	ReasonRunning, ReasonRetrying, ReasonSucceeded, ReasonMarked, ReasonFailed, ReasonTimedOut, ReasonLost,
	ReasonOutcomeUnknown, ReasonKilled, ReasonBackfillKilled, ReasonTaskRemoved, ReasonFrozen, ReasonCatchupSkipped,
	ReasonOverlapSkipped, ReasonNotDue, ReasonStarting, ReasonNoNode, ReasonNoMaster, ReasonBeingKilled,
	ReasonBackfillTurn, ReasonBackfillPaused,
	ReasonNoParentFailed, ReasonSensor, ReasonWaitFailed, ReasonWaitSkipped, ReasonExitSkipped, ReasonTeamFull, ReasonHeld,
}

// OwnSkips are the codes of a job that skipped itself, for what it found in its input. With other input it may run.
var OwnSkips = []ReasonCode{ReasonWaitSkipped, ReasonExitSkipped}

// Reason is why a job has its status: a code, and the facts that go with that code. Its sentence is made from
// them, and is never read back. The zero Reason is none.
type Reason struct {
	Code ReasonCode

	Parent  *Parent
	Through time.Time // the last time of the parent's task that never ran, and blocks the job
	Queue   string
	Team    string
	Catchup Catchup
	Overlap Overlap
	// AtStart says that a freeze came after the job fell due.
	AtStart bool

	// Cause is what an attempt, or a sensor, said of itself.
	Cause string
	// Retry is the number of the coming retry, out of Retries. It is 0 after a loss, which spends none.
	Retry, Retries int
	// OnLost is set if a lost attempt is not retried.
	OnLost OnLost

	// Actor is who killed, marked or held the job, and Note what they said.
	Actor, Note string
}

// String returns the reason as a sentence, or nothing for none.
func (r Reason) String() string {
	switch r.Code {
	case ReasonParentUnfinished:
		return "waiting for parent " + r.Parent.Name()
	case ReasonParentNotBuilt:
		return "waiting for parent " + r.Parent.Name() + ", whose day is not built yet"
	case ReasonParentFailed:
		return "parent " + r.Parent.Name() + " " + r.Parent.howItBroke()
	case ReasonParentSkipped:
		return "its input was never made: parent " + r.Parent.Name() + " was skipped"
	case ReasonNoParentFailed:
		return "no parent has failed, and its rule is failed"
	case ReasonParentMissing, ReasonDayMissed:
		return "parent " + r.Parent.Name() + " " + r.Parent.Absence.Explain() + "; " + r.Parent.Remedy(r.Through)
	case ReasonDayNotBuilt:
		return "its task was edited, and its day is being built again"
	case ReasonSameSlot:
		return "waiting for another job of the same slot to end"
	case ReasonHeld:
		return r.holdSentence()
	case ReasonOverlap:
		return "waiting for another job of its task to end, since overlap is " + string(r.Overlap)
	case ReasonQueueFull:
		return "waiting for room in queue " + r.Queue
	case ReasonTeamFull:
		return "waiting for room under the max_running of team " + r.Team
	case ReasonNodesFull:
		return "waiting for a free slot on a node"
	case ReasonQueued:
		return "waiting for a free slot on a node, or room in its queue"
	case ReasonRetrying:
		return r.retrySentence()
	case ReasonLost:
		return r.lossSentence()
	case ReasonMarked:
		return r.markSentence()
	case ReasonKilled:
		return r.killSentence()
	case ReasonBackfillKilled:
		return "its backfill was killed"
	case ReasonTaskRemoved:
		return "its task was removed"
	case ReasonFrozen:
		return r.freezeSentence()
	case ReasonCatchupSkipped:
		return "its time was missed, and catchup is " + string(r.Catchup)
	case ReasonOverlapSkipped:
		return "another job of its task was running, and overlap is skip"
	}
	return r.Cause
}

func (r Reason) retrySentence() string {
	if r.Retry == 0 {
		return r.Cause
	}
	return fmt.Sprintf("retry %d of %d after: %s", r.Retry, r.Retries, r.Cause)
}

func (r Reason) lossSentence() string {
	if r.OnLost == OnLostFail {
		return r.Cause + "; not retried, since on_lost is fail"
	}
	return fmt.Sprintf("%s; not retried after %d losses", r.Cause, MaxLosses)
}

func (r Reason) markSentence() string {
	return r.withNote("marked successful by " + r.Actor)
}

func (r Reason) holdSentence() string {
	if r.Actor == "" { // a round knows only that there is a hold
		return "held"
	}
	return r.withNote("held by " + r.Actor)
}

func (r Reason) withNote(sentence string) string {
	if r.Note == "" {
		return sentence
	}
	return sentence + ": " + r.Note
}

func (r Reason) killSentence() string {
	if r.Actor == "" { // the attempt repeats who asked for it
		return r.Cause
	}
	return "killed by " + r.Actor
}

func (r Reason) freezeSentence() string {
	if r.AtStart {
		return "its task was frozen when it would have started"
	}
	return "its task was frozen when it fell due"
}

func (p *Parent) howItBroke() string {
	if p.Absence == Forgotten {
		return p.Absence.Explain()
	}
	return p.Status.AsVerb()
}
