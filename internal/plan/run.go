package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/task"
	"taierd/internal/words"
)

// RunTask is a task as a run takes it.
type RunTask struct {
	ID   job.TaskID
	Spec *task.Spec
}

// RunEdge joins two jobs of a run, by their places in its tasks.
type RunEdge struct {
	Child, Parent int
	Rule          job.Rule
}

// Run is the manual jobs that one request makes.
type Run struct {
	Request apitypes.RunRequest
	At      time.Time
	Tasks   []RunTask // the one that was named comes first
	Edges   []RunEdge
}

// CheckRun refuses a request that is wrong whatever tasks there are.
func CheckRun(request apitypes.RunRequest) error {
	if err := task.CheckGiven(request.Vars); err != nil {
		return refusal.Invalid(err.Error())
	}
	if request.Key == "" {
		return nil
	}
	if err := task.CheckKey(task.Name(request.Key)); err != nil {
		return refusal.Invalid(err.Error())
	}
	return nil
}

// KeepOwn splits the tasks at and below a named one. A run takes those that the caller owns, as far as it reaches them
// through such tasks: the run changes no input of one that lies only below another team's.
func KeepOwn(named job.TaskID, tasks []RunTask, owned access.Owned) (taken []RunTask, leftOut []string) {
	if owned == nil {
		return tasks, nil
	}
	children := map[string][]RunTask{}
	var pending []RunTask
	for _, t := range tasks {
		if t.ID == named {
			pending = append(pending, t)
		}
		for _, d := range t.Spec.Depends {
			children[d.Task] = append(children[d.Task], t)
		}
	}
	reached := map[job.TaskID]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		if t := pending[0]; !reached[t.ID] && owned(t.Spec.Name) {
			reached[t.ID] = true
			pending = append(pending, children[t.Spec.Name]...)
		}
	}
	for _, t := range tasks {
		if reached[t.ID] {
			taken = append(taken, t)
		} else {
			leftOut = append(leftOut, t.Spec.Name)
		}
	}
	return taken, leftOut
}

// RunTime returns the scheduled time of a job that a person starts now. at is in the task's zone, and nil for now.
func RunTime(at *cycle.TimeRef, zone cycle.Zone, now time.Time) time.Time {
	if at == nil {
		return now.Truncate(time.Second)
	}
	return cycle.Range{From: *at, To: *at, Today: zone.Day(now)}.In(zone).From
}

// NewRun takes the task that is named and, for a request with Downstream, those below it.
// It refuses a run in which a job would fail for the sake of a variable.
func NewRun(request apitypes.RunRequest, named job.TaskID, tasks []RunTask, now time.Time) (*Run, error) {
	first := slices.IndexFunc(tasks, func(t RunTask) bool { return t.ID == named })
	if first < 0 {
		return nil, refusal.Conflict(fmt.Sprintf("task %q has just been removed", request.Task))
	}
	r := &Run{Request: request, Tasks: slices.Concat(tasks[first:first+1], tasks[:first], tasks[first+1:])}
	r.At = RunTime(request.At, r.Tasks[0].Spec.Timezone, now)
	joined := r.join()
	if err := r.checkDeclared(); err != nil {
		return nil, err
	}
	for i, t := range r.Tasks {
		if err := r.checkValues(t.Spec, joined[i]); err != nil {
			return nil, refusal.Invalid(fmt.Sprintf("task %q: %v", t.Spec.Name, err))
		}
	}
	return r, nil
}

// join makes the edges, and returns the names of each job's parents. The first job has none, and an edge that leads
// back in time or out of the run holds nobody back. No loop is left, since each has an edge that leads back.
func (r *Run) join() (parents [][]string) {
	places := make(map[string]int, len(r.Tasks))
	for i, t := range r.Tasks {
		places[t.Spec.Name] = i
	}
	parents = make([][]string, len(r.Tasks))
	for child := 1; child < len(r.Tasks); child++ {
		made := map[RunEdge]bool{}
		for _, d := range r.Tasks[child].Spec.Depends {
			parent, isInRun := places[d.Task]
			edge := RunEdge{Child: child, Parent: parent, Rule: d.Rule}
			if isInRun && !d.LeadsBack() && !made[edge] {
				made[edge] = true
				r.Edges = append(r.Edges, edge)
				parents[child] = append(parents[child], d.Task)
			}
		}
	}
	return parents
}

