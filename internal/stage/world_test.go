package stage

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"taierd/internal/job"
	"taierd/internal/task"
)

// world stands in for the store and the nodes. A task is named as its stage's first step and its key: a0.
type world struct {
	t *testing.T
	*Scheduler
	now    time.Time
	nodes  []Node
	tries  []*Try
	sets   map[SetID]Set
	offers []Offer // of one task each
	result *job.Result
	log    string
}

// begin drives a job from node A. With fields of "placement: cluster", its nodes share a folder.
func begin(t *testing.T, fields string, steps ...string) *world {
	w := &world{t: t, now: time.Unix(1e9, 0)}
	for _, name := range []string{"A", "B", "C"} {
		n := Node{Name: name, Site: Site(name)}
		if strings.Contains(fields, "cluster") {
			n.Site = SharedSite
		}
		w.nodes = append(w.nodes, n)
	}
	w.drive(Job{Spec: parse(t, fields, steps...), Version: 1, Attempt: 1, Node: "A"})
	return w
}

const spread = "placement: cluster"

// drive hands the job to a new Scheduler, as a retry, a rerun or a failover does.
func (w *world) drive(j Job) {
	var history []Try
	for _, t := range w.tries {
		t.Set = 0
		history = append(history, *t)
	}
	w.Scheduler = New(j, history)
	w.sets = map[SetID]Set{}
	w.offers = nil
	w.result = nil
	w.plan()
}

// rerun begins a new attempt at the job, with fresh retries.
func (w *world) rerun() {
	j := w.Job
	j.Attempt++
	j.CountedFrom = j.Attempt
	w.drive(j)
}

func (w *world) plan() {
	orders := w.Plan(w.now, w.nodes)
	w.offers = slices.DeleteFunc(w.offers, func(o Offer) bool { return slices.Contains(orders.Withdraw, o.Set) })
	for _, t := range w.tries {
		t.Void = t.Void || slices.ContainsFunc(t.Steps, func(step string) bool { return slices.Contains(orders.Discard, step) })
	}
	for _, set := range orders.Sets {
		w.sets[set.ID] = set
	}
	for _, o := range orders.Offers {
		for _, one := range o.Tasks {
			single := o
			single.Tasks = []Task{one}
			w.offers = append(w.offers, single)
		}
	}
	w.result = orders.Result
	w.log += string(orders.Log)
}

func (w *world) name(o Offer) string {
	return w.stages[w.sets[o.Set].Stage].Steps[0].Name + string(o.Tasks[0].Key)
}

func (w *world) expect(want string) {
	w.t.Helper()
	var got []string
	for _, o := range w.offers {
		got = append(got, w.name(o))
	}
	slices.Sort(got)
	if w.result != nil {
		got = append(got, strings.TrimSuffix(fmt.Sprintf("%s: %s", w.result.Outcome, w.result.Cause), ": "))
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("got %q, want %q; the log:\n%s", got, want, w.log)
	}
}

func (w *world) start(name, node string) *Try {
	w.t.Helper()
	i := slices.IndexFunc(w.offers, func(o Offer) bool { return w.name(o) == name })
	if i < 0 {
		w.t.Fatalf("%s is not on offer; the log:\n%s", name, w.log)
	}
	o := w.offers[i]
	taker := slices.IndexFunc(w.nodes, func(n Node) bool { return n.Name == node })
	t := &Try{
		ID:         TryID(len(w.tries) + 1),
		Task:       o.Tasks[0],
		Steps:      w.stages[w.sets[o.Set].Stage].Names(),
		Version:    w.Version,
		JobAttempt: w.Attempt,
		Set:        o.Set,
		Node:       node,
		Site:       w.nodes[taker].Site,
		Started:    w.now,
	}
	t.Outcome = job.OutcomeRunning
	w.tries = append(w.tries, t)
	w.offers = slices.Delete(w.offers, i, i+1)
	w.Observe(*t)
	return t
}

func (w *world) report(t *Try, report Report) {
	t.Report = report
	t.Ended = w.now
	w.Observe(*t)
	w.plan()
}

func (w *world) end(t *Try, outcome job.Outcome) {
	report := Report{Result: job.Result{Outcome: outcome, Cause: "it broke"}, Step: t.Steps[0]}
	if outcome == job.OutcomeSucceeded {
		report = Report{Result: job.Result{Outcome: outcome}, Filled: t.Steps, Shuffled: w.sets[t.Set].Shuffled}
	}
	w.report(t, report)
}

// succeed runs tasks to their end on a node, and returns the last.
func (w *world) succeed(node string, names ...string) (t *Try) {
	w.t.Helper()
	for _, name := range names {
		t = w.start(name, node)
		w.end(t, job.OutcomeSucceeded)
	}
	return t
}

func (w *world) miss(reader *Try, gone ...*Try) {
	report := Report{Result: job.Result{Outcome: job.OutcomeInputLost, Cause: "it is gone"}}
	for _, t := range gone {
		report.Gone = append(report.Gone, t.ID)
	}
	w.report(reader, report)
}

func (w *world) list(name string, keys ...task.Key) {
	t := w.start(name, "A")
	listed := map[string][]task.Key{t.Steps[0]: append([]task.Key{}, keys...)} // empty is not nil
	w.report(t, Report{Result: job.Result{Outcome: job.OutcomeSucceeded}, Keys: listed})
}

func (w *world) lose(node string) {
	w.nodes = slices.DeleteFunc(w.nodes, func(n Node) bool { return n.Name == node })
	w.plan()
}

func (w *world) logged(want string) {
	w.t.Helper()
	if !strings.Contains(w.log, want) {
		w.t.Errorf("the log lacks %q:\n%s", want, w.log)
	}
}
