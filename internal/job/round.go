package job

import (
	"slices"
)

// Queue is the state of one queue, across the cluster.
type Queue struct {
	Name    string
	Limit   *int // nil for none
	Running int
}

func (q *Queue) full() bool { return q.Limit != nil && q.Running >= *q.Limit }

// TeamID is a team's number. It is 0 for none.
type TeamID int32

// Team is the state of one team that has a max_running, across the cluster.
type Team struct {
	Name           string
	Limit, Running int
}

// Siblings is what the other jobs of a task are doing, which its overlap setting asks about.
type Siblings struct {
	Active      bool      // one is running or retrying
	ActiveCycle bool      // one of those is a cycle job
	FirstQueued *Position // nil if none is queued
	leftForPeer bool      // one was left for another node in this round
}

// Round is one node's look at the jobs that may move.
type Round struct {
	Moment
	Partitioner
	QueueTurns *QueueTurns
	Candidates []*Candidate
	Queues     map[QueueID]*Queue
	Teams      map[TeamID]*Team
	Siblings   map[TaskID]Siblings // for the tasks that limit overlap
	// Busy holds the scheduled times that have a running or retrying job. It is nil while no backfill is under way,
	// since no scheduled time then has two jobs.
	Busy map[TaskTime]bool

	// LeftForPeer is set when a job could start, but is another node's share.
	LeftForPeer bool
	// LaneLackingSlot is the first lane with a job that lacks only a free worker slot on this node. It is nil if no job does.
	LaneLackingSlot *Lane

	leftForPeers map[TaskTime]bool // filled only while Busy is not nil
}

// Decide releases the candidates that may run, partitions them onto their queues and starts those that fit.
// It returns the jobs whose state changes, and uses up the round's room as it goes.
func (r *Round) Decide() []Change {
	changes := make([]Change, 0, len(r.Candidates))
	record := func(c *Candidate, change Change) {
		change.Key = c.Key
		change.Candidate = c
		changes = append(changes, change)
	}

	lines := map[QueueID][]*Candidate{}
	for _, c := range r.Candidates {
		if change, held := r.hold(c); held {
			record(c, change)
		} else {
			lines[c.Queue] = append(lines[c.Queue], c)
		}
	}
	for _, line := range lines {
		slices.SortFunc(line, func(a, b *Candidate) int { return a.Position().Compare(b.Position()) })
	}

	r.leftForPeers = map[TaskTime]bool{}
	for len(lines) > 0 {
		c := r.takeNext(lines)
		change := r.admit(c)
		staysInLine := c.Ready && change.Ready && (c.InTeamLine || !change.InTeamLine)
		if !staysInLine {
			record(c, change)
		}
	}
	return changes
}

// takeNext removes and returns the first job of the queue whose turn it is.
func (r *Round) takeNext(lines map[QueueID][]*Candidate) *Candidate {
	var next *Candidate
	var best QueueHead
	for queue, line := range lines {
		head := QueueHead{
			First:      line[0].Position(),
			Running:    r.Queues[queue].Running,
			LastServed: r.QueueTurns.lastServed[queue],
		}
		if next == nil || head.Compare(best) < 0 {
			next = line[0]
			best = head
		}
	}
	lines[next.Queue] = lines[next.Queue][1:]
	if len(lines[next.Queue]) == 0 {
		delete(lines, next.Queue)
	}
	return next
}

// admit starts a released job, or says what it lacks.
func (r *Round) admit(c *Candidate) Change {
	if change, held := r.holdForOtherJobs(c); held {
		return change
	}
	team := r.limitingTeam(c)
	if team != nil && team.Running >= team.Limit {
		change := inLine(c, Reason{Code: ReasonTeamFull, Team: team.Name})
		change.InTeamLine = true
		return change
	}
	queue := r.Queues[c.Queue]
	if queue.full() {
		return inLine(c, Reason{Code: ReasonQueueFull, Queue: queue.Name})
	}
	awaitSlot := inLine(c, Reason{Code: ReasonNodesFull})
	if r.Siblings[c.Task].leftForPeer || r.leftForPeers[c.TaskTime] {
		return awaitSlot // it is judged once the other node has started that job
	}
	worker := r.choose(queue.Name, c.Lane, c.NeedsSlot)
	if worker == nil {
		r.noteLackOfSlot(c)
		return awaitSlot
	}
	if c.FrozenNow {
		return Change{Status: Frozen, Reason: Reason{Code: ReasonFrozen, AtStart: true}}
	}

	queue.Running++
	if team != nil {
		team.Running++
	}
	if c.NeedsSlot {
		worker.Take(c.Lane)
	}
	if worker != &r.Self {
		r.noteLeft(c)
		return awaitSlot
	}
	r.noteStarted(c)
	return Change{Status: Running}
}

