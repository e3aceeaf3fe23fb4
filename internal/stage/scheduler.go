package stage

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

const (
	// maxStrikes is how many attempts in a row at a stage may find an input gone.
	maxStrikes = 4
	// maxFailed partitions that fail for good show a fault that the rest would have too.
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
	of      map[string]*progress // by step
	outputs map[piece]*Try       // the tracker: each piece's newest success
	gone    map[TryID]bool
	running map[TryID]*Try
	busy    map[piece]int
	numbers map[piece]int
	tallies map[piece]job.RetryCounts
	home    Node
	lastSet SetID

	stale  bool // which partitions are missing must be worked out again
	stop   *job.Result
	orders Orders
}

// piece is one partition of one step. Stages may change with an edit; these do not.
type piece struct {
	step string
	key  task.Key
}

// progress is a stage within this attempt.
type progress struct {
	*Stage
	keys     []task.Key
	known    bool // the keys are
	missing  []task.Key
	live     *taskSet // nil between attempts; all earlier sets are zombies
	attempts int
	strikes  int
	reported bool
	failed   map[task.Key]*Try // for good, with the cause put into words
	aborted  string
}

type taskSet struct {
	id    SetID
	owed  map[task.Key]bool // offered or running
	again []task.Key
	where Where
	speculation
}

