package job

import (
	"slices"
)

// Worker is a live node that takes jobs.
type Worker struct {
	Slots, Free int
	Filling     int      // the slots that backfills hold
	Queues      []string // those that it serves; none means all
}

// Fits reports whether the node has a slot for a job of a lane. Backfills leave a
// quarter of them, since no running job is stopped for tonight's.
func (w *Worker) Fits(lane Lane) bool {
	return w.Free > 0 && w.allows(lane)
}

func (w *Worker) allows(lane Lane) bool { return lane != LaneBackfill || w.Filling < w.Slots-w.Slots/4 }

// Take uses up a slot.
func (w *Worker) Take(lane Lane) {
	if w.Free--; lane == LaneBackfill {
		w.Filling++
	}
}

// Serves reports whether the node runs the jobs of a queue.
func (w *Worker) Serves(queue string) bool {
	return len(w.Queues) == 0 || slices.Contains(w.Queues, queue)
}

// Partitioner shares due work among the live nodes by their free slots.
//
// No job is ever assigned. Each node works out the whole cluster's shares, takes
// its own and leaves the rest in line. So a new node helps at once, and a dead
// one owns only what it was running.
type Partitioner struct {
	Self  Worker
	Peers []Worker
}

// choose returns the node with the largest part of its slots free, or
// nil if none that serves the queue has one. Ties go to this node, so no
// two nodes wait for each other.
func (p *Partitioner) choose(queue string, lane Lane, needsSlot bool) (best *Worker) {
	consider := func(w *Worker) {
		if !w.Serves(queue) || needsSlot && !w.Fits(lane) {
			return
		}
		if best == nil || needsSlot && w.Free*best.Slots > best.Free*w.Slots {
			best = w
		}
	}
	consider(&p.Self)
	for i := range p.Peers {
		consider(&p.Peers[i])
	}
	return best
}

// QueueTurns remembers the order in which a node last served its queues. Without it
// a lone free slot would always go to the queue with the oldest backlog.
type QueueTurns struct {
	count int
	last  map[QueueID]int
}

func (t *QueueTurns) serve(queue QueueID) {
	if t.count++; t.last == nil {
		t.last = map[QueueID]int{}
	}
	t.last[queue] = t.count
}