// limitingTeam returns the team whose max_running a job counts for, if any. One with nothing to run counts for none.
func (r *Round) limitingTeam(c *Candidate) *Team {
	if !c.NeedsSlot {
		return nil
	}
	return r.Teams[c.Team]
}

// holdForOtherJobs applies overlap, and lets one scheduled time run only one job at once.
func (r *Round) holdForOtherJobs(c *Candidate) (Change, bool) {
	if c.Status == Retrying { // the others already wait for it
		return Change{}, false
	}
	if c.Overlap != OverlapAllow {
		siblings := r.Siblings[c.Task]
		if c.Overlap == OverlapSkip && c.Kind == Cycle && !c.Rerun && siblings.ActiveCycle {
			return Change{Status: Skipped, Reason: Reason{Code: ReasonOverlapSkipped}}, true
		}
		behind := siblings.FirstQueued != nil && siblings.FirstQueued.AheadInTask(c.Position())
		if siblings.Active || behind && c.Overlap == OverlapWait {
			return Change{Status: Queued, Reason: Reason{Code: ReasonOverlap, Overlap: c.Overlap}}, true
		}
	}
	if r.mayShareItsTime(c) && r.Busy[c.TaskTime] {
		return Change{Status: Waiting, Reason: Reason{Code: ReasonSameSlot}, Watch: &c.TaskTime}, true
	}
	return Change{}, false
}

// mayShareItsTime reports whether another job, such as a backfill's, may have the same task and scheduled time.
func (r *Round) mayShareItsTime(c *Candidate) bool { return r.Busy != nil && c.Kind != Manual }

// inLine is the change for a job that lacks only room.
func inLine(c *Candidate, reason Reason) Change {
	if c.Status == Retrying {
		return Change{Status: Retrying, Ready: true, Reason: reason}
	}
	return Change{Status: Queued, Ready: true, Reason: reason}
}

func (r *Round) noteLackOfSlot(c *Candidate) {
	couldRunHere := r.Self.Serves(r.Queues[c.Queue].Name) && r.Self.admits(c.Lane)
	if couldRunHere && (r.LaneLackingSlot == nil || c.Lane < *r.LaneLackingSlot) {
		r.LaneLackingSlot = &c.Lane
	}
}

func (r *Round) noteLeft(c *Candidate) {
	r.LeftForPeer = true
	if r.mayShareItsTime(c) {
		r.leftForPeers[c.TaskTime] = true
	}
	if c.Overlap != OverlapAllow {
		siblings := r.Siblings[c.Task]
		siblings.leftForPeer = true
		r.Siblings[c.Task] = siblings
	}
}

func (r *Round) noteStarted(c *Candidate) {
	r.QueueTurns.serve(c.Queue)
	if r.mayShareItsTime(c) {
		r.Busy[c.TaskTime] = true
	}
	if c.Overlap != OverlapAllow {
		activeCycle := r.Siblings[c.Task].ActiveCycle || c.Kind == Cycle
		r.Siblings[c.Task] = Siblings{Active: true, ActiveCycle: activeCycle}
	}
}

// StartsOnlyUseRoom reports whether starting the candidates gives another round nothing new to do. That is not so
// for a virtual job, which ends at once, or for one whose start makes another job of its task skip.
func (r *Round) StartsOnlyUseRoom() bool {
	return !slices.ContainsFunc(r.Candidates, func(c *Candidate) bool { return !c.NeedsSlot || c.Overlap == OverlapSkip })
}
