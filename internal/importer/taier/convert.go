package taier

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"taierd/internal/cycle"
	"taierd/internal/importer"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

// The keys of an imported task's meta, by which Taier's routes know it.
const (
	MetaID     = "taier_id"
	MetaTenant = "taier_tenant"
	MetaType   = "taier_type"
	MetaPeriod = "taier_period"
	// MetaWorkflow is on a workflow's tasks, and on its start, which has no id.
	MetaWorkflow = "taier_workflow"
)

// source is a row on its way to being a task.
type source struct {
	*row
	scheduling
	scheduleErr error // why its schedule_conf could not be read
	newName     string
	workflow    *source // the one that it is in

	// These are set for a workflow.
	members   []*source
	startName string // of the task that comes before its members
}

type converter struct {
	importer.Import
	sources     map[int64]*source
	origins     []*source // of each task
	names       importer.Names
	connections map[string]string // what each connection that the tasks name must lead to
	queues      map[string]string // ours, by Taier's
	scripts     int
	waited      map[schedulePair]bool // the answers of taierWaited
}

func convert(rows []*row, zone cycle.Zone) (*importer.Import, error) {
	c := &converter{
		sources:     map[int64]*source{},
		names:       importer.Names{},
		connections: map[string]string{},
		queues:      map[string]string{},
		waited:      map[schedulePair]bool{},
	}
	all := make([]*source, len(rows))
	for i, r := range rows {
		all[i] = newSource(r, zone)
		c.sources[r.id] = all[i]
	}
	c.giveNames(all)
	c.assembleWorkflows(all)
	for _, s := range all {
		c.add(s)
	}
	for _, name := range slices.Sorted(maps.Keys(c.connections)) {
		c.Note(noteConnections, "%s: %s", name, c.connections[name])
	}
	if c.scripts > 0 {
		c.Note(noteEverywhere, "Scripts (%s) run on taierd's nodes, and not on YARN.", words.Count(c.scripts, "task"))
	}
	c.Note(noteEverywhere, "A child of a failed, killed or frozen job is upstream_failed, and revives when that is rerun.")
	c.Note(noteEverywhere, "Slots that an outage missed are run afterwards, and an edit takes effect at once.")
	c.settleUnscheduled()
	err := c.freezeInvalidTasks()
	return &c.Import, err
}

// newSource gives no schedule to a streaming task, or to one whose schedule_conf cannot be read.
func newSource(r *row, zone cycle.Zone) *source {
	s := &source{row: r}
	s.Timezone = zone
	if r.kind.isStreaming() {
		return s
	}
	read, err := readScheduling(r.conf, zone)
	if err != nil {
		s.scheduleErr = err
		return s
	}
	s.scheduling = read
	return s
}

// giveNames adds its id to every task whose name another has too, so that no name depends on the order of rows.
func (c *converter) giveNames(all []*source) {
	uses := map[string]int{}
	for _, s := range all {
		uses[importer.Name(s.name)]++
	}
	// The others go first, so that no name with an id takes one of theirs.
	for _, s := range all {
		if name := importer.Name(s.name); uses[name] == 1 {
			c.giveName(s, name)
		}
	}
	for _, s := range all {
		if name := importer.Name(s.name); uses[name] > 1 {
			c.giveName(s, fmt.Sprintf("%.100s.%d", name, s.id))
		}
	}
}

func (c *converter) giveName(s *source, name string) {
	s.newName = c.names.Take(name)
	if s.newName != s.name {
		c.Note(noteRenamed, "%q (task %d, tenant %d) is %s", s.name, s.id, s.tenant, s.newName)
	}
}

func (c *converter) refuse(s *source, err error) {
	where := fmt.Sprintf("task %d (%s)", s.id, s.newName)
	c.Refuse(where, fmt.Errorf("%w; it is imported frozen", err))
}

// add converts one row.
func (c *converter) add(s *source) {
	t := task.Spec{
		Name:    s.newName,
		Timing:  s.Timing,
		Queue:   c.queue(s.queue),
		Retries: int32(s.retries),
		Frozen:  s.status != statusNormal,
		Meta:    s.meta(),
	}
	if s.retries > 0 {
		t.RetryDelay = new(cycle.Duration(s.retryDelay))
	}
	typedPriority := properties(s.properties)["job.priority"]
	if priority, err := strconv.ParseInt(typedPriority, 10, 16); err == nil {
		t.Priority = 10 - int32(priority) // Taier's default is 10, and its lowest goes first
	}
	c.addBody(&t, s)
	if !t.Virtual { // in Taier, only a task that depends on itself waits for its last job
		t.Overlap = job.OverlapAllow
	}
	switch {
	case s.scheduleErr != nil:
		t.Frozen = true
		c.refuse(s, fmt.Errorf("schedule_conf: %w", s.scheduleErr))
	case s.neverFires:
		c.Note(noteNeverFires, "%s: its window or its dates leave out every time", t.Name)
	case s.whyUnbuilt != "" || s.status == statusStopped:
		t.Frozen = true
		c.Note(noteUnbuilt, "%s: %s", t.Name, cmp.Or(s.whyUnbuilt, "it is stopped"))
	}
	t.Depends = c.depends(s)
	if s.kind == Workflow {
		c.addWorkflowStart(s, &t)
	}
	c.appendTask(t, s)
}

