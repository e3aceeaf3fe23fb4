package job

import (
	"cmp"
	"math"
	"time"
)

// The order in which jobs start. The dealer and the forecast both use this file. The index schedule_job_ready and
// the function schedule_first_queued repeat it, and tests in the store compare them with it.

// Lane comes before priority in the order of a queue.
type Lane int16

// The lanes, first to last.
const (
	LaneFront Lane = iota // a person moved it there
	LaneUsual
	LaneBackfill
)

// Position is all that decides a job's place in its queue.
type Position struct {
	Lane     Lane
	Priority int32
	// StartBy is the latest start that makes no deadline late, in seconds since 1970.
	// It is +Inf if no deadline depends on the job.
	StartBy float64
	// Seniority stands for its scheduled time, and the lower goes first. The function Seniority works it out.
	Seniority int64
	ID        ID
}

// Seniority orders scheduled times: the oldest is the lowest, except in a backfill that goes newest first.
func Seniority(scheduledAt time.Time, newestFirst bool) int64 {
	if newestFirst {
		return -scheduledAt.Unix()
	}
	return scheduledAt.Unix()
}

// Compare is negative if p starts before another job of its queue.
func (p Position) Compare(other Position) int {
	switch {
	case p.Lane != other.Lane:
		return cmp.Compare(p.Lane, other.Lane)
	case p.Priority != other.Priority:
		return cmp.Compare(other.Priority, p.Priority)
	case p.StartBy != other.StartBy:
		return cmp.Compare(p.StartBy, other.StartBy)
	}
	return p.compareAge(other)
}

func (p Position) compareAge(other Position) int {
	return cmp.Or(cmp.Compare(p.Seniority, other.Seniority), cmp.Compare(p.ID, other.ID))
}

// AheadInTask orders the jobs of one task that overlap makes wait for each other. The lane comes first, since
// a backfill's jobs are older than tonight's, and must not hold those up.
func (p Position) AheadInTask(other Position) bool {
	return cmp.Or(cmp.Compare(p.Lane, other.Lane), cmp.Compare(p.Seniority, other.Seniority)) < 0
}

// Position returns what decides the candidate's place in its queue.
func (c *Candidate) Position() Position {
	startBy := math.Inf(1)
	if c.StartBy != nil {
		startBy = float64(c.StartBy.UnixMicro()) / 1e6
	}
	seniority := Seniority(c.At, c.NewestFirst)
	return Position{Lane: c.Lane, Priority: c.Priority, StartBy: startBy, Seniority: seniority, ID: c.ID}
}

// QueueHead is all that decides which queue gets the next free worker slot.
type QueueHead struct {
	First      Position // of the job that is next in it
	Running    int
	LastServed int // higher is more recent, and 0 is never
}

// Compare is negative if q is served before another queue. Priority does not count between queues, so that none
// starves another. Only the lane comes before a fair share.
func (q QueueHead) Compare(other QueueHead) int {
	switch {
	case q.First.Lane != other.First.Lane:
		return cmp.Compare(q.First.Lane, other.First.Lane)
	case q.Running != other.Running:
		return cmp.Compare(q.Running, other.Running)
	case q.LastServed != other.LastServed:
		return cmp.Compare(q.LastServed, other.LastServed)
	}
	return q.First.compareAge(other.First)
}

// QueueTurns remembers the order in which a node last served its queues. Without it, a lone free worker slot would
// always go to the queue with the oldest backlog.
type QueueTurns struct {
	count      int
	lastServed map[QueueID]int
}

func (t *QueueTurns) serve(queue QueueID) {
	if t.lastServed == nil {
		t.lastServed = map[QueueID]int{}
	}
	t.count++
	t.lastServed[queue] = t.count
}
