package stage

import (
	"fmt"
	"slices"
	"time"

	"taierd/internal/job"
	"taierd/internal/task"
)

const (
	// maxInputLosses is how many attempts in a row at a stage may find an input gone.
	maxInputLosses = 4
	// maxFailed is how many partitions may fail for good before the job stops, since the rest would likely fail too.
	// Below that the rest go on, so that a rerun has only the failed ones left.
	maxFailed = 10
)

// Job is the attempt that a Scheduler drives.
type Job struct {
	Spec    *task.Spec
	Version int
	Attempt int
	// CountedFrom is the first attempt whose failed tries count. A lost node gives no fresh retries.
	CountedFrom int
	Node        string // the driver's
	// Earlier holds the other versions of the task that the job has finished partitions from.
	Earlier map[int]*task.Spec
}

// Scheduler drives one attempt at a staged job. It is told of every try that
// starts or ends, and answers with orders. All that it knows can be read back
// from the tries, so another node can go on where it stopped.
type Scheduler struct {
	Job
	stages  []*progress
	stageOf map[string]*progress // by step
	// outputs is Spark's output tracker: the newest success of each partition of each step.
	outputs      map[stepPartition]*Try
	gone         map[TryID]bool // the tries whose outputs were found missing or changed
	running      map[TryID]*Try
	runningTries map[stepPartition]int
	lastTry      map[stepPartition]int // its number
	retryCounts  map[stepPartition]job.RetryCounts
	home         Node // where the job's files are kept
	lastSet      SetID

	stale bool // which partitions are missing must be worked out again
	// emptied are the stages whose live sets have nothing pending any more.
	emptied []*progress
	stop    *job.Result
	orders  Orders
}

// stepPartition is one partition of one step. An edit may change a task's stages, but not these.
type stepPartition struct {
	step string
	key  task.Key
}

// progress is a stage within this attempt.
type progress struct {
	*Stage
	keys      []task.Key
	keysKnown bool
	missing   []task.Key
	complete  bool // it misses nothing, and neither does any stage above it
	children  []*progress
	live      *taskSet // nil between attempts; all earlier sets are zombies
	attempts  int
	// inputLosses counts the attempts in a row that found an input gone.
	inputLosses int
	reported    bool              // the log says that it is complete
	failed      map[task.Key]*Try // for good, with the cause put into words
	aborted     string            // why, if it is
}

// isLiveSet reports whether a set is the stage's current attempt. p may be nil, for a step that an edit removed.
func (p *progress) isLiveSet(id SetID) bool { return p != nil && p.live != nil && p.live.id == id }

// taskSet is the current attempt at a stage.
type taskSet struct {
	id      SetID
	pending map[task.Key]bool // offered or running
	toRetry []task.Key
	where   Where
	speculation
}

// New returns the Scheduler of an attempt. history is the job's tries, oldest first.
func New(j Job, history []Try) *Scheduler {
	s := &Scheduler{
		Job:          j,
		stageOf:      map[string]*progress{},
		outputs:      map[stepPartition]*Try{},
		gone:         map[TryID]bool{},
		running:      map[TryID]*Try{},
		runningTries: map[stepPartition]int{},
		lastTry:      map[stepPartition]int{},
		retryCounts:  map[stepPartition]job.RetryCounts{},
		stale:        true,
	}
	for _, stage := range Cut(j.Spec) {
		p := &progress{Stage: stage, failed: map[task.Key]*Try{}}
		s.stages = append(s.stages, p)
		for _, parent := range stage.Parents {
			above := s.stages[parent.ID]
			above.children = append(above.children, p)
		}
		for _, step := range stage.Steps {
			s.stageOf[step.Name] = p
		}
	}
	for _, t := range history {
		s.Observe(t)
	}
	s.orders.Log = nil // all of that has been logged
	if len(j.Earlier) > 0 {
		s.discardEdited()
	}
	return s
}

// Stop ends the attempt early, with this result once its tries have ended.
func (s *Scheduler) Stop(result job.Result) {
	if s.stop != nil {
		return
	}
	s.stop = &result
	for _, p := range s.stages {
		s.withdraw(p)
	}
	// Tries on other nodes outlive a driver that is only handing over.
	if result.Outcome != job.OutcomeInterrupted {
		s.orders.Kill = "its job ended: " + result.Cause
	}
}

func (s *Scheduler) isBusy(p *progress, key task.Key) bool {
	return slices.ContainsFunc(p.Steps, func(step *task.Step) bool {
		return s.runningTries[stepPartition{step: step.Name, key: key}] > 0
	})
}

// withdraw turns a stage's live set into a zombie: it starts nothing more, but what runs goes on and counts.
func (s *Scheduler) withdraw(p *progress) {
	if p.live != nil {
		s.orders.Withdraw = append(s.orders.Withdraw, p.live.id)
		p.live = nil
		s.stale = true
	}
}

// failures returns the tries that partitions were given up on, oldest first.
func (s *Scheduler) failures() (tries []*Try) {
	for _, p := range s.stages {
		for _, t := range p.failed {
			tries = append(tries, t)
		}
	}
	slices.SortFunc(tries, func(a, b *Try) int { return int(a.ID - b.ID) })
	return tries
}

// failedResult makes the job's result of its failed partitions, and ends its log with the one that it names.
func (s *Scheduler) failedResult(failures []*Try) job.Result {
	// One that forbids a retry of the job decides, or else the oldest.
	forbidding := slices.IndexFunc(failures, func(t *Try) bool { return t.Outcome != job.OutcomeFailed })
	t := failures[max(forbidding, 0)]
	result := t.Result
	if len(failures) > 1 {
		result.Cause = fmt.Sprintf("%d partitions failed; %s", len(failures), t.Cause)
	}
	s.note("%s", result.Cause)
	s.logOutput(t)
	return result
}

// Plan returns the orders that follow from all that was observed. nodes are those
// that may take the job's tasks, the driver's among them.
func (s *Scheduler) Plan(now time.Time, nodes []Node) Orders {
	if s.stop == nil {
		s.findHome(nodes)
		if s.stale || !s.moveOn() {
			s.resubmit()
		}
		for _, p := range s.stages {
			if p.live != nil {
				s.offer(p, p.live.toRetry, RankRetry)
				p.live.toRetry = nil
				s.speculate(p, now)
			}
		}
	}
	s.conclude()
	orders := s.orders
	s.orders = Orders{}
	s.stale = false
	s.emptied = nil
	return orders
}

// conclude orders the attempt's result, once nothing is left to wait for.
func (s *Scheduler) conclude() {
	handingOver := s.stop != nil && s.stop.Outcome == job.OutcomeInterrupted
	for _, t := range s.running {
		if !handingOver || t.Node == s.Node {
			return
		}
	}
	if slices.ContainsFunc(s.stages, func(p *progress) bool { return p.live != nil }) {
		return
	}
	failures := s.failures()
	aborted := slices.IndexFunc(s.stages, func(p *progress) bool { return p.aborted != "" })
	switch {
	case s.stop != nil:
		s.orders.Result = s.stop
	case failures != nil:
		s.orders.Result = new(s.failedResult(failures))
	case aborted >= 0:
		cause := s.stages[aborted].aborted
		s.note("%s", cause)
		s.orders.Result = &job.Result{Outcome: job.OutcomeFailed, Cause: cause}
	default:
		s.orders.Result = &job.Result{Outcome: job.OutcomeSucceeded}
	}
}
