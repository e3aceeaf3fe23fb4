package dolphin

import (
	"slices"

	"taierd/internal/job"
	"taierd/internal/task"
)

// dependence is what a CONDITIONS task tests, or what a DEPENDENT task waits for.
type dependence struct {
	Relation choice `json:"relation"`
	Groups   []struct {
		Relation choice       `json:"relation"`
		Items    []dependItem `json:"dependItemList"`
	} `json:"dependTaskList"`
}

type dependItem struct {
	Workflow     code      `json:"definitionCode"`
	Task         code      `json:"depTaskCode"`
	DateValue    dateValue `json:"dateValue"`
	Status       choice    `json:"status"`
	PassesParams bool      `json:"parameterPassing"`
}

// flatten returns its items, and whether some of them are joined by AND, and some by OR.
func (d dependence) flatten() (items []dependItem, hasAnd, hasOr bool) {
	note := func(relation choice, operands int) {
		hasOr = hasOr || operands > 1 && relation == anyOf
		hasAnd = hasAnd || operands > 1 && relation != anyOf
	}
	note(d.Relation, len(d.Groups))
	for _, group := range d.Groups {
		note(group.Relation, len(group.Items))
		items = append(items, group.Items...)
	}
	return items, hasAnd, hasOr
}

// guard is one side of a condition.
type guard struct {
	condition    *step
	afterFailure bool
}

// branching is what conditions mean for a step.
type branching struct {
	tested   []*step // if it is a condition
	starts   []guard // the branches that begin with it
	needs    []guard // once guards has worked them out
	hasNeeds bool
}

// readBranches understands a condition that all of some tasks have succeeded, and its opposite.
func (s *step) readBranches() error {
	params, err := paramsOf[struct {
		Dependence dependence `json:"dependence"`
		Result     struct {
			IfTrue  []code `json:"successNode"`
			IfFalse []code `json:"failedNode"`
		} `json:"conditionResult"`
	}](s.taskDefinition)
	if err != nil {
		return err
	}
	items, hasAnd, hasOr := params.Dependence.flatten()
	if len(items) == 0 || !s.isEnabled() {
		return errCondition
	}
	testsFailure := items[0].Status == statusOfFailure
	if testsFailure && hasAnd || !testsFailure && hasOr {
		return errCondition
	}
	for _, item := range items {
		tested := s.in.byCode[item.Task]
		if tested == nil || !tested.isEnabled() || item.Status != items[0].Status {
			return errCondition
		}
		s.tested = append(s.tested, tested)
	}
	s.startBranch(params.Result.IfTrue, testsFailure)
	s.startBranch(params.Result.IfFalse, !testsFailure)
	s.task.Differs(differsBranch)
	return nil
}

func (s *step) startBranch(firsts []code, afterFailure bool) {
	for _, first := range firsts {
		if first := s.in.byCode[first]; first != nil {
			first.starts = append(first.starts, guard{condition: s, afterFailure: afterFailure})
		}
	}
}

// guards returns the branches that must be taken for a step to run. It is skipped if all of its parents are.
func (s *step) guards() []guard {
	if s.hasNeeds {
		return s.needs
	}
	s.hasNeeds = true // first, so that a loop comes to an end
	var shared []guard
	for i, parent := range s.parents {
		if i == 0 {
			shared = slices.Clone(parent.guards())
		}
		shared = slices.DeleteFunc(shared, func(g guard) bool { return !slices.Contains(parent.guards(), g) })
	}
	s.needs = slices.Concat(shared, s.starts)
	return s.needs
}

// guardsBeyond returns the branches that a step needs, and its child does not.
func (s *step) guardsBeyond(child *step) []guard {
	return slices.DeleteFunc(slices.Clone(s.guards()), func(g guard) bool { return slices.Contains(child.guards(), g) })
}

func (s *step) addParents() {
	for _, parent := range s.parents {
		d := task.Dependency{Task: parent.task.Name}
		if s.Type == conditionsType {
			d.Rule = job.RuleEnded
		} else if len(parent.guardsBeyond(s)) > 0 {
			d.Rule = job.RuleNotFailed
			s.task.Differs(differsJoin)
		}
		s.dependOn(d)
	}
	if slices.ContainsFunc(s.guards(), func(g guard) bool { return !g.afterFailure }) {
		s.task.Differs(differsSuccessBranch)
	}
	for _, branch := range s.starts {
		for _, tested := range branch.condition.tested {
			d := task.Dependency{Task: tested.task.Name}
			if branch.afterFailure {
				d.Rule = job.RuleFailed
			}
			s.dependOn(d)
		}
	}
	if len(s.parents) > 0 && !s.hasParentThatRuns() {
		s.task.Stop(errJoin)
	}
}

// hasParentThatRuns holds if one always does, or if two are on the two sides of one condition.
func (s *step) hasParentThatRuns() bool {
	sides := map[guard]bool{}
	for _, parent := range s.parents {
		switch beyond := parent.guardsBeyond(s); {
		case len(beyond) == 0:
			return true
		case len(beyond) > 1:
		case sides[guard{condition: beyond[0].condition, afterFailure: !beyond[0].afterFailure}]:
			return true
		default:
			sides[beyond[0]] = true
		}
	}
	return false
}
