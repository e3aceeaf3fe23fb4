package dolphin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer/workflow"
	"taierd/internal/job"
)

type converter struct {
	*workflow.Import
	Options
	site
	definitions map[code]*definition
	// instances holds those of each definition: first the one that runs by itself, and then one for each caller.
	instances map[code][]*instance
	steps     []*step
}

func newConverter(options Options) *converter {
	return &converter{
		Import: workflow.New("DolphinScheduler", "workflow", options.Now), Options: options,
		definitions: map[code]*definition{}, instances: map[code][]*instance{},
	}
}

// convert goes over the workflows several times, since one may call or wait for any other.
func (c *converter) convert() (*workflow.Import, error) {
	definitions := slices.SortedFunc(maps.Values(c.definitions), func(a, b *definition) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Code, b.Code))
	})
	var roots []*instance
	for _, d := range definitions {
		roots = append(roots, c.addRoot(d))
	}
	for _, root := range roots {
		c.addSteps(root)
	}
	for _, root := range roots {
		root.addEdges()
	}
	for _, s := range c.steps {
		c.fill(s)
	}
	for _, root := range roots {
		root.applyWorkflowSettings()
	}
	c.noteThroughout()
	return c.Import, c.Finish()
}

func (c *converter) addRoot(d *definition) *instance {
	root := &instance{definition: d, workflow: c.AddWorkflow(d.Name), passed: map[string]bool{}}
	root.root = root
	root.workflow.Description = d.Description
	c.instances[d.Code] = []*instance{root}
	root.gate = c.readSchedule(root)
	return root
}

// bodies has what translates each type of task that does some work.
var bodies = map[taskType]func(*converter, *step) error{
	shellType:  (*converter).addShell,
	pythonType: (*converter).addPython,
	sqlType:    (*converter).addSQL,
	httpType:   (*converter).addHTTP,
	sparkType:  (*converter).addSpark,
}

func (c *converter) fill(s *step) {
	t := s.task
	t.Description = fmt.Sprintf("%.2500s", strings.TrimSpace(s.Description))
	t.Original = s.describe()
	switch {
	case !s.isEnabled():
		t.Virtual = true
		t.Differs(differsDisabled)
	case s.Type == conditionsType:
		t.Virtual = true
	case s.isCall():
		t.Virtual = true
		if s.Retries > 0 || s.TimeoutFlag == timeoutOpen || namesOne(s.GroupID) {
			t.Differs(differsCall)
		}
	case s.Type == dependentType:
		t.Stop(c.addDependent(s))
	default:
		c.applySettings(s)
		t.Stop(c.addBody(s))
	}
}

func (c *converter) addBody(s *step) error {
	add := bodies[s.Type]
	switch {
	case s.Type == switchType:
		return errSwitch
	case add == nil:
		obstacle := errType
		obstacle.Cause = fmt.Sprintf("taierd has no body for %.50s tasks", s.Type)
		return obstacle
	case s.ExecuteType == stream:
		return workflow.ErrOption.With("it runs as a stream")
	}
	s.values = &values{converter: c, step: s}
	err := add(c, s)
	return cmp.Or(err, s.values.err)
}

func minutes(count int32) cycle.Duration { return cycle.Duration(time.Duration(count) * time.Minute) }

const defaultName = "default" // of a tenant, and of a worker group

// rank is 0 for the medium priority, and more for a higher one.
func rank(priority choice) int32 {
	const medium = 2
	if at := slices.Index(priorities, priority); at >= 0 {
		return int32(medium - at)
	}
	return 0
}

func (c *converter) applySettings(s *step) {
	t := s.task
	ofRun := s.in.root.runSettings()
	if t.Retries = s.Retries; t.Retries > 0 {
		t.RetryDelay = new(minutes(s.RetryInterval))
	}
	hasTimeout := s.TimeoutFlag == timeoutOpen && s.Timeout > 0
	if hasTimeout && s.TimeoutStrategy != timeoutWarns {
		t.Timeout = minutes(s.Timeout)
	}
	t.Priority = 10*rank(cmp.Or(ofRun.Priority, ofRun.NewPriority)) + rank(s.Priority) // the run's counts first
	if group, isKnown := c.groups[s.GroupID]; isKnown {
		t.Queue = c.Queue(group.name, &group.size)
	} else if namesOne(s.GroupID) {
		t.Queue = c.Queue("task_group_"+string(s.GroupID), nil)
	}

	for difference, holds := range map[workflow.Difference]bool{
		differsSlowAlert: hasTimeout && s.TimeoutStrategy == timeoutWarns,
		differsWorkers:   cmp.Or(s.WorkerGroup, defaultName) != defaultName || cmp.Or(ofRun.WorkerGroup, defaultName) != defaultName,
		differsLimits:    s.CPUQuota > 0 || s.MemoryMax > 0,
		differsCache:     s.IsCache == yes,
	} {
		if holds {
			t.Differs(difference)
		}
	}
}

// applyWorkflowSettings comes last, so that it also reaches the tasks that were added.
func (root *instance) applyWorkflowSettings() {
	w := root.workflow
	if root.gate != nil {
		w.AddGate(root.gate)
	}
	overlap := map[choice]job.Overlap{parallel: job.OverlapAllow, serialDiscard: job.OverlapSkip}[cmp.Or(root.ExecutionType, parallel)]
	for _, t := range w.Tasks {
		t.Owner = root.UserName
		if root.ProjectName != "" {
			t.AddTag(root.ProjectName)
		}
		if !t.Virtual {
			t.Overlap = overlap
		}
	}
	ofRun := root.runSettings()
	hasSeveral := len(w.Tasks) > 1
	for _, check := range []struct {
		holds      bool
		difference workflow.Difference
	}{
		{w.IsPaused, differsOffline},
		{root.ExecutionType == serialWait && hasSeveral, workflow.DiffersOneRun},
		{root.ExecutionType == serialDiscard && hasSeveral, differsDiscard},
		{root.ExecutionType == serialPriority, differsPreempt},
		{ofRun.FailureStrategy == endOnFailure && hasSeveral, differsEndsRun},
		{cmp.Or(ofRun.WarningType, noWarning) != noWarning, differsAlerts},
		{root.Timeout > 0, differsSlowAlert},
	} {
		if check.holds {
			w.Differs(check.difference)
		}
	}
}

func (c *converter) noteThroughout() {
	note := func(holds bool, text string) {
		if holds {
			c.Note(workflow.HeadingThroughout, "%s", text)
		}
	}
	isScript := func(s *step) bool { return s.Type == shellType || s.Type == pythonType }
	isScheduled := slices.ContainsFunc(c.Workflows, (*workflow.Workflow).IsScheduled)
	note(slices.ContainsFunc(c.steps, isScript),
		"Scripts run on taierd's nodes, in the daemon's folder, and without what dolphinscheduler_env.sh sets.")
	note(c.Zone.IsZero() && isScheduled,
		"Dates are worked out in each schedule's zone. If DolphinScheduler's servers have another, give it as --timezone.")
	note(c.groups == nil && isScheduled,
		"An export does not say which schedules are offline, and lacks the parameters of its project. The database has both.")
}