// New returns the Scheduler of an attempt. history is the job's tries, oldest first.
func New(j Job, history []Try) *Scheduler {
	s := &Scheduler{
		Job: j, of: map[string]*progress{}, outputs: map[piece]*Try{}, gone: map[TryID]bool{},
		running: map[TryID]*Try{}, busy: map[piece]int{}, numbers: map[piece]int{}, tallies: map[piece]job.RetryCounts{},
		stale: true,
	}
	for _, stage := range Cut(j.Spec) {
		p := &progress{Stage: stage, failed: map[task.Key]*Try{}}
		s.stages = append(s.stages, p)
		for _, step := range stage.Steps {
			s.of[step.Name] = p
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

// Observe takes in a try's start or end.
func (s *Scheduler) Observe(t Try) {
	was, is := s.running[t.ID] != nil, t.Outcome == job.OutcomeRunning
	for _, step := range t.Steps {
		at := piece{step, t.Key}
		if s.numbers[at] = max(s.numbers[at], t.Number); is && !was {
			s.busy[at]++
		} else if was && !is {
			s.busy[at]--
		}
	}
	if is {
		s.running[t.ID] = &t
		return
	}
	delete(s.running, t.ID)
	s.echo(&t)
	for _, id := range t.Gone {
		s.gone[id] = true
	}
	if t.Outcome == job.OutcomeFailed && t.Gone != nil {
		defer s.remakeInputs(&t) // once its failure is counted
	}
	p := s.of[t.Steps[0]]
	current := p != nil && p.live != nil && p.live.id == t.Set
	switch {
	case t.Void:
	case t.Outcome == job.OutcomeSucceeded:
		s.register(&t)
	case p == nil:
	case t.Outcome == job.OutcomeInputLost:
		if current {
			s.strike(p, &t)
		}
	// Unlike in Spark, a zombie's failure counts too, or a step with no retries could run twice.
	case t.Set != 0 || t.JobAttempt >= s.CountedFrom:
		s.count(p, &t)
	}
	if current && p.live != nil {
		s.settle(p, &t)
	} else {
		s.stale = true
	}
}

func (s *Scheduler) register(t *Try) {
	t.Tail = nil
	for _, step := range t.Steps {
		s.outputs[piece{step, t.Key}] = t
		delete(s.tallies, piece{step, t.Key})
		if p := s.of[step]; p != nil {
			delete(p.failed, t.Key)
		}
	}
}

// settle updates a live set after one of its tries, without a look at the others.
func (s *Scheduler) settle(p *progress, t *Try) {
	switch set := p.live; {
	case t.Outcome == job.OutcomeSucceeded && !t.Void:
		delete(set.owed, t.Key)
		set.took = append(set.took, t.Ended.Sub(t.Started))
	case !set.owed[t.Key] || s.isBusy(p, t.Key): // its twin has won, or still may
	case p.failed[t.Key] != nil:
		delete(set.owed, t.Key)
	default:
		set.again = append(set.again, t.Key)
	}
	s.stale = s.stale || len(p.live.owed) == 0
}

func (s *Scheduler) isBusy(p *progress, key task.Key) bool {
	return slices.ContainsFunc(p.Steps, func(step *task.Step) bool { return s.busy[piece{step.Name, key}] > 0 })
}

// count gives a partition up when its failures or losses are too many.
func (s *Scheduler) count(p *progress, t *Try) {
	step := p.Steps[max(slices.Index(p.Names(), t.Step), 0)]
	if t.Outcome == job.OutcomeKilled {
		return
	}
	at := piece{step.Name, t.Key}
	sequel := job.Retry{Retries: int(*step.Retries), OnLost: s.Spec.OnLost}.After(t.Result, s.tallies[at])
	if s.tallies[at] = sequel.Counts; sequel.Status != job.Failed {
		return
	}
	tries := ""
	if n := sequel.Counts.Failures + sequel.Counts.Losses; n > 1 {
		tries = fmt.Sprintf(", %d times", n)
	}
	t.Cause = fmt.Sprintf("step %s failed on partition %s%s: %s", step.Name, words.Line(string(t.Key)), tries, t.Cause)
	// Only outcomes that forbid a retry of the job are passed on as they are.
	if t.Outcome != job.OutcomeUnknown && (s.Spec.OnLost != job.OnLostFail || !t.Outcome.Loss()) {
		t.Outcome = job.OutcomeFailed
	}
	p.failed[t.Key] = t
	s.note("%s is given up, so the job will fail", label(t))
	if failures := s.failures(); len(failures) >= maxFailed {
		s.Stop(s.verdict(failures))
	}
}

// strike answers a try that found inputs gone. Its set turns zombie, so an attempt gets one strike at most.
func (s *Scheduler) strike(p *progress, t *Try) {
	s.withdraw(p)
	if p.strikes++; p.strikes >= maxStrikes {
		p.aborted = fmt.Sprintf("%s found inputs gone in %d attempts in a row: %s", p, maxStrikes, t.Cause)
	}
}

// remakeInputs answers a try that changed its inputs and failed. A retry then needs a new set, with new inputs.
func (s *Scheduler) remakeInputs(t *Try) {
	if p := s.of[t.Steps[0]]; p != nil && p.live != nil && p.live.id == t.Set {
		s.note("%s changed its input, which is made again if it is needed", label(t))
		s.withdraw(p)
	}
}

// withdraw turns a stage's live set into a zombie: it starts nothing more, but what runs goes on and counts.
func (s *Scheduler) withdraw(p *progress) {
	if p.live != nil {
		s.orders.Withdraw, p.live, s.stale = append(s.orders.Withdraw, p.live.id), nil, true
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

// verdict makes the job's result of its failed partitions, and ends its log with the one that it names.
func (s *Scheduler) verdict(failures []*Try) job.Result {
	t := failures[max(slices.IndexFunc(failures, func(t *Try) bool { return t.Outcome != job.OutcomeFailed }), 0)]
	result := t.Result
	if len(failures) > 1 {
		result.Cause = fmt.Sprintf("%d partitions failed; %s", len(failures), t.Cause)
	}
	s.note("%s", result.Cause)
	s.quote(t)
	return result
}

func (s *Scheduler) note(format string, args ...any) {
	s.orders.Log = fmt.Appendf(s.orders.Log, "[taierd: "+format+"]\n", args...)
}

// echo copies the end of a try's output into the job's log.
func (s *Scheduler) echo(t *Try) {
	s.quote(t)
	if t.Outcome != job.OutcomeSucceeded {
		s.note("%s, try %d on %s: %s: %s", label(t), t.Number, t.Node, t.Outcome, t.Cause)
	}
}

func (s *Scheduler) quote(t *Try) {
	for line := range bytes.Lines(t.Tail) {
		s.orders.Log = fmt.Appendf(s.orders.Log, "%s | %s\n", label(t), bytes.TrimSuffix(line, []byte("\n")))
	}
}

func label(t *Try) string { return strings.Join(t.Steps, ",") + "/" + words.Line(string(t.Key)) }

// Plan returns the orders that follow from all that was observed. nodes are those
// that may take the job's tasks, the driver's among them.
func (s *Scheduler) Plan(now time.Time, nodes []Node) Orders {
	if s.stop == nil {
		if s.findHome(nodes); s.stale {
			s.resubmit()
		}
		for _, p := range s.stages {
			if p.live != nil {
				s.offer(p, p.live.again, RankRetry)
				p.live.again = nil
				s.speculate(p, now)
			}
		}
	}
	s.conclude()
	orders := s.orders
	s.orders, s.stale = Orders{}, false
	return orders
}

func (s *Scheduler) conclude() {
	for _, t := range s.running {
		if s.stop == nil || s.stop.Outcome != job.OutcomeInterrupted || t.Node == s.Node {
			return
		}
	}
	if slices.ContainsFunc(s.stages, func(p *progress) bool { return p.live != nil }) {
		return
	}
	aborted := slices.IndexFunc(s.stages, func(p *progress) bool { return p.aborted != "" })
	switch failures := s.failures(); {
	case s.stop != nil:
		s.orders.Result = s.stop
	case failures != nil:
		s.orders.Result = new(s.verdict(failures))
	case aborted >= 0:
		s.note("%s", s.stages[aborted].aborted)
		s.orders.Result = &job.Result{Outcome: job.OutcomeFailed, Cause: s.stages[aborted].aborted}
	default:
		s.orders.Result = &job.Result{Outcome: job.OutcomeSucceeded}
	}
}
