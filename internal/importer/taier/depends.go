package taier

import (
	"fmt"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

// The values of selfReliance, which say what earlier job a job also waits for.
const (
	reliesOnNone = iota
	reliesOnOwnSuccess
	reliesOnParentsSuccess
	reliesOnOwnEnd
	reliesOnParentsEnd
)

// depends carries over a task's parents and its selfReliance.
func (c *converter) depends(s *source) (depends []task.Dependency) {
	needsOwnPrevious := s.selfReliance == reliesOnOwnSuccess || s.selfReliance == reliesOnOwnEnd
	needsParentsPrevious := s.selfReliance == reliesOnParentsSuccess || s.selfReliance == reliesOnParentsEnd
	var rule job.Rule
	if s.selfReliance == reliesOnOwnEnd || s.selfReliance == reliesOnParentsEnd {
		rule = job.RuleEnded
		c.Note(noteEnded, "%s", s.newName)
	}
	var newlyAwaited []string
	hasParentInWorkflow := false
	for _, id := range s.parents {
		parent := c.sources[id]
		if parent == nil {
			c.Note(noteGone, "%s: task %d", s.newName, id)
			continue
		}
		if parent == s.workflow || parent.workflow == s {
			continue // the workflow's start and end stand for these edges
		}
		depends = append(depends, task.Dependency{Task: parent.newName})
		hasParentInWorkflow = hasParentInWorkflow || parent.workflow == s.workflow
		if needsParentsPrevious {
			depends = append(depends, task.Dependency{Task: parent.newName, Match: cycle.Previous, Rule: rule})
			c.Note(noteUpstream, "%s: %s", s.newName, parent.newName)
		}
		if !c.taierWaited(s.Timing, parent.Timing) {
			newlyAwaited = append(newlyAwaited, parent.newName)
		}
	}
	if newlyAwaited != nil {
		c.Note(noteWaits, "%s: %s", s.newName, words.List(newlyAwaited, task.MaxParents))
	}
	if needsOwnPrevious {
		depends = append(depends, task.Dependency{Task: s.newName, Match: cycle.Previous, Rule: rule})
	}
	if s.workflow != nil && !hasParentInWorkflow {
		depends = append(depends, task.Dependency{Task: s.workflow.startName})
	}
	return depends
}

// schedulePair holds the crons and the window of a child and of its parent, as text.
type schedulePair struct{ child, parent string }

// taierWaited reports whether each job of a child already waited for its parent in Taier, which draws an edge only
// between jobs of the same time. The tasks' first and last days are left out of account.
func (c *converter) taierWaited(child, parent cycle.Timing) bool {
	pair := schedulePair{
		child:  fmt.Sprint(child.Schedule, child.Between),
		parent: fmt.Sprint(parent.Schedule, parent.Between),
	}
	if pair.child == pair.parent || parent.Schedule == nil {
		return true
	}
	waited, known := c.waited[pair]
	if !known {
		waited = firesWhenever(withoutDates(parent), withoutDates(child))
		c.waited[pair] = waited
	}
	return waited
}

func withoutDates(timing cycle.Timing) *cycle.Schedule {
	timing.Start = nil
	timing.End = nil
	return cycle.NewSchedule(timing, nil)
}

// firesWhenever reports whether parent fires at each time that child does, over the next 400 days.
func firesWhenever(parent, child *cycle.Schedule) bool {
	zone := child.Zone()
	today := zone.Day(time.Now())
	timesCompared := false
	for day := today; day < today+400; day++ {
		from, to := zone.Start(day), zone.Start(day+1)
		if _, childFires := child.Last(from, to); !childFires {
			continue
		}
		if _, parentFires := parent.Last(from, to); !parentFires {
			return false
		}
		if timesCompared {
			continue // the times of day are the same on every day
		}
		for _, at := range child.Fires(from, to) {
			if parent.Fires(at, at.Add(time.Second)) == nil {
				return false
			}
		}
		timesCompared = true
	}
	return true
}
