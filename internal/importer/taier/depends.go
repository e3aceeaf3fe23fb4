package taier

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

// bareKey is a number as a key, which fastjson writes without quotes.
var bareKey = regexp.MustCompile(`([{,])\s*(\d+)\s*:`)

// gather puts tasks into their workflows, whose times they take.
func (c *converter) gather(all []*source) {
	for _, s := range all {
		if flow := c.sources[s.flow]; flow != nil && flow.kind == Workflow && flow.flow == 0 {
			s.within, flow.members = flow, append(flow.members, s)
			s.Timing, s.period, s.selfReliance, s.unbuilt, s.silent, s.planErr = flow.Timing, flow.period, 0, "", false, nil
		} else if s.flow != 0 {
			s.Timing, s.unbuilt, s.silent, s.planErr = cycle.Timing{Timezone: s.Timezone}, "its workflow is gone", false, nil
		}
	}
	for _, flow := range all {
		var edges map[string][]loose
		if flow.members != nil && flow.text != "" && json.Unmarshal([]byte(bareKey.ReplaceAllString(flow.text, `$1"$2":`)), &edges) != nil {
			flow.status = 1
			c.refuse(flow, fmt.Errorf("its sql_text does not map tasks to their parents: %.60q", flow.text))
		}
		for _, member := range flow.members {
			for _, parent := range edges[fmt.Sprint(member.id)] {
				if id, _ := strconv.ParseInt(string(parent), 10, 64); id != flow.id && !slices.Contains(member.parents, id) {
					member.parents = append(member.parents, id)
				}
			}
		}
		if flow.kind == Workflow {
			flow.start = c.names.Take(fmt.Sprintf("%.115s.start", flow.title))
		}
	}
}

// depends carries over a task's parents and its selfReliance: 1 and 3 add its own previous
// job, 2 and 4 its parents'. The first of each pair needs a success, and the second any end.
func (c *converter) depends(s *source) (depends []task.Dependency) {
	var rule job.Rule
	if s.selfReliance >= 3 {
		rule = job.RuleEnded
		c.Note(noteEnded, "%s", s.title)
	}
	var waits []string
	inner := false
	for _, id := range s.parents {
		parent := c.sources[id]
		if parent == nil {
			c.Note(noteGone, "%s: task %d", s.title, id)
			continue
		} else if parent == s.within || parent.within == s {
			continue
		}
		depends, inner = append(depends, task.Dependency{Task: parent.title}), inner || parent.within == s.within
		if s.selfReliance == 2 || s.selfReliance == 4 {
			depends = append(depends, task.Dependency{Task: parent.title, Match: cycle.Previous, Rule: rule})
			c.Note(noteUpstream, "%s: %s", s.title, parent.title)
		}
		if !c.meet(s.Timing, parent.Timing) {
			waits = append(waits, parent.title)
		}
	}
	if waits != nil {
		c.Note(noteWaits, "%s: %s", s.title, words.List(waits, task.MaxParents))
	}
	if s.selfReliance%2 == 1 {
		depends = append(depends, task.Dependency{Task: s.title, Match: cycle.Previous, Rule: rule})
	}
	if s.within != nil && !inner {
		depends = append(depends, task.Dependency{Task: s.within.start})
	}
	return depends
}

// frame adds a workflow's start, which takes over its parents and its freeze. end is left with its last tasks.
func (c *converter) frame(s *source, end *task.Spec) {
	start := task.Spec{Name: s.start, Timing: s.Timing, Depends: end.Depends, Frozen: end.Frozen, Body: task.Body{Virtual: true}}
	start.Meta = map[string]string{MetaWorkflow: fmt.Sprint(s.id), MetaTenant: fmt.Sprint(s.tenant)}
	c.Tasks, c.origins = append(c.Tasks, task.Task{Spec: start}), append(c.origins, s)
	end.Depends, end.Frozen, end.Retries, end.RetryDelay = nil, false, 0, nil
	followed := map[int64]bool{}
	for _, member := range s.members {
		for _, id := range member.parents {
			followed[id] = true
		}
	}
	for _, member := range s.members {
		if !followed[member.id] {
			end.Depends = append(end.Depends, task.Dependency{Task: member.title})
		}
	}
	if end.Depends == nil {
		end.Depends = []task.Dependency{{Task: s.start}}
	}
	c.Note(noteWorkflow, "%s", s.title)
}

// meet reports whether a parent fires whenever its child does, so that Taier drew every edge. It tries 400 days.
func (c *converter) meet(child, parent cycle.Timing) bool {
	child.Start, child.End, parent.Start, parent.End = nil, nil, nil, nil
	pair := [2]string{fmt.Sprint(child.Schedule, child.Between), fmt.Sprint(parent.Schedule, parent.Between)}
	met, known := c.meetings[pair]
	if known || pair[0] == pair[1] || parent.Schedule == nil {
		return met || !known
	}
	ours, theirs := cycle.NewSchedule(child, nil), cycle.NewSchedule(parent, nil)
	today, compared := child.Timezone.Day(time.Now()), false
	met = true
	for day := today; met && day < today+400; day++ {
		from, to := child.Timezone.Start(day), child.Timezone.Start(day+1)
		if _, fires := ours.Last(from, to); !fires {
			continue
		} else if _, met = theirs.Last(from, to); met && !compared { // the times of day are the same on every day
			compared, met = true, !slices.ContainsFunc(ours.Fires(from, to), func(at time.Time) bool { return theirs.Fires(at, at.Add(time.Second)) == nil })
		}
	}
	c.meetings[pair] = met
	return met
}
