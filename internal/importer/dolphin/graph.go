package dolphin

import (
	"cmp"
	"fmt"
	"time"

	"taierd/internal/importer/workflow"
	"taierd/internal/job"
	"taierd/internal/task"
)

// instance is a workflow as it runs: by itself, or for one task that calls it. The tasks of that one join the caller's.
type instance struct {
	*definition
	workflow *workflow.Workflow
	root     *instance
	caller   *step // nil for a root
	steps    []*step
	byCode   map[code]*step

	// Only a root has these.
	gate   error
	passed map[string]bool // the names of the parameters that some task passes on
}

// step is one task of an instance.
type step struct {
	*taskDefinition
	in      *instance
	task    *workflow.Task
	delay   *workflow.Task // which comes before it, or nil
	child   *instance      // that it calls, or nil
	parents []*step
	locals  []property
	values  *values
	branching
}

func (s *step) isCall() bool { return s.Type == subProcessType || s.Type == subWorkflowType }

// pathSeparator joins the codes of a task's callers and its own, in its key.
const pathSeparator = "/"

func (c *converter) addSteps(in *instance) {
	namePrefix, path := "", ""
	if in.caller != nil {
		namePrefix = in.caller.task.ShortName() + "."
		path = in.caller.task.Key.Task + pathSeparator
	}
	in.byCode = map[code]*step{}
	for _, d := range in.tasks {
		s := &step{taskDefinition: d, in: in, task: in.workflow.AddTask(namePrefix + d.Name)}
		s.task.Key = workflow.Key{Workflow: string(in.root.Code), Task: path + string(d.Code)}
		s.task.Stop(s.readLocals())
		in.steps = append(in.steps, s)
		in.byCode[d.Code] = s
		c.steps = append(c.steps, s)
		if s.isEnabled() && s.Delay > 0 {
			s.addDelay()
		}
		if s.isEnabled() && s.isCall() {
			s.task.Stop(c.addChild(s))
		}
	}
	for _, r := range in.relations {
		if namesOne(r.Parent) && namesOne(r.Child) {
			child := in.byCode[r.Child]
			child.parents = append(child.parents, in.byCode[r.Parent])
		}
	}
}

// addDelay adds a task for it, since the delay counts from the end of the parents and not from the scheduled time.
func (s *step) addDelay() {
	s.delay = s.in.workflow.AddTask(s.task.ShortName() + ".delay")
	s.delay.Shell = fmt.Sprint("sleep ", int(time.Duration(minutes(s.Delay)).Seconds()))
}

// mostSteps bounds what calls within calls may grow to.
const mostSteps = 100_000

func (c *converter) addChild(s *step) error {
	params, err := paramsOf[struct {
		Process  code `json:"processDefinitionCode"`
		Workflow code `json:"workflowDefinitionCode"`
	}](s.taskDefinition)
	if err != nil {
		return err
	}
	called := cmp.Or(params.Process, params.Workflow)
	d := c.definitions[called]
	if d == nil {
		return errNoChild.With(string(called))
	}
	for above := s; above != nil; above = above.in.caller {
		if above.in.definition == d || len(c.steps) > mostSteps {
			return errNesting.With(d.Name)
		}
	}
	s.child = &instance{definition: d, workflow: s.in.workflow, root: s.in.root, caller: s}
	s.task.Waits = true
	c.instances[called] = append(c.instances[called], s.child)
	c.addSteps(s.child)
	return nil
}

// dependOn has a step wait before it begins. A call begins with the first tasks of its workflow. Its own task, which
// ends it, waits too, so that it is skipped with them.
func (s *step) dependOn(d task.Dependency) {
	if s.delay != nil {
		s.delay.DependOn(d)
	} else {
		s.dependAfterDelay(d)
	}
}

func (s *step) dependAfterDelay(d task.Dependency) {
	s.task.DependOn(d)
	if s.child == nil {
		return
	}
	for _, first := range s.child.steps {
		if len(first.parents) == 0 {
			first.dependOn(d)
		}
	}
}

func (in *instance) addEdges() {
	for _, s := range in.steps {
		if s.Type == conditionsType {
			s.task.Stop(s.readBranches())
		}
	}
	for _, s := range in.steps {
		s.addParents()
		if s.delay != nil {
			s.dependAfterDelay(task.Dependency{Task: s.delay.Name})
		}
		if s.child != nil {
			s.child.addEdges()
			for _, d := range s.child.outcome() {
				s.task.DependOn(d)
			}
		}
	}
}

// outcome returns what stands for the success of a whole run. A branch that was not taken is no failure.
func (in *instance) outcome() (dependencies []task.Dependency) {
	isParent := map[*step]bool{}
	for _, s := range in.steps {
		for _, parent := range s.parents {
			isParent[parent] = true
		}
	}
	for _, s := range in.steps {
		if isParent[s] {
			continue
		}
		last := task.Dependency{Task: s.task.Name}
		if len(s.guards()) > 0 {
			last.Rule = job.RuleNotFailed
		}
		dependencies = append(dependencies, last)
	}
	return dependencies
}
