// Package workflow holds what the importers of Airflow and of DolphinScheduler share. Both schedulers group their tasks
// into workflows, and fill values into their text. An importer drafts each task, and Finish makes a valid one of it.
package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer"
	"taierd/internal/job"
	"taierd/internal/task"
)

// Import is all that one import gives. Its Tasks are set by Finish.
type Import struct {
	importer.Import
	// Scheduler and Noun are for messages, as in Airflow and DAG.
	Scheduler, Noun string
	Workflows       []*Workflow
	Matcher         *Matcher
	// Connections says what each must lead to, by its name.
	Connections map[string]string

	workflowNames, taskNames importer.Names
	secrets                  secrets
}

// New begins an import. Schedules are judged by their times in the year from now.
func New(scheduler, noun string, now time.Time) *Import {
	return &Import{
		Scheduler: scheduler, Noun: noun, Matcher: newMatcher(now), Connections: map[string]string{},
		workflowNames: importer.Names{}, taskNames: importer.Names{}, secrets: newSecrets(),
	}
}

// Workflow is a DAG, or one of DolphinScheduler's workflows.
type Workflow struct {
	Name, Description string
	Timing            cycle.Timing
	// Follows is the task of another workflow from which it has its Timing, if any.
	Follows string
	// IsPaused says that the other scheduler does not start it at its times. Its tasks are frozen.
	IsPaused bool
	Tasks    []*Task

	hasGate  bool
	findings []finding // those of all of its tasks
	in       *Import
}

// AddWorkflow adds one, under a name that no other has.
func (im *Import) AddWorkflow(name string) *Workflow {
	w := &Workflow{Name: im.workflowNames.Take(importer.Name(name)), in: im}
	if w.Name != name {
		im.Note(headingRenamed, "the %s %q is %s", im.Noun, name, w.Name)
	}
	im.Workflows = append(im.Workflows, w)
	return w
}

// IsScheduled reports whether it has times.
func (w *Workflow) IsScheduled() bool { return len(w.Timing.Schedule) > 0 }

// Key names a task of the other scheduler, as its runs do.
type Key struct{ Workflow, Task string }

// Task is the draft of a task. Until Finish, its texts hold marks in place of the values that are filled in.
type Task struct {
	task.Spec
	Workflow *Workflow
	// Key is zero for a task that the import has added.
	Key Key
	// Waits says that a run of it starts before its parents have ended, as a sensor's does.
	Waits bool
	// Original is what the other scheduler holds, for a person who must write the task anew.
	Original string
	// Awaits holds the conditions that it keeps when it is frozen.
	Awaits []task.Condition

	values   []value
	findings []finding
	obstacle *Obstacle
}

// AddTask adds one with the workflow's schedule and tag, under a name that no other has.
func (w *Workflow) AddTask(name string) *Task {
	wanted := w.Name + "." + name
	t := &Task{Workflow: w}
	t.Name = w.in.taskNames.Take(importer.Name(wanted))
	t.Timing = w.Timing
	t.Tags = []string{w.Name}
	if t.Name != wanted {
		w.in.Note(headingRenamed, "%q is %s", wanted, t.Name)
	}
	w.Tasks = append(w.Tasks, t)
	return t
}

// AddTag adds one, unless the task has it.
func (t *Task) AddTag(theirs string) {
	if tag := importer.Name(theirs); !slices.Contains(t.Tags, tag) {
		t.Tags = append(t.Tags, tag)
	}
}

// DependOn adds a dependency, in place of one that the task has on the same times of that parent.
func (t *Task) DependOn(d task.Dependency) {
	if d.Rule == job.RuleSuccess {
		d.Rule = ""
	}
	if d.Match == cycle.Latest {
		d.Match = ""
	}
	same := slices.IndexFunc(t.Depends, func(other task.Dependency) bool {
		return other.Task == d.Task && other.Match == d.Match && other.Offset == d.Offset
	})
	if same >= 0 {
		t.Depends[same] = d
	} else {
		t.Depends = append(t.Depends, d)
	}
}

