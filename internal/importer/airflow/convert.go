package airflow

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
	"taierd/internal/task"
)

type converter struct {
	*workflow.Import
	Options
	byID      map[string]*dag
	producers map[string][]*operator // by each name of an asset
}

func newConverter(options Options) *converter {
	return &converter{Import: workflow.New("Airflow", "DAG", options.Now), Options: options, byID: map[string]*dag{}}
}

// convert goes over the DAGs several times, since one may follow or wait for any other.
func (c *converter) convert() (*workflow.Import, error) {
	var dags []*dag
	for _, id := range slices.Sorted(maps.Keys(c.byID)) {
		dags = append(dags, c.byID[id])
	}
	c.findProducers(dags)
	for _, d := range dags {
		d.workflow = c.AddWorkflow(d.ID)
		d.workflow.Description = cmp.Or(d.Description, d.OldDescription)
		for _, op := range d.operators {
			op.task = d.workflow.AddTask(op.id)
			op.task.Key = workflow.Key{Workflow: d.ID, Task: op.id}
		}
		for _, op := range d.operators {
			op.addMembers()
		}
		c.readSchedule(d)
	}
	for _, d := range dags {
		c.followAssets(d)
		for _, op := range d.operators {
			op.addParents()
		}
	}
	for _, d := range dags {
		for _, op := range d.operators {
			c.convertOperator(op)
		}
		c.applyDAGSettings(d)
	}
	c.noteThroughout(dags)
	return c.Import, c.Finish()
}

func (c *converter) convertOperator(op *operator) {
	op.task.Original = op.describe()
	if op.isSet("_is_mapped") {
		op.task.Stop(c.expand(op))
	} else {
		c.fill(op)
	}
	op.addPast()
	op.task.Stop(op.checkOwnDates(c.Now))
	op.task.Stop(op.err)
}

// fill gives a task its settings and its body.
func (c *converter) fill(op *operator) {
	c.applySettings(op)
	op.task.Stop(c.addBody(op))
}

const (
	defaultRetryDelay = 300
	defaultPool       = "default_pool"
	// defaultActive is Airflow's limit on the runs of a DAG, and on its tasks. Here, worker slots do that work.
	defaultActive = 16
)

func seconds(count float64) cycle.Duration { return cycle.Duration(count * float64(time.Second)) }

// owner is none for Airflow's default.
func (op *operator) owner() string {
	if owner := op.text("owner"); owner != "airflow" {
		return owner
	}
	return ""
}

func (c *converter) applySettings(op *operator) {
	t := op.task
	t.Owner = op.owner()
	t.Description = fmt.Sprintf("%.2500s", strings.TrimSpace(cmp.Or(op.text("doc_md"), op.text("doc"))))
	t.Retries = int32(op.number("retries"))
	if t.Retries > 0 {
		t.RetryDelay = new(seconds(op.numberOr("retry_delay", defaultRetryDelay)))
	}
	t.Timeout = seconds(op.number("execution_timeout"))
	if sla := op.number("sla"); sla > 0 {
		t.Deadline = task.Deadline(seconds(sla).String())
	}
	if pool := op.text("pool"); pool != "" && pool != defaultPool {
		t.Queue = c.queue(pool, op.dag)
	}
	t.Priority = priorityOf(int32(op.numberOr("priority_weight", 1)))

	for difference, holds := range map[workflow.Difference]bool{
		differsBackoff:  t.Retries > 0 && op.isSet("retry_exponential_backoff"),
		differsSlots:    op.number("pool_slots") > 1,
		differsWorkers:  op.isSet("executor_config") || op.isSet("executor") || cmp.Or(op.text("queue"), "default") != "default",
		differsPriority: t.Priority != 0 && len(op.dag.operators) > 1 && op.text("weight_rule") != "absolute",
		differsDAGLimit: op.number("max_active_tis_per_dag") > 1 || op.number("max_active_tis_per_dagrun") > 0,
		differsCallback: slices.ContainsFunc(callbackFields, op.isSet),
	} {
		if holds {
			t.Differs(difference)
		}
	}
}

var callbackFields = []string{
	"email", "has_on_failure_callback", "has_on_success_callback", "has_on_retry_callback", "has_on_execute_callback",
	"has_on_skipped_callback", "on_failure_callback", "on_success_callback", "on_retry_callback", "on_execute_callback",
}

// priorityOf keeps the order of weights, and gives Airflow's default ours.
func priorityOf(weight int32) int32 {
	if weight <= 1 {
		return weight - 1
	}
	return weight
}

func (c *converter) queue(pool string, d *dag) string {
	slots, isKnown := d.Pools[pool]
	if !isKnown || slots < 0 {
		return c.Queue(pool, nil)
	}
	return c.Queue(pool, &slots)
}

// applyDAGSettings comes last, so that it also reaches the tasks that were added.
func (c *converter) applyDAGSettings(d *dag) {
	w := d.workflow
	w.IsPaused = d.IsPaused
	if d.gate != nil {
		d.addGate()
	}
	for _, t := range w.Tasks {
		t.Timing = w.Timing
		for _, tag := range d.Tags {
			t.AddTag(tag)
		}
		if t.IsScheduled() && !d.catchesUp() {
			t.Catchup = job.CatchupLatest
		}
		if d.MaxActiveRuns != 1 && t.Overlap == "" {
			t.Overlap = job.OverlapAllow
		}
	}
	isLimited := func(limit int) bool { return limit > 0 && limit < defaultActive }
	activeTasks := cmp.Or(d.MaxActiveTasks, d.OldActiveTasks)
	for _, check := range []struct {
		holds      bool
		difference workflow.Difference
	}{
		{d.IsPaused, differsPaused},
		{d.MaxActiveRuns == 1 && len(w.Tasks) > 1, workflow.DiffersOneRun},
		{d.MaxActiveRuns != 1 && isLimited(d.MaxActiveRuns) || isLimited(activeTasks), differsDAGLimit},
		{d.Timeout > 0 || d.FailsFast, differsDAGTimeout},
		{d.FailureCallback || d.SuccessCallback, differsCallback},
	} {
		if check.holds {
			w.Differs(check.difference)
		}
	}
}

// catchesUp takes Airflow 2 to have its default as shipped.
func (d *dag) catchesUp() bool {
	if d.Catchup == nil {
		return d.isAirflow2
	}
	return *d.Catchup
}

func (c *converter) noteThroughout(dags []*dag) {
	note := func(holds func(*dag) bool, text string) {
		if slices.ContainsFunc(dags, holds) {
			c.Note(workflow.HeadingThroughout, "%s", text)
		}
	}
	runsBash := func(d *dag) bool {
		return slices.ContainsFunc(d.operators, func(op *operator) bool { return op.kind == "BashOperator" })
	}
	note(runsBash, "Scripts run on taierd's nodes, in the daemon's folder, and get none of the AIRFLOW_ variables.")
	note(func(d *dag) bool { return !d.isExported },
		"Airflow does not store skip_on_exit_code or autocommit, so tasks have their defaults: 99, and one transaction.")
	note(func(d *dag) bool { return d.Pools == nil }, "The file does not say which DAGs are paused. Freeze those.")
	note(func(d *dag) bool { return d.isAirflow2 && d.Catchup == nil },
		"A DAG of Airflow 2 that does not say otherwise catches up, as under the default of catchup_by_default.")
}
