package stage

import (
	"slices"

	"taierd/internal/job"
)

// Shares divides one node's worker slots among jobs. Each free one goes to the job with
// the fewest tasks running here, and among equals to the one served longest ago.
// The jobs that are in line to start count together as one job with none running. Backfills come last.
type Shares struct {
	running map[job.ID]int
	served  map[job.ID]int // the turn on which each job last started a task
	turn    int
}

// line stands for the jobs that are in line.
const line job.ID = 0

// Serve records that a job has started a task here.
func (s *Shares) Serve(id job.ID) {
	if s.running == nil {
		s.running = map[job.ID]int{}
		s.served = map[job.ID]int{}
	}
	s.turn++
	s.served[id] = s.turn
	if id != line {
		s.running[id]++
	}
}

// ServeLine records that a job from the line has started here.
func (s *Shares) ServeLine() { s.Serve(line) }

// Release records that one of its tasks has ended.
func (s *Shares) Release(id job.ID) {
	s.running[id]--
	if s.running[id] == 0 {
		delete(s.running, id)
	}
}

// Pick sets how many tasks nodes[0] takes of each offer, and reports whether it
// left any for another node. Offers of one job are in the order of their ranks.
// waiting is the first lane that has a job in line for a worker slot here, if any has.
func (s *Shares) Pick(offers []*Open, nodes []*Node, waiting *job.Lane) (left bool) {
	s.forget(offers)
	taken := map[job.ID]int{}
	// The lowest rank, compared from left to right, is served first.
	rank := func(id job.ID, lane job.Lane) []int {
		return []int{int(max(lane, job.LaneUsual)), s.running[id] + taken[id], s.served[id]}
	}
	byRank := func(a, b *Open) int { return slices.Compare(rank(a.Job, a.Lane), rank(b.Job, b.Lane)) }
	open := slices.Clone(offers)
	for len(open) > 0 && nodes[0].Free > 0 {
		o := slices.MinFunc(open, byRank)
		if waiting != nil && slices.Compare(rank(line, *waiting), rank(o.Job, o.Lane)) < 0 {
			break
		}
		takers := o.takers(nodes)
		if len(takers) == 0 || o.Left == 0 || o.TeamRoom != nil && *o.TeamRoom <= 0 {
			open = slices.DeleteFunc(open, func(other *Open) bool { return other == o })
			continue
		}
		// The emptiest node takes it. Ties go to this one, so that no two wait for each other.
		n := slices.MaxFunc(takers, func(a, b *Node) int { return a.Free*b.Slots - b.Free*a.Slots })
		n.Take(o.Lane)
		o.Left--
		if o.TeamRoom != nil {
			*o.TeamRoom--
		}
		if n == nodes[0] {
			o.Taken++
			taken[o.Job]++
		} else {
			left = true
		}
	}
	return left
}

// forget drops the turns of the jobs that have nothing here or on offer.
func (s *Shares) forget(offers []*Open) {
	for id := range s.served {
		if id != line && s.running[id] == 0 && !slices.ContainsFunc(offers, func(o *Open) bool { return o.Job == id }) {
			delete(s.served, id)
		}
	}
}