// Queue defines one, and returns its name. A nil limit is not known.
func (im *Import) Queue(theirs string, limit *int32) string {
	name := importer.Name(theirs)
	if !slices.ContainsFunc(im.Queues, func(q task.Queue) bool { return q.Name == name }) {
		im.Queues = append(im.Queues, task.Queue{Name: name, Limit: limit})
		if limit == nil {
			im.Note(headingNoLimit, "%s", name)
		}
	}
	return name
}

// Connection notes what one must lead to, and returns its name.
func (im *Import) Connection(theirs, leadsTo string) string {
	name := importer.Name(theirs)
	im.Connections[name] = leadsTo
	return name
}

// Difference says how a task will behave otherwise than it did. The summary counts tasks by it.
type Difference string

type finding struct {
	cause  string
	detail string
}

// Differs notes a difference. Its details are such as the value that is left out.
func (t *Task) Differs(d Difference, details ...string) {
	found := finding{cause: string(d), detail: strings.Join(details, ", ")}
	if !slices.Contains(t.findings, found) {
		t.findings = append(t.findings, found)
	}
}

// Differs notes a difference of all of its tasks.
func (w *Workflow) Differs(d Difference, details ...string) {
	w.findings = append(w.findings, finding{cause: string(d), detail: strings.Join(details, ", ")})
}

// Obstacle is why a task needs a person. The input is not at fault.
type Obstacle struct {
	Cause  string // by which the summary counts tasks
	Advice string // what to write
	Detail string
	// BodyFails says that the task's own body fails until a person has completed it, so it needs no other.
	BodyFails bool
}

func (o Obstacle) Error() string {
	if o.Detail == "" {
		return o.Cause
	}
	return fmt.Sprintf("%s (%s)", o.Cause, o.Detail)
}

// With returns the obstacle with a detail, such as the expression that cannot be translated.
func (o Obstacle) With(detail string) Obstacle {
	o.Detail = detail
	return o
}

var errUnreadable = Obstacle{Cause: "it could not be read", Advice: "write it from its source"}

// Stop leaves a task to a person, unless err is nil. An error that is no Obstacle is also a problem of the input.
func (t *Task) Stop(err error) {
	if err == nil {
		return
	}
	obstacle, isExpected := errors.AsType[Obstacle](err)
	if !isExpected {
		im := t.Workflow.in
		im.Refuse(fmt.Sprintf("%s %s, task %s", im.Noun, t.Workflow.Name, t.ShortName()), err)
		obstacle = errUnreadable.With(err.Error())
	}
	if t.obstacle != nil && !t.obstacle.BodyFails {
		t.Differs(Difference("once it is written, "+obstacle.Cause), obstacle.Detail)
		return
	}
	t.obstacle = &obstacle
}

// StopLike leaves a task to a person if another is, for the same cause.
func (t *Task) StopLike(other *Task) {
	if other.obstacle != nil {
		t.Stop(*other.obstacle)
	}
}

// ShortName is the task's name without its workflow's.
func (t *Task) ShortName() string { return strings.TrimPrefix(t.Name, t.Workflow.Name+".") }

// Finish makes valid tasks of the drafts.
func (im *Import) Finish() error {
	slices.SortStableFunc(im.Workflows, func(a, b *Workflow) int { return cmp.Compare(a.Name, b.Name) })
	var all []*Task
	for _, w := range im.Workflows {
		w.sortParentsFirst()
		w.fillInValues()
		all = append(all, w.Tasks...)
	}
	settleUnscheduled(all)
	for _, t := range all {
		t.Frozen = t.Workflow.IsPaused
		if t.obstacle != nil {
			t.freeze()
		}
		if t.Virtual && t.Wait == nil { // it cannot fail
			t.Retries = 0
			t.RetryDelay = nil
		}
	}
	if err := im.freezeInvalid(all); err != nil {
		return err
	}
	for _, w := range im.Workflows {
		w.followParents()
	}
	im.Tasks = specsOf(all)
	im.noteSettings()
	return nil
}

func specsOf(tasks []*Task) []task.Task {
	specs := make([]task.Task, len(tasks))
	for i, t := range tasks {
		specs[i].Spec = t.Spec
	}
	return specs
}
