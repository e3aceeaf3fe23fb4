package dolphin

import (
	"cmp"
	"slices"

	"taierd/internal/cycle"
	"taierd/internal/importer/workflow"
	"taierd/internal/task"
)

// addDependent turns the task into a virtual one that depends on those of other workflows.
func (c *converter) addDependent(s *step) error {
	s.task.Virtual = true
	s.task.Waits = true
	params, err := paramsOf[struct {
		Dependence dependence `json:"dependence"`
	}](s.taskDefinition)
	if err != nil {
		return err
	}
	items, _, hasOr := params.Dependence.flatten()
	if hasOr {
		err = errAnyOf
	}
	for _, item := range items { // all of them, so that no edge is lost
		itemErr := c.addDependItem(s, item)
		err = cmp.Or(err, itemErr)
	}
	if s.TimeoutFlag == timeoutOpen {
		s.task.Differs(differsSlowAlert)
	}
	return err
}

func (c *converter) addDependItem(s *step, item dependItem) error {
	target, targetErr := c.targetOf(item)
	if target == nil {
		return targetErr
	}
	parents := target.awaited(item.Task)
	if len(parents) == 0 {
		return errNoTarget.With(target.Name + ", task " + string(item.Task))
	}
	match, matchErr := c.matchWindow(s, target.workflow, item.DateValue)
	for _, parent := range parents {
		s.task.DependByMatch(parent, match)
	}
	if item.PassesParams {
		return errPassed
	}
	return cmp.Or(targetErr, matchErr)
}

// targetOf returns the instance of a workflow that has runs: it may run by itself, or only when another calls it.
func (c *converter) targetOf(item dependItem) (*instance, error) {
	all := c.instances[item.Workflow]
	if len(all) == 0 {
		return nil, errNoTarget.With("workflow " + string(item.Workflow))
	}
	running := slices.DeleteFunc(slices.Clone(all), func(in *instance) bool { return !in.workflow.IsScheduled() || in.workflow.IsPaused })
	switch len(running) {
	case 0:
		return all[0], nil
	case 1:
		return running[0], nil
	}
	return running[0], errManyTargets.With(all[0].Name)
}

// awaited returns what stands for one of its tasks. The code 0 is the whole run, and -1 is each task that is enabled.
func (in *instance) awaited(wanted code) (parents []task.Dependency) {
	if wanted == "0" {
		return in.outcome()
	}
	for _, s := range in.steps {
		if s.Code == wanted || wanted == "-1" && s.isEnabled() {
			parents = append(parents, task.Dependency{Task: s.task.Name})
		}
	}
	return parents
}

// matchWindow still returns the latest job if it fails, so that the edge is kept.
func (c *converter) matchWindow(s *step, target *workflow.Workflow, window dateValue) (workflow.Match, error) {
	latest := workflow.Match{Dependencies: []task.Dependency{{}}}
	own := s.in.workflow
	if !own.IsScheduled() || !target.IsScheduled() {
		return latest, nil
	}
	zone := c.serverZone(own)
	match := c.Matcher.Match(own.Timing, target.Timing, window.rule(zone))
	if match.Dependencies == nil && (window == thisWeek || window == thisMonth) && c.firesDaily(own.Timing) {
		match = c.Matcher.Match(own.Timing, target.Timing, today.rule(zone))
		s.task.DependOn(task.Dependency{Task: s.task.Name, Match: cycle.Previous})
		s.task.Differs(differsChain)
	}
	if match.Dependencies == nil {
		return latest, workflow.ErrNoMatch.With(string(window) + " of " + target.Name)
	}
	if match.WaitsForMore {
		s.task.Differs(differsMoreJobs)
	}
	if match.HasGaps {
		s.task.Differs(workflow.DiffersAtGaps)
	}
	return match, nil
}

// firesDaily reports whether each day of the coming year has one of its times.
func (c *converter) firesDaily(timing cycle.Timing) bool {
	const days = 366
	times := workflow.Endless(timing)
	for ahead := range cycle.Day(days) {
		day := timing.Timezone.Span(timing.Timezone.Day(c.Now) + ahead)
		if next := times.Next(day.From, 1); len(next) == 0 || !day.Holds(next[0]) {
			return false
		}
	}
	return true
}