func (r *Run) checkDeclared() error {
	declared := map[string]task.Var{}
	for _, t := range r.Tasks {
		maps.Copy(declared, t.Spec.Vars)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Request.Vars)) {
		if _, isDeclared := declared[name]; isDeclared {
			continue
		}
		who := fmt.Sprintf("task %q does not declare it", r.Tasks[0].Spec.Name)
		if len(r.Tasks) > 1 {
			who = "no task of the run declares it"
		}
		hint := words.Suggest(name, slices.Values(slices.Sorted(maps.Keys(declared))))
		return refusal.Invalid(fmt.Sprintf("unknown variable %s: %s in vars%s", name, who, hint))
	}
	return nil
}

func (r *Run) checkValues(spec *task.Spec, parents []string) error {
	if spec.Vars == nil {
		return nil
	}
	mayGetEvent := spec.WaitsFor(task.OnEvent)
	for _, name := range slices.Sorted(maps.Keys(spec.Vars)) {
		v := spec.Vars[name]
		_, isGiven := r.Request.Vars[name]
		switch {
		case isGiven || v.Default != nil || mayGetEvent || slices.Contains(parents, v.From):
		case v.From != "":
			return fmt.Errorf("variable %s has no value, since this run does not take it from %s; give --var %[1]s=VALUE", name, v.From)
		default:
			return fmt.Errorf("variable %s has no value; give --var %[1]s=VALUE", name)
		}
	}
	return spec.CheckValues(r.Request.Vars, nil)
}

// GivenTo returns those of the request's variables that a task declares.
func (r *Run) GivenTo(t RunTask) map[string]string {
	given := map[string]string{}
	for name, value := range r.Request.Vars {
		if _, isDeclared := t.Spec.Vars[name]; isDeclared {
			given[name] = value
		}
	}
	return given
}

// Format returns the task format that a node must read in order to deal the run's jobs.
func (r *Run) Format() task.Format {
	if r.Request.Downstream || r.Request.At != nil {
		return task.SecondFormat
	}
	return task.FirstFormat
}

// CheckDealers refuses a run if there are nodes that do not read its Format.
func CheckDealers(olderNodes []string) error {
	const problem = "an older taierd would start this run's jobs at the wrong time; leave out --at and --downstream, or"
	return refuseForOlderNodes(problem, olderNodes)
}

// RunChild is a job of a run, with its edge to one parent.
type RunChild struct {
	WalkedJob
	Rule job.Rule
}

// RunChildren holds the edges of some runs, by parent.
type RunChildren map[job.ID][]RunChild

// WalkDown does for the jobs of runs what the store's WalkDown does for others. It does not visit the starts.
func (children RunChildren) WalkDown(starts []WalkStart, reach Reach, visit func(WalkedJob, RerunEffect, Arrival) error) error {
	walked := map[WalkStart]bool{}
	for pending := slices.Clone(starts); len(pending) > 0; pending = pending[1:] {
		parent := pending[0]
		if parent.Effect < EffectRevive || walked[parent] {
			continue
		}
		walked[parent] = true
		for _, child := range children[parent.ID] {
			by := Arrival{ParentEffect: parent.Effect, Rule: child.Rule}
			effect := by.EffectOn(child.WalkedJob, reach)
			if effect == EffectNone && child.Was.Final() {
				continue
			}
			if err := visit(child.WalkedJob, effect, by); err != nil {
				return err
			}
			pending = append(pending, WalkStart{Key: child.Key(), Effect: effect})
		}
	}
	return nil
}
