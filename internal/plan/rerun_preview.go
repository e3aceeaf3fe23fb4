package plan

import (
	"fmt"
	"slices"

	"taierd/internal/apitypes"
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
		entry := fmt.Sprintf("%s (parent %s is %s)", p.reopened[child].Name(), parent.Name(), parent.Status)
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

	frozen := slices.Concat(p.roots.frozen, Targets(p.affected.frozen))
	job.SortByTime(frozen)
	frozen = slices.CompactFunc(frozen, func(a, b job.Target) bool { return a.ID == b.ID })
	warn("left as they are, since their tasks are frozen: ", frozen)

	var excepted []job.Target
	for _, j := range result.Jobs {
		if j.TaskFrozen {
			excepted = append(excepted, j)
		}
	}
	warn("these will run though their tasks are frozen: ", excepted)
	if p.blocked != nil {
		const text = "these will be upstream_failed until the parent is rerun or marked too: "
		result.Warnings = append(result.Warnings, text+words.List(p.blocked, 10))
	}
	warn("left out, since their backfill was killed or another job of their slot is rerun: ", p.roots.duplicates)
	return result
}
