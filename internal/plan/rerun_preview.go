package plan

import (
	"cmp"
	"fmt"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/words"
)

// RerunPreview says what a rerun will do, and what a person should know of that.
type RerunPreview struct {
	Jobs []job.Target // those that are rerun

	roots    RerunRoots
	affected Affected
	reopened map[job.ID]*ReachedJob
	blocked  []string
}

// NewRerunPreview is followed by AddParent for each parent of each of its Jobs.
func NewRerunPreview(roots RerunRoots, affected Affected) *RerunPreview {
	p := &RerunPreview{Jobs: Targets(affected.Rerun), roots: roots, affected: affected, reopened: map[job.ID]*ReachedJob{}}
	for _, j := range slices.Concat(affected.Rerun, affected.Revived) {
		p.reopened[j.ID] = j
	}
	return p
}

// IsReopened reports whether the rerun puts a parent back to waiting.
func (p *RerunPreview) IsReopened(parent job.Parent) bool { return p.reopened[parent.Job.ID] != nil }

// AddParent notes a parent that will still block its child after the rerun.
func (p *RerunPreview) AddParent(child job.ID, parent job.Parent) {
	if parent.Effect() == job.Blocks && !p.IsReopened(parent) {
		state := cmp.Or(parent.Absence.Explain(), "is "+string(parent.Status))
		entry := fmt.Sprintf("%s (parent %s %s)", p.reopened[child].Name(), parent.Name(), state)
		p.blocked = append(p.blocked, entry)
	}
}

// Result says what the rerun will do.
func (p *RerunPreview) Result() apitypes.ActionResult {
	result := apitypes.ActionResult{Jobs: p.Jobs, Revived: Targets(p.affected.Revived), Warnings: []string{}}
	warn := func(text string, jobs []job.Target) {
		if len(jobs) > 0 {
			result.Warnings = append(result.Warnings, text+job.Names(jobs))
		}
	}

	leftOut := slices.Concat(p.roots.leftOut, Targets(p.affected.leftOut))
	job.SortByTime(leftOut)
	var frozen, notRedone []job.Target
	for _, j := range slices.CompactFunc(leftOut, func(a, b job.Target) bool { return a.ID == b.ID }) {
		if j.TaskFrozen {
			frozen = append(frozen, j)
		} else if !j.TaskRedoable { // any other is another team's
			notRedone = append(notRedone, j)
		}
	}
	warn("left as they are, since their tasks are frozen: ", frozen)
	warn("left as they are, since their tasks have backfill: false; to run one again, name it: ", notRedone)
	warn("left as they are, since only jobs of tasks with backfill: false make them stale: ", p.roots.unmendable)
	warn("left out, since another job of their slot has succeeded since: ", p.roots.mended)

	var excepted []job.Target
	for _, j := range result.Jobs {
		if j.TaskFrozen {
			excepted = append(excepted, j)
		}
	}
	warn("these will run though their tasks are frozen: ", excepted)
	if p.blocked != nil {
		const text = "these will be upstream_failed until the parent has a success too: "
		result.Warnings = append(result.Warnings, text+words.List(p.blocked, 10))
	}
	warn("these slots have further jobs that are left out, since each is rerun once, and never in a killed backfill: ", p.roots.duplicates)
	return result
}

// StaleCount counts the succeeded jobs that a rerun leaves on old input.
type StaleCount struct {
	// Spans are the times that are made again.
	Spans []job.TaskSpan
	Count int

	redone map[taskSecond]bool
}

// NewStaleCount takes the jobs that run again. It is followed by Add for each succeeded job below its Spans.
func NewStaleCount(reopened ...[]job.Target) *StaleCount {
	c := &StaleCount{redone: map[taskSecond]bool{}}
	for _, list := range reopened {
		for _, j := range list {
			if j.Kind != job.Manual {
				c.redone[secondOf(j.TaskID, j.ScheduledAt)] = true
				c.Spans = append(c.Spans, job.TaskSpan{Task: j.TaskID, Span: cycle.Through(j.ScheduledAt, j.ScheduledAt)})
			}
		}
	}
	return c
}

// Add counts a job, unless it runs again itself.
func (c *StaleCount) Add(below job.TaskTime) {
	if !c.redone[secondOf(below.Task, below.At)] {
		c.Count++
	}
}
