package airflow

import (
	"cmp"
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer/workflow"
	"taierd/internal/job"
	"taierd/internal/task"
)

// ruleOf returns ours for a trigger rule, and how it differs. Some need no match of their own if there is one parent.
func ruleOf(trigger string, parents int) (job.Rule, workflow.Difference, error) {
	hasOneParent := parents == 1
	switch {
	case trigger == "all_success",
		hasOneParent && slices.Contains([]string{"one_success", "none_failed_min_one_success", "none_failed_or_skipped"}, trigger):
		return job.RuleSuccess, "", nil
	case trigger == "all_done":
		return job.RuleEnded, "", nil
	case trigger == "none_failed":
		return job.RuleNotFailed, "", nil
	case hasOneParent && (trigger == "one_failed" || trigger == "all_failed"):
		return job.RuleFailed, "", nil
	case trigger == "one_failed":
		return job.RuleFailed, differsWaitsForAll, nil
	case trigger == "none_failed_min_one_success" || trigger == "none_failed_or_skipped":
		return job.RuleNotFailed, differsAllSkipped, nil
	case trigger == "always" || trigger == "dummy":
		return job.RuleEnded, differsWaitsForAll, nil
	case trigger == "all_done_setup_success":
		return job.RuleEnded, differsTeardown, nil
	}
	return job.RuleEnded, "", errRule.With(trigger)
}

func (op *operator) addParents() {
	if len(op.parents) == 0 {
		return
	}
	instances := 0
	for _, parent := range op.parents {
		instances += max(len(parent.members), 1)
		if parent.isSet("_is_mapped") && len(parent.members) == 0 { // it may have any number
			instances++
		}
	}
	rule, difference, err := ruleOf(cmp.Or(op.text("trigger_rule"), "all_success"), instances)
	for _, parent := range op.parents {
		for _, d := range parent.dependenciesOn(rule) {
			op.task.DependOn(d)
		}
	}
	if difference != "" {
		op.task.Differs(difference)
	}
	op.task.Stop(err)
}

// addPast adds what ties a task to its own last run.
func (op *operator) addPast() {
	t := op.task
	if op.number("max_active_tis_per_dag") == 1 {
		t.Overlap = job.OverlapWait
	}
	if !op.isSet("depends_on_past") && !op.isSet("wait_for_downstream") {
		return
	}
	t.DependOn(task.Dependency{Task: t.Name, Match: cycle.Previous})
	if !op.isSet("wait_for_downstream") {
		return
	}
	for _, other := range op.dag.operators {
		if slices.Contains(other.parents, op) {
			t.DependOn(task.Dependency{Task: other.task.Name, Match: cycle.Previous, Rule: job.RuleNotFailed})
		}
	}
}

// checkOwnDates finds a task that would not be in every run to come. Its children would then lack it.
func (op *operator) checkOwnDates(now time.Time) error {
	start, end := op.time("start_date"), op.time("end_date")
	first, last := op.dag.firstDate, op.dag.lastDate
	startsLate := start.After(first) && start.After(now)
	endsEarly := !end.IsZero() && (last.IsZero() || end.Before(last))
	if startsLate || endsEarly {
		return errOwnDates
	}
	return nil
}
