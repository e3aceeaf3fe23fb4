// Package forecast estimates when unfinished jobs will end. It does no I/O and never reads the clock.
package forecast

import (
	"cmp"
	"math"
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Seconds is a length of time or, counted from 1970, an instant. It is a third the size of a time.Time.
type Seconds float64

// Never is later than any instant.
var Never = Seconds(math.Inf(1))

// Time returns the instant, to the second.
func (s Seconds) Time() time.Time { return time.Unix(int64(math.Round(float64(s))), 0).UTC() }

// optional returns nil for Never.
func (s Seconds) optional() *time.Time {
	if s == Never {
		return nil
	}
	return new(s.Time())
}

// Graph is the jobs that have not succeeded, and what they run on.
type Graph struct {
	Now   Seconds
	Slots int // the worker slots of all nodes
	Jobs  []*Job

	children []*Job // of all jobs, one job's after the other's
}

// findChildren turns the jobs' parents round.
func (g *Graph) findChildren() {
	for _, j := range g.Jobs {
		for _, parent := range j.Parents {
			parent.childCount++
		}
	}
	var edges int32
	for _, j := range g.Jobs {
		j.firstChild = edges
		edges += j.childCount
		j.childCount = 0
	}
	g.children = make([]*Job, edges)
	for _, j := range g.Jobs {
		for _, parent := range j.Parents {
			g.children[parent.firstChild+parent.childCount] = j
			parent.childCount++
		}
	}
}

func (g *Graph) childrenOf(j *Job) []*Job { return g.children[j.firstChild:][:j.childCount] }

// Queue is a queue, for one forecast.
type Queue struct {
	Name  string
	Limit int // its own or an operator's, or that of the nodes that serve it
	// When an override ends, at ResetAt, ResetLimit takes its place. ResetAt is 0 if none does.
	ResetAt    Seconds
	ResetLimit int

	running    int
	lastServed int
	line       heap[*Job]
}

// Node is what one node offers.
type Node struct {
	Slots  int
	Queues []string // none for all
}

// Nodes are those that a forecast counts on.
type Nodes []Node

// Slots counts their worker slots.
func (nodes Nodes) Slots() (slots int) {
	for _, node := range nodes {
		slots += node.Slots
	}
	return slots
}

// Override is an operator's limit on a queue.
type Override struct {
	Limit int32
	Until Seconds // Never if it lasts until it is reset
}

// NewQueue returns a queue that they serve. Its limit and its override may be nil.
func (nodes Nodes) NewQueue(name string, limit *int32, override *Override) *Queue {
	served := 0
	for _, node := range nodes {
		if len(node.Queues) == 0 || slices.Contains(node.Queues, name) {
			served += node.Slots
		}
	}
	queue := &Queue{Name: name, Limit: served}
	if limit != nil {
		queue.Limit = min(int(*limit), served)
	}
	if override == nil {
		return queue
	}
	if override.Until != Never {
		queue.ResetAt = override.Until
		queue.ResetLimit = queue.Limit
	}
	queue.Limit = min(int(override.Limit), served)
	return queue
}

// Team is a team that has a max_running, for one forecast.
type Team struct {
	Name  string
	Limit int

	running int
	behind  heap[*Job] // the jobs that its limit holds back
}

// Task is a task, for one forecast.
type Task struct {
	Name, Owner string
	Zone        cycle.Zone
	Team        *Team // nil unless its jobs count for a max_running
	Virtual     bool
	Serial      bool      // its jobs wait for each other
	Recent      []Seconds // how long its last successful attempts took
	OnFailure   bool      // its jobs run only after a parent's failure
	Waits       bool      // it has a sensor
	RecentWaits []Seconds // how long after their scheduled times its last jobs' waits ended
	// Edited and New say what an apply does to it, for a comparison of two forecasts.
	Edited, New bool

	usual, spread Seconds
	running       int
	behind        []*Job // those that wait for its running job
}

// Job is a job, for one forecast.
type Job struct {
	job.Key
	Task     *Task
	Queue    *Queue
	At       Seconds
	Status   job.Status // it is already frozen here if its task's freeze will make it so
	Since    Seconds    // when its attempt began if it is running, and when it is due if it is retrying
	Deadline Seconds    // Never if it has none to meet
	Parents  []*Job     // those that it waits for, or is blocked by
	Sensing  *Sensing   // nil unless it waits for a condition now
	// StoredStartBy is the StartBy that the dealer knows.
	StoredStartBy Seconds
	// StartBy is the latest start at which it makes no deadline late, or Never. Make sets it.
	StartBy Seconds

	// The small fields stand together, since a graph may have a million jobs.
	Priority        int32
	Lane            job.Lane
	Held            bool // a person keeps it from starting
	LacksParent     bool // a parent that has no job will block it
	Unbuilt         bool // it waits for a parent that has no job yet
	WaitIsOver      bool
	hasFailedParent bool  // under the rule failed
	pending         int32 // the parents or children that a walk has yet to finish
	pathLength      int32 // of its critical path, with itself
	firstChild      int32 // its children's place in those of the graph
	childCount      int32
	variance        float32 // of end, in seconds squared
	fromRoot        float32 // the seconds from the restart of brokenRoot to this one's end

	tightest          *Job // the one whose deadline sets StartBy
	ready, start, end Seconds
	waitedFor         *Job  // the job before it on its critical path
	shortcut          *Job  // one further up that path
	root              *Job  // the job that blocks it, or else the top of that path
	brokenRoot        *Job  // the job furthest above it that needs a person, or itself
	withoutHistory    *Task // one at or above it whose time is not known
	withoutWaits      *Task // one at or above it whose wait has no history
}

// ExpectFreeze is for a job whose task is frozen. It will be frozen too, unless it has started or ended.
func (j *Job) ExpectFreeze() {
	if job.Freeze.Allows(j.Status) {
		j.Status = job.Frozen
	}
}

// needsPerson reports whether the job must be rerun, released, or given a parent.
func (j *Job) needsPerson() bool { return j.Status.Broken() || j.Held || j.LacksParent }

// SetDeadline does nothing for a frozen job, which is excused.
func (j *Job) SetDeadline(at Seconds) {
	if j.Status != job.Frozen {
		j.Deadline = at
	}
}

// DependsOnParents is false for a job whose parents have let it pass already.
func (j *Job) DependsOnParents() bool {
	return j.Status == job.Waiting || j.Status == job.UpstreamFailed
}

// AddParent adds an edge, unless it holds nobody back.
func (j *Job) AddParent(parent *Job, rule job.Rule) {
	lookedPast := parent.Task == j.Task && parent.Status.LookedPast()
	effect := rule.Effect(parent.Status)
	if !lookedPast && (effect == job.Holds || effect == job.Blocks) {
		j.Parents = append(j.Parents, parent)
	}
	j.hasFailedParent = j.hasFailedParent || rule == job.RuleFailed && effect == job.Passes
}

// takesNoTime holds for a virtual job, and for a clean-up that no failure has called for yet.
func (j *Job) takesNoTime() bool {
	return j.Task.Virtual || j.Task.OnFailure && j.Status == job.Waiting && !j.hasFailedParent
}

// duration returns how long the job should run, and how far that may be off.
func (j *Job) duration() (usual, spread Seconds) {
	if j.takesNoTime() {
		return 0, 0
	}
	return j.Task.usual, j.Task.spread
}

// setLatestStarts gives each job its StartBy, from the deadlines up.
func (g *Graph) setLatestStarts() {
	var next []*Job // those whose children are all done
	for _, j := range g.Jobs {
		j.StartBy = Never
		j.pending = j.childCount
		if j.pending == 0 {
			next = append(next, j)
		}
	}
	for len(next) > 0 {
		j := next[len(next)-1]
		next = next[:len(next)-1]
		j.setLatestStart(g.childrenOf(j))
		for _, parent := range j.Parents {
			parent.pending--
			if parent.pending == 0 {
				next = append(next, parent)
			}
		}
	}
}

func (j *Job) setLatestStart(children []*Job) {
	endBy := j.Deadline
	if endBy != Never {
		j.tightest = j
	}
	for _, child := range children {
		if child.StartBy < endBy {
			endBy = child.StartBy
			j.tightest = child.tightest
		}
	}
	usual, _ := j.duration()
	j.StartBy = endBy - usual
}

// LatestStart is a job's StartBy. It is apart from the job, so that the forecast can be freed while it is being saved.
type LatestStart struct {
	job.Key
	StartBy Seconds
}

// MovedStarts returns the latest starts that the dealer should be told, the earliest scheduled first. To spare
// writes, those are only the ones that have moved by a twentieth of the time that is left.
func (g *Graph) MovedStarts() []LatestStart {
	var moved []*Job
	for _, j := range g.Jobs {
		if !job.Start.Allows(j.Status) || j.StartBy == j.StoredStartBy {
			continue
		}
		earlier, later := min(j.StartBy, j.StoredStartBy), max(j.StartBy, j.StoredStartBy)
		if later-earlier > max(1, (earlier-g.Now)/20) {
			moved = append(moved, j)
		}
	}
	slices.SortStableFunc(moved, func(a, b *Job) int { return cmp.Compare(a.At, b.At) })
	starts := make([]LatestStart, len(moved))
	for i, j := range moved {
		starts[i] = LatestStart{Key: j.Key, StartBy: j.StartBy}
	}
	return starts
}
