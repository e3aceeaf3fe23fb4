package job

import (
	"slices"
)

// Worker is a live node that takes jobs.
type Worker struct {
	Slots, Free   int
	BackfillSlots int      // the worker slots that backfills hold
	Queues        []string // those that it serves; none means all
}

// Fits reports whether the node has a worker slot for a job of a lane.
func (w *Worker) Fits(lane Lane) bool { return w.Free > 0 && w.admits(lane) }

// admits keeps a quarter of the worker slots from backfills, since no running job is stopped to make room.
func (w *Worker) admits(lane Lane) bool {
	return lane != LaneBackfill || w.BackfillSlots < w.Slots-w.Slots/4
}

// Take uses up a worker slot.
func (w *Worker) Take(lane Lane) {
	w.Free--
	if lane == LaneBackfill {
		w.BackfillSlots++
	}
}

// Serves reports whether the node runs the jobs of a queue.
func (w *Worker) Serves(queue string) bool {
	return len(w.Queues) == 0 || slices.Contains(w.Queues, queue)
}

// isIdlerThan compares the shares of two nodes' worker slots that are free.
func (w *Worker) isIdlerThan(other *Worker) bool { return w.Free*other.Slots > other.Free*w.Slots }

// Partitioner shares due work among the live nodes by their free worker slots.
//
// No job is ever assigned. Each node works out the whole cluster's shares, takes
// its own and leaves the rest in line. So a new node helps at once, and a dead
// one owns only what it was running.
type Partitioner struct {
	Self  Worker
	Peers []Worker
}

// choose returns the node with the largest share of its worker slots free, or nil if none that serves the queue
// has one. Ties go to this node, so no two nodes wait for each other.
func (p *Partitioner) choose(queue string, lane Lane, needsSlot bool) (best *Worker) {
	consider := func(w *Worker) {
		if !w.Serves(queue) || needsSlot && !w.Fits(lane) {
			return
		}
		if best == nil || needsSlot && w.isIdlerThan(best) {
			best = w
		}
	}
	consider(&p.Self)
	for i := range p.Peers {
		consider(&p.Peers[i])
	}
	return best
}
