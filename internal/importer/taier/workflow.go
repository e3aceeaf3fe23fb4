package taier

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"taierd/internal/cycle"
	"taierd/internal/task"
)

// assembleWorkflows puts tasks into their workflows, whose schedules they take.
func (c *converter) assembleWorkflows(all []*source) {
	for _, s := range all {
		flow := c.sources[s.flow]
		switch {
		case flow != nil && flow.kind == Workflow && flow.flow == 0:
			s.workflow = flow
			flow.members = append(flow.members, s)
			s.replaceTiming(flow.Timing)
			s.period = flow.period
			s.selfReliance = reliesOnNone
		case s.flow != 0:
			s.replaceTiming(cycle.Timing{Timezone: s.Timezone})
			s.whyUnbuilt = "its workflow is gone"
		}
	}
	for _, flow := range all {
		if flow.members != nil && flow.text != "" {
			c.addInnerEdges(flow)
		}
		if flow.kind == Workflow {
			flow.startName = c.names.Take(fmt.Sprintf("%.115s.start", flow.newName))
		}
	}
}

// replaceTiming also forgets what was wrong with the task's own schedule.
func (s *source) replaceTiming(timing cycle.Timing) {
	s.Timing = timing
	s.whyUnbuilt = ""
	s.neverFires = false
	s.scheduleErr = nil
}

// bareKey is a number as a key, which fastjson writes without quotes.
var bareKey = regexp.MustCompile(`([{,])\s*(\d+)\s*:`)

// addInnerEdges reads a workflow's sql_text, which maps the id of each of its tasks to those of that task's parents.
func (c *converter) addInnerEdges(flow *source) {
	var edges map[string][]trimmedScalar
	quoted := bareKey.ReplaceAllString(flow.text, `$1"$2":`)
	if err := json.Unmarshal([]byte(quoted), &edges); err != nil {
		flow.status = statusFrozen
		c.refuse(flow, fmt.Errorf("its sql_text does not map tasks to their parents: %.60q", flow.text))
	}
	for _, member := range flow.members {
		for _, parent := range edges[fmt.Sprint(member.id)] {
			id, _ := strconv.ParseInt(string(parent), 10, 64)
			if id != flow.id && !slices.Contains(member.parents, id) {
				member.parents = append(member.parents, id)
			}
		}
	}
}

// addWorkflowStart adds the task that comes before a workflow's tasks, and takes over its parents and its freeze.
// end, the task with the workflow's own name, then depends on the workflow's last tasks.
func (c *converter) addWorkflowStart(flow *source, end *task.Spec) {
	start := task.Spec{
		Name:    flow.startName,
		Timing:  flow.Timing,
		Depends: end.Depends,
		Frozen:  end.Frozen,
		Meta:    map[string]string{MetaWorkflow: fmt.Sprint(flow.id), MetaTenant: fmt.Sprint(flow.tenant)},
		Body:    task.Body{Virtual: true},
	}
	c.appendTask(start, flow)
	end.Depends = flow.lastTasks()
	end.Frozen = false
	end.Retries = 0
	end.RetryDelay = nil
	c.Note(noteWorkflow, "%s", flow.newName)
}

// lastTasks returns the tasks of a workflow that none of its others depends on, or else its start.
func (s *source) lastTasks() (last []task.Dependency) {
	hasChild := map[int64]bool{}
	for _, member := range s.members {
		for _, id := range member.parents {
			hasChild[id] = true
		}
	}
	for _, member := range s.members {
		if !hasChild[member.id] {
			last = append(last, task.Dependency{Task: member.newName})
		}
	}
	if last == nil {
		return []task.Dependency{{Task: s.startName}}
	}
	return last
}