func (c *converter) appendTask(t task.Spec, origin *source) {
	c.Tasks = append(c.Tasks, task.Task{Spec: t})
	c.origins = append(c.origins, origin)
}

func (s *source) meta() map[string]string {
	meta := map[string]string{
		MetaID:     fmt.Sprint(s.id),
		MetaTenant: fmt.Sprint(s.tenant),
		MetaType:   fmt.Sprint(int(s.kind)),
		MetaPeriod: fmt.Sprint(s.period),
	}
	if description := words.Line(s.description); description != "" {
		meta["description"] = description
	}
	if s.workflow != nil {
		meta[MetaWorkflow] = fmt.Sprint(s.workflow.id)
	}
	return meta
}

// addBody gives a task its parameters and its body or, if those cannot be carried over, a body that fails.
func (c *converter) addBody(t *task.Spec, s *source) {
	err := c.fill(t, s.row)
	if err == nil {
		if t.QuoteSlips() {
			c.Note(noteSlips, "%s", t.Name)
		}
		return
	}
	if _, expected := errors.AsType[noBodyError](err); expected {
		c.Note(noteNoBody, "%s: %v", t.Name, err)
	} else {
		c.refuse(s, err)
	}
	freezeWithFailingBody(t, s.row, err.Error())
}

// queue returns our name for one of Taier's queues. It defines that with no limit, since Taier's are YARN's.
func (c *converter) queue(theirs string) string {
	theirs = strings.TrimSpace(theirs)
	if theirs == "" || theirs == task.DefaultQueue {
		return ""
	}
	if name, known := c.queues[theirs]; known {
		return name
	}
	queue := task.Queue{Name: importer.Name(theirs)}
	c.queues[theirs] = queue.Name
	if !slices.Contains(c.Queues, queue) {
		c.Queues = append(c.Queues, queue)
		c.Note(noteEverywhere, "Queue %s, for %q, has no limit until you give it one.", queue.Name, theirs)
	}
	return queue.Name
}

// settleUnscheduled says of each child with no schedule that it runs by hand, and frees the others from such parents.
// Taier drew no edge to a task that had no jobs.
func (c *converter) settleUnscheduled() {
	scheduled := map[string]bool{}
	for i := range c.Tasks {
		scheduled[c.Tasks[i].Name] = c.Tasks[i].IsScheduled()
	}
	for i := range c.Tasks {
		t := &c.Tasks[i]
		if !t.IsScheduled() && len(t.Depends) > 0 {
			t.Schedule = []cycle.Cron{cycle.ManualCron()}
			continue
		}
		t.Depends = slices.DeleteFunc(t.Depends, func(d task.Dependency) bool {
			if !scheduled[d.Task] {
				c.Note(noteIdleParent, "%s: %s", t.Name, d.Task)
			}
			return !scheduled[d.Task]
		})
	}
}

// freezeInvalidTasks freezes the tasks that validate would refuse, and takes away what it objects to.
func (c *converter) freezeInvalidTasks() error {
	for range 100 { // of loops that share tasks, each check reports only one
		problems, err := c.Validate()
		if err != nil || len(problems) == 0 {
			return err
		}
		// Backwards, so that removing a dependency does not move one that is still to be removed.
		for _, p := range slices.Backward(problems) {
			c.freezeInvalidTask(p)
		}
	}
	return errors.New("the tasks depend on each other in over 100 loops, which Taier cannot have run")
}

func (c *converter) freezeInvalidTask(p importer.TaskProblem) {
	t := &c.Tasks[p.Task].Spec
	origin := c.origins[p.Task]
	message := p.Cause()
	t.Frozen = true
	if p.Field[0] == "depends" {
		t.Depends, message = p.LeaveOut(t.Depends)
	} else {
		t.Params = nil
		freezeWithFailingBody(t, origin.row, message)
	}
	c.refuse(origin, errors.New(message))
}
