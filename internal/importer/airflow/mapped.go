package airflow

import (
	"fmt"
	"maps"
	"slices"

	"taierd/internal/importer/workflow"
	"taierd/internal/job"
	"taierd/internal/task"
)

// addMembers gives a mapped task one task for each of its literal values.
func (op *operator) addMembers() {
	if !op.isSet("_is_mapped") || !op.isAirflows() || bodies[op.kind] == nil {
		return
	}
	expansions, isLiteral := op.expansions()
	if !isLiteral || len(expansions)+len(op.parents) > task.MaxParents {
		return
	}
	for i, own := range expansions {
		member := &operator{dag: op.dag, id: op.id, kind: op.kind, reader: reader{fields: maps.Clone(op.fields)}}
		maps.Copy(member.fields, own)
		member.task = op.dag.workflow.AddTask(fmt.Sprint(op.id, ".", i))
		member.task.Key = workflow.Key{Workflow: op.dag.ID, Task: mappedID(op.id, i)}
		op.members = append(op.members, member)
	}
}

// expand fills in the members of a mapped task. It stays as the one that joins them.
func (c *converter) expand(op *operator) error {
	if !op.isAirflows() || bodies[op.kind] == nil {
		c.applySettings(op)
		return op.unknown()
	}
	if len(op.members) == 0 {
		c.applySettings(op)
		return errMapped
	}
	join := op.task
	parents := slices.Clone(join.Depends)
	for _, member := range op.members {
		member.task.Depends = slices.Clone(parents)
		member.task.Original = member.describe()
		member.task.StopLike(join)
		c.fill(member)
		member.addPast()
		member.task.Stop(member.err)
		join.DependOn(task.Dependency{Task: member.task.Name})
	}
	join.Key = workflow.Key{}
	join.Virtual = true
	join.Owner = op.owner()
	return nil
}

// dependenciesOn returns those by which a child waits for an operator. The join of a mapped one is blocked by its first
// member that fails, and skipped by any, so it can stand for them only under the rule success.
func (op *operator) dependenciesOn(rule job.Rule) []task.Dependency {
	dependencies := []task.Dependency{{Task: op.task.Name, Rule: rule}}
	if rule == "" || rule == job.RuleSuccess {
		return dependencies
	}
	for _, member := range op.members {
		dependencies = append(dependencies, task.Dependency{Task: member.task.Name, Rule: rule})
	}
	return dependencies
}

// mappedID can be no task_id.
func mappedID(id string, index int) string { return fmt.Sprintf("%s[%d]", id, index) }

// expansions returns the fields of each mapped task, in the order of their indexes.
func (op *operator) expansions() (all []fields, isLiteral bool) {
	input, _ := op.fields["expand_input"].dict()
	if kind, _ := input["type"].text(); kind == "list-of-dicts" {
		entries, isList := input["value"].list()
		for _, entry := range entries {
			own, isDict := entry.dict()
			isList = isList && isDict && entry.kind != "xcomref"
			all = append(all, own)
		}
		return all, isList
	}
	lists, _ := input["value"].dict()
	all = []fields{{}}
	for _, name := range input["value"].keys() {
		entries, isList := lists[name].list()
		if !isList || len(all)*len(entries) > task.MaxParents {
			return nil, false
		}
		var longer []fields
		for _, start := range all {
			for _, entry := range entries {
				own := maps.Clone(start)
				own[name] = entry
				longer = append(longer, own)
			}
		}
		all = longer
	}
	return all, len(lists) > 0
}
