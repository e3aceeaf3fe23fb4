package airflow

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer/workflow"
	"taierd/internal/job"
	"taierd/internal/task"
)

// addExternalTask turns the sensor into a virtual task that depends on the other DAG's.
func (c *converter) addExternalTask(op *operator) error {
	t := op.task
	t.Virtual = true
	t.Waits = true
	target := c.byID[op.text("external_dag_id")]
	rule, ruleErr := op.externalRule()
	parents := op.externalParents(target, rule)
	if len(parents) == 0 {
		return errNoTarget.With(op.text("external_dag_id"))
	}
	match, matchErr := c.matchExternal(op, target)
	for _, parent := range parents {
		t.DependByMatch(parent, match)
	}
	return cmp.Or(matchErr, ruleErr)
}

// externalParents returns none unless the DAG has all that the sensor names.
func (op *operator) externalParents(target *dag, rule job.Rule) (parents []task.Dependency) {
	if target == nil {
		return nil
	}
	ids := op.texts("external_task_ids")
	if id := op.text("external_task_id"); id != "" && len(ids) == 0 {
		ids = []string{id}
	}
	var tasks []*operator
	for _, id := range ids {
		tasks = append(tasks, target.byID[id])
	}
	if group := op.text("external_task_group_id"); group != "" {
		tasks = target.tasksOfGroup(group)
	} else if len(ids) == 0 {
		return target.outcome(cmp.Or(rule, job.RuleNotFailed)) // a branch that was not taken is no failure
	}
	if slices.Contains(tasks, nil) {
		return nil
	}
	for _, parent := range tasks {
		parents = append(parents, parent.dependenciesOn(rule)...)
	}
	return parents
}

// outcome returns what stands for the state of a whole run: that of its last tasks. A teardown has only to end, unless
// it is meant to fail the run, and the tasks before it count in its place.
func (d *dag) outcome(rule job.Rule) (dependencies []task.Dependency) {
	counts := func(op *operator) bool { return !op.isSet("is_teardown") || op.isSet("on_failure_fail_dagrun") }
	isFollowed := map[*operator]bool{}
	for _, op := range d.operators {
		for _, parent := range op.parents {
			isFollowed[parent] = isFollowed[parent] || counts(op)
		}
	}
	for _, op := range d.operators {
		switch {
		case isFollowed[op]:
		case counts(op):
			dependencies = append(dependencies, op.dependenciesOn(rule)...)
		default:
			dependencies = append(dependencies, op.dependenciesOn(job.RuleEnded)...)
		}
	}
	return dependencies
}

// externalRule returns none for the default, which is a success.
func (op *operator) externalRule() (job.Rule, error) {
	allowed := slices.Sorted(slices.Values(op.texts("allowed_states")))
	switch {
	case len(allowed) == 0 || slices.Equal(allowed, []string{"success"}):
		return "", nil
	case slices.Equal(allowed, []string{"skipped", "success"}):
		return job.RuleNotFailed, nil
	case slices.Contains(allowed, "success") && slices.Contains(allowed, "failed"):
		return job.RuleEnded, nil
	}
	return "", workflow.ErrOption.With(fmt.Sprint("allowed_states ", allowed))
}

// matchExternal picks the run whose logical date is execution_delta before the sensor's own.
// If it fails, it still returns the latest job, so that the edge is kept.
func (c *converter) matchExternal(op *operator, target *dag) (workflow.Match, error) {
	latest := workflow.Match{Dependencies: []task.Dependency{{}}}
	own, other := op.dag.workflow.Timing, target.workflow.Timing
	switch {
	case !op.dag.isExported:
		op.task.Differs(differsUnknownDelta)
		return latest, nil
	case op.isSet("execution_date_fn"):
		return latest, workflow.ErrNoMatch.With("execution_date_fn")
	case len(own.Schedule) == 0 || len(other.Schedule) == 0:
		return latest, nil
	}
	op.task.Differs(differsNoTimeout)
	delta := time.Duration(op.number("execution_delta") * float64(time.Second))
	match := c.Matcher.Match(own, other, workflow.Rule{
		Name: fmt.Sprint(delta, op.dag.followsLastFire, op.dag.lag, target.followsLastFire, target.lag),
		Parents: func(child, parent cycle.Timeline, at time.Time) ([]time.Time, bool) {
			wanted := op.dag.logicalDate(child, at).Add(-delta)
			run := parent.Next(wanted.Add(target.lag), 2)
			run = slices.DeleteFunc(run, func(at time.Time) bool { return !target.logicalDate(parent, at).Equal(wanted) })
			return run, len(run) > 0
		},
	})
	if match.Dependencies == nil {
		return latest, workflow.ErrNoMatch.With("execution_delta " + delta.String())
	}
	if match.HasGaps {
		op.task.Differs(workflow.DiffersAtGaps)
	}
	return match, nil
}
