package explain

import (
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/words"
)

// LineFacts is what may keep a job from starting when its parents do not.
type LineFacts struct {
	DueAt    *time.Time // of the dealer's next look at it; nil while only an event can move it
	Ready    bool       // it lacks only room
	Watching bool       // it waits for the end of another job
	Stale    bool       // its task was edited, and its day has not been built again

	Queue      job.QueueID
	QueueLimit *int
	// QueueOverride is set if that limit is an operator's.
	QueueOverride *apitypes.QueueOverride
	QueueRunning  int
	QueueServed   bool // by a live node
	HasMaster     bool

	// TeamLimit is the max_running of its team, or nil if it counts for none.
	TeamLimit   *int
	TeamRunning int
}

// judgeLine finds what keeps a job from starting when its parents do not.
func (f RootFacts) judgeLine() Verdict {
	line := f.Line
	waiting := f.Job.Status == job.Waiting
	switch {
	case f.Job.Status == job.Retrying && line.DueAt != nil && line.DueAt.After(f.Now):
		delayLeft := line.DueAt.Sub(f.Now).Round(time.Second)
		return f.verdict(apitypes.CauseRetrying, "will be tried again in %s: %s", delayLeft, f.reason()).
			advise("`taierd rerun %d` tries now, with the newest version of its task.", f.Job.ID)
	case f.Job.HasReason(job.ReasonSensor):
		return f.verdict(apitypes.CauseSensor, "is %s", f.reason()).
			advise("It starts by itself once that has come. `taierd rerun %d --skip-wait` starts it without.", f.Job.ID)
	case waiting && line.Watching:
		return f.verdict(apitypes.CauseSameSlot, "is %s", f.reason()).heldBy(HoldersOfItsTime)
	case waiting && line.DueAt == nil && line.Stale:
		return f.judgeStale()
	case waiting && line.DueAt == nil && f.Job.Kind == job.Backfill && !f.Job.HasReason(job.ReasonNoNode):
		return f.verdict(apitypes.CauseBackfill, "is held back: %s", f.reason()).heldBy(HoldersOfItsBackfill)
	case !line.QueueServed:
		return f.verdict(apitypes.CauseNoNode, "has nowhere to run: no live node serves queue %s", f.Job.Queue).
			advise("`taierd status` shows which queues each node serves.")
	case waiting || line.DueAt != nil:
		return f.verdict(apitypes.CauseStarting, "is due, and about to be looked at")
	case !line.Ready:
		return f.verdict(apitypes.CauseOverlap, "is %s", f.reason()).heldBy(HoldersOfItsTask)
	case line.TeamLimit != nil && line.TeamRunning >= *line.TeamLimit:
		return f.judgeFullTeam()
	case line.QueueLimit != nil && line.QueueRunning >= *line.QueueLimit:
		return f.judgeFullQueue()
	}
	return f.judgeFullNodes()
}

func (f RootFacts) judgeStale() Verdict {
	v := f.verdict(apitypes.CauseDayNotBuilt, "waits for its day to be built again, since its task was edited")
	if !f.Line.HasMaster {
		return v.withoutMaster()
	}
	return v
}

const frontAdvice = "`taierd front %d` makes it the next to start."

func (f RootFacts) judgeFullQueue() Verdict {
	const text = "waits for room in queue %s, which has a limit of %d and %s running"
	running := words.Count(f.Line.QueueRunning, "job")
	v := f.verdict(apitypes.CauseQueueFull, text, f.Job.Queue, *f.Line.QueueLimit, running).heldBy(HoldersOfItsQueue)
	override := f.Line.QueueOverride
	if override != nil {
		v.Text += "; that limit was " + override.Describe(f.Zone)
	}
	switch {
	case *f.Line.QueueLimit > 0:
		return v.advise(frontAdvice+" `taierd queue limit %s N --for 4h` widens the queue.", f.Job.ID, f.Job.Queue)
	case override != nil:
		return v.advise("`taierd queue reset %s` ends that.", f.Job.Queue)
	}
	return v.advise("`taierd queue limit %s N --for 4h` opens the queue, and an apply does so for good.", f.Job.Queue)
}

func (f RootFacts) judgeFullTeam() Verdict {
	const text = "waits for room in team %s, which has a max_running of %d and %s running"
	running := words.Count(f.Line.TeamRunning, "job")
	v := f.verdict(apitypes.CauseTeamFull, text, f.Job.Team, *f.Line.TeamLimit, running).heldBy(HoldersOfItsTeam)
	return v.advise(frontAdvice, f.Job.ID)
}

func (f RootFacts) judgeFullNodes() Verdict {
	v := f.verdict(apitypes.CauseNodesFull, "waits for a free slot on a node that serves queue %s", f.Job.Queue)
	if f.Job.Kind == job.Backfill {
		v.Text += "; backfills leave a quarter of each node's slots to other jobs"
	}
	return v.advise(frontAdvice, f.Job.ID).heldBy(HoldersOfItsNodes)
}
