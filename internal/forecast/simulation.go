package forecast

import (
	"cmp"
	"slices"

	"taierd/internal/job"
)

// simulation deals the rest of the graph in the dealer's order, each job taking its usual time.
// Broken and held jobs that a deadline needs are simulated as if they were rerun, or released, now.
type simulation struct {
	graph     *Graph
	now       Seconds
	freeSlots int
	events    heap[event]
	waiting   []*Queue // those with jobs in line
	starts    int      // how many jobs it has started, which numbers the queues' turns
}

// event is a job's end or, if it has not started, its release into its queue. With a queue, it is the end of an override.
type event struct {
	at    Seconds
	job   *Job
	queue *Queue
}

func (e event) Before(other event) bool { return e.at < other.at }

// Before reports whether the job starts before another of its queue.
func (j *Job) Before(other *Job) bool { return j.position().Compare(other.position()) < 0 }

// position need not know of backfills that go newest first, since a graph has only their running jobs.
func (j *Job) position() job.Position {
	return job.Position{Lane: j.Lane, Priority: j.Priority, StartBy: float64(j.StartBy), Seniority: int64(j.At), ID: j.ID}
}

func (q *Queue) head() job.QueueHead {
	return job.QueueHead{First: q.line[0].position(), Running: q.running, LastServed: q.lastServed}
}

func (g *Graph) simulate() {
	s := &simulation{graph: g, now: g.Now, freeSlots: g.Slots}
	overridden := map[*Queue]bool{}
	for _, j := range g.Jobs {
		j.ready, j.start, j.end = Never, Never, Never
		j.pending = int32(len(j.Parents))
		if j.Queue.ResetAt != 0 && !overridden[j.Queue] {
			overridden[j.Queue] = true
			s.events.push(event{at: max(j.Queue.ResetAt, g.Now), queue: j.Queue})
		}
	}
	for _, j := range g.Jobs {
		if j.Status == job.Running {
			s.resume(j)
		} else if j.pending == 0 {
			s.release(j)
		}
	}
	for len(s.events) > 0 {
		s.now = s.events[0].at
		for len(s.events) > 0 && s.events[0].at <= s.now {
			s.handle(s.events.pop())
		}
		s.deal()
	}
	for _, j := range g.Jobs {
		if j.pending > 0 { // some parent never ends
			j.waitedFor = j.parentWaitedFor()
		}
	}
}

func (s *simulation) handle(e event) {
	switch {
	case e.queue != nil:
		e.queue.Limit = e.queue.ResetLimit
	case e.job.start == Never:
		s.enqueue(e.job)
	default:
		s.finish(e.job)
	}
}

// resume is for a job that is running already.
func (s *simulation) resume(j *Job) {
	j.ready = j.Since
	left, spread := j.Task.remaining(s.now - j.Since)
	s.start(j, left, spread)
	j.start = j.Since
}

// release is for a job whose parents have all ended.
func (s *simulation) release(j *Job) {
	staysBroken := j.needsPerson() && j.StartBy == Never
	if j.Unbuilt || staysBroken {
		return
	}
	waitEnd, spread := j.waitEnd(s.now)
	j.ready = max(s.now, j.At, j.Since, waitEnd)
	j.waitedFor = j.parentWaitedFor()
	if j.waitedFor != nil {
		j.variance = j.waitedFor.variance
	} else if j.ready == waitEnd {
		j.variance = float32(spread * spread)
	}
	s.events.push(event{at: j.ready, job: j})
}

func (s *simulation) enqueue(j *Job) {
	if j.takesNoTime() && j.Queue.Limit > 0 { // it needs no worker slot
		s.serve(j)
		return
	}
	if len(j.Queue.line) == 0 {
		s.waiting = append(s.waiting, j.Queue)
	}
	j.Queue.line.push(j)
}

// deal hands out the free worker slots.
func (s *simulation) deal() {
	for s.freeSlots > 0 {
		j := s.takeNext()
		switch {
		case j == nil:
			return
		case j.Task.Serial && j.Task.running > 0:
			j.Task.behind = append(j.Task.behind, j)
			s.readmit(j.Task.Team) // in case the room in its team was meant for this job
		case j.Task.Team != nil && j.Task.Team.running >= j.Task.Team.Limit:
			j.Task.Team.behind.push(j)
		default:
			s.serve(j)
		}
	}
}

// takeNext removes and returns the first job of the queue whose turn it is, or nil if no queue has room for its own.
func (s *simulation) takeNext() *Job {
	best := -1
	for i, queue := range s.waiting {
		if queue.running < queue.Limit && (best < 0 || queue.head().Compare(s.waiting[best].head()) < 0) {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	next := s.waiting[best].line.pop()
	if len(next.Queue.line) == 0 {
		s.waiting = slices.Delete(s.waiting, best, best+1)
	}
	return next
}

// serve starts a job, and notes that its queue has had its turn.
func (s *simulation) serve(j *Job) {
	s.starts++
	j.Queue.lastServed = s.starts
	usual, spread := j.duration()
	s.start(j, usual, spread)
}

func (s *simulation) start(j *Job, takes, spread Seconds) {
	j.start = s.now
	j.end = s.now + takes
	j.variance += float32(spread * spread)
	j.noteAssumptions()
	s.occupy(j, 1)
	s.events.push(event{at: j.end, job: j})
}

// noteAssumptions notes what the job's estimate rests on: a rerun, a release, or a task with no history.
func (j *Job) noteAssumptions() {
	for _, parent := range j.Parents {
		if parent.brokenRoot != nil && parent.fromRoot >= j.fromRoot {
			j.brokenRoot = parent.brokenRoot
			j.fromRoot = parent.fromRoot
		}
		j.withoutHistory = cmp.Or(j.withoutHistory, parent.withoutHistory)
		j.withoutWaits = cmp.Or(j.withoutWaits, parent.withoutWaits)
	}
	if j.brokenRoot == nil && j.needsPerson() {
		j.brokenRoot = j
	}
	if j.brokenRoot != nil {
		j.fromRoot += float32(j.end - j.ready)
	}
	if len(j.Task.Recent) == 0 && !j.takesNoTime() {
		j.withoutHistory = j.Task
	}
	if len(j.Task.RecentWaits) == 0 && j.willWait() {
		j.withoutWaits = j.Task
	}
}

// occupy counts a job as running for 1, and as no longer running for -1.
func (s *simulation) occupy(j *Job, count int) {
	s.freeSlots -= count
	j.Queue.running += count
	j.Task.running += count
	if j.Task.Team != nil {
		j.Task.Team.running += count
	}
}

// readmit puts the first job that a team's limit has held back into its queue again, if the team has room.
func (s *simulation) readmit(team *Team) {
	if team != nil && team.running < team.Limit && len(team.behind) > 0 {
		s.enqueue(team.behind.pop())
	}
}

func (s *simulation) finish(j *Job) {
	s.occupy(j, -1)
	s.readmit(j.Task.Team)
	if len(j.Task.behind) > 0 {
		s.enqueue(j.Task.behind[0])
		j.Task.behind = j.Task.behind[1:]
	}
	for _, child := range s.graph.childrenOf(j) {
		child.pending--
		if child.pending == 0 && child.Status != job.Running {
			s.release(child)
		}
	}
}
