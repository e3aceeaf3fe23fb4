package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Queue is the state of one queue, across the cluster.
type Queue struct {
	Name    string
	Limit   *int // nil for none
	Running int
}

func (q *Queue) full() bool { return q.Limit != nil && q.Running >= *q.Limit }

// Place orders the jobs of one task that wait for each other. A backfill's jobs
// are older than tonight's, and must not go first.
type Place struct {
	Lane        Lane
	At          time.Time
	NewestFirst bool
}

func (p Place) before(c *Candidate) bool {
	return !p.At.IsZero() && cmp.Or(cmp.Compare(p.Lane, c.Lane), cmp.Compare(turn(p.At, p.NewestFirst), turn(c.At, c.NewestFirst))) < 0
}

// Siblings is what the other jobs of a task are doing.
type Siblings struct {
	Active      bool  // one is running or retrying
	ActiveCycle bool  // a cycle job is
	FirstQueued Place // zero if none is queued
	offered     bool  // one was left for another node in this round
}

// Round is one node's look at the jobs that may move.
type Round struct {
	Moment
	Partitioner
	Turns      *QueueTurns
	Candidates []*Candidate
	Queues     map[QueueID]*Queue
	Siblings   map[TaskID]Siblings // for the tasks that limit overlap
	// Busy holds the slots that have a running or retrying job. It is nil while no
	// backfill is under way, since no slot then has two jobs.
	Busy map[Slot]bool
	// Left is set when a job could start, but is another node's share.
	Left bool
	// Wanting is the first lane with a job that lacks only a free slot on this node, if any has.
	Wanting *Lane

	offered map[Slot]bool // left for another node, if Busy is kept
}

// Decide releases the candidates that may run, partitions them onto their
// queues and starts those that fit. It returns the jobs whose state changes,
// and uses up the round's room as it goes.
func (r *Round) Decide() []Change {
	changes := make([]Change, 0, len(r.Candidates))
	r.offered = map[Slot]bool{}
	lines := map[QueueID][]*Candidate{}
	for _, c := range r.Candidates {
		if change, held := r.hold(c); held {
			change.Key, change.Candidate = c.Key, c
			changes = append(changes, change)
		} else {
			lines[c.Queue] = append(lines[c.Queue], c)
		}
	}
	for _, line := range lines {
		slices.SortFunc(line, func(a, b *Candidate) int {
			return cmp.Or(cmp.Compare(a.Lane, b.Lane), cmp.Compare(b.Priority, a.Priority), bySlack(a, b), byAge(a, b))
		})
	}
	for len(lines) > 0 {
		queue := r.neediest(lines)
		c := lines[queue][0]
		if lines[queue] = lines[queue][1:]; len(lines[queue]) == 0 {
			delete(lines, queue)
		}
		if change := r.admit(c); !change.Ready || !c.Ready {
			change.Key, change.Candidate = c.Key, c
			changes = append(changes, change)
		}
	}
	return changes
}

func bySlack(a, b *Candidate) int {
	switch {
	case a.StartBy != nil && b.StartBy != nil:
		return a.StartBy.Compare(*b.StartBy)
	case a.StartBy != nil:
		return -1
	case b.StartBy != nil:
		return 1
	}
	return 0
}

func byAge(a, b *Candidate) int {
	return cmp.Or(cmp.Compare(turn(a.At, a.NewestFirst), turn(b.At, b.NewestFirst)), cmp.Compare(a.ID, b.ID))
}

func turn(at time.Time, newestFirst bool) int64 {
	if newestFirst {
		return -at.Unix()
	}
	return at.Unix()
}

// neediest picks the queue with the fewest running jobs, and among equals the one
// served longest ago, so that none starves another. Only the lane comes before that.
func (r *Round) neediest(lines map[QueueID][]*Candidate) QueueID {
	var best *Candidate
	for queue, line := range lines {
		if best == nil || cmp.Or(
			cmp.Compare(line[0].Lane, best.Lane),
			cmp.Compare(r.Queues[queue].Running, r.Queues[best.Queue].Running),
			cmp.Compare(r.Turns.last[queue], r.Turns.last[best.Queue]),
			byAge(line[0], best),
		) < 0 {
			best = line[0]
		}
	}
	return best.Queue
}

// admit starts a released job, or says what it lacks.
func (r *Round) admit(c *Candidate) Change {
	queue, siblings := r.Queues[c.Queue], r.Siblings[c.Task]
	// A retry is already in the way of the others, so it never waits for them.
	if c.Overlap != OverlapAllow && c.Status != Retrying {
		behind := siblings.FirstQueued.before(c)
		switch {
		case c.Overlap == OverlapSkip && c.Kind == Cycle && !c.Rerun && siblings.ActiveCycle:
			return Change{Status: Skipped, Reason: "another job of its task was running, and overlap is skip"}
		case siblings.Active, behind && c.Overlap == OverlapWait:
			return Change{Status: Queued, Reason: "waiting for another job of its task to end, since overlap is " + string(c.Overlap)}
		}
	}
	twins := r.Busy != nil && c.Kind != Manual
	if twins && r.Busy[c.Slot] && c.Status != Retrying {
		return Change{Status: Waiting, Watch: &c.Slot, Reason: "waiting for another job of the same slot to end"}
	}
	inLine := Change{Status: Queued, Ready: true, Reason: "waiting for a free slot on a node"}
	if c.Status == Retrying {
		inLine.Status = Retrying
	}
	if queue.full() {
		inLine.Reason = fmt.Sprintf("waiting for room in queue %s", queue.Name)
		return inLine
	}
	if siblings.offered || r.offered[c.Slot] { // it is judged once that one has started
		return inLine
	}
	worker := r.choose(queue.Name, c.Lane, c.NeedsSlot)
	if worker == nil {
		if r.Self.Serves(queue.Name) && r.Self.allows(c.Lane) && (r.Wanting == nil || c.Lane < *r.Wanting) {
			r.Wanting = &c.Lane
		}
		return inLine
	}
	if c.HeldByFreeze {
		return Change{Status: Frozen, Reason: "its task was frozen when it would have started"}
	}
	if c.NeedsSlot {
		worker.Take(c.Lane)
	}
	if queue.Running++; worker != &r.Self {
		if twins {
			r.offered[c.Slot] = true
		}
		if r.Left = true; c.Overlap != OverlapAllow {
			siblings.offered = true
			r.Siblings[c.Task] = siblings
		}
		return inLine
	}
	r.Turns.serve(c.Queue)
	if twins {
		r.Busy[c.Slot] = true
	}
	if c.Overlap != OverlapAllow {
		r.Siblings[c.Task] = Siblings{Active: true, ActiveCycle: siblings.ActiveCycle || c.Kind == Cycle}
	}
	return Change{Status: Running}
}

// Plain reports whether every candidate is a command whose start cannot make another job of its task skip.
// Starting such jobs only uses up room, so it gives another round nothing to do.
func (r *Round) Plain() bool {
	return !slices.ContainsFunc(r.Candidates, func(c *Candidate) bool { return !c.NeedsSlot || c.Overlap == OverlapSkip })
}
