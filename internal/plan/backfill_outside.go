package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/words"
)

// This file works out what lies around a backfill: the parents that it needs, and the jobs that it leaves stale.

// OutsideParents returns the parents that the backfill has no job for, the earliest first.
func (p *BackfillPlanner) OutsideParents() []job.TaskTime {
	return slices.SortedFunc(maps.Keys(p.outside), func(a, b job.TaskTime) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Task, b.Task))
	})
}

// AddOutsideParent takes one of OutsideParents that has no success.
func (p *BackfillPlanner) AddOutsideParent(parent job.Parent) {
	p.neverRan.note(parent)
	if parent.Status.Broken() {
		p.brokenParents = append(p.brokenParents, parent.Name())
	}
}

// AddJobBelow takes a succeeded job that has read one of the backfill's times, directly or not.
func (p *BackfillPlanner) AddJobBelow(below job.TaskTime) {
	if !p.Spans[below.Task].Holds(below.At) {
		p.Plan.Stale++
	}
}

// Finish completes the plan. It returns the times that are to count as succeeded.
func (p *BackfillPlanner) Finish(ctx context.Context) (assumed []job.TaskSpan, _ error) {
	if p.brokenParents != nil {
		const text = "these parents outside it did not succeed, and block the jobs that need them to: "
		p.note(text + words.List(p.brokenParents, 5))
	}
	blocked := newBlockedJobs(p.owned)
	lacking := neverRan{}
	timelines := map[job.TaskID]cycle.Timeline{}
	if len(p.neverRan) > 0 {
		p.addOwnFirsts()
		err := p.eachJob(ctx, func(b *Blueprint, _ cycle.Day, instance cycle.Instance) error {
			parents := p.neverRan.blocking(b, instance, p.firsts)
			for _, parent := range parents {
				lacking.note(parent)
				nth := slices.IndexFunc(b.Depends, func(on Dependency) bool { return on.Parent == parent.Task })
				timelines[parent.Task] = b.Upstreams[nth].Timeline
			}
			if !p.Request.AssumeDone {
				blocked.add(b.Name, b.Timeline.ZoneAt(instance.At), instance.At, parents)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	p.Plan.Blocked = blocked.result()
	times := p.listMissing(lacking)
	if !p.Request.AssumeDone {
		return nil, nil
	}
	for _, id := range slices.Sorted(maps.Keys(times)) {
		assumed = append(assumed, job.SpansOf(id, timelines[id].SpansOf(times[id]))...)
	}
	return assumed, nil
}

// addOwnFirsts counts the backfill's own jobs among their tasks' first.
func (p *BackfillPlanner) addOwnFirsts() {
	for _, id := range p.Tasks {
		own, _, found := p.firstAndLast(id)
		if found && p.firsts.StartsChain(job.TaskTime{Task: id, At: own}) {
			p.firsts[id] = own
		}
	}
}

// listMissing puts some parents in the plan, and returns their times by task.
func (p *BackfillPlanner) listMissing(lacking neverRan) map[job.TaskID][]time.Time {
	const mostListed = 100
	parents := slices.SortedFunc(maps.Values(lacking), func(a, b job.Parent) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Task, b.Task))
	})
	p.Plan.MissingCount = len(parents)
	times := map[job.TaskID][]time.Time{}
	for i, parent := range parents {
		times[parent.Task] = append(times[parent.Task], parent.At)
		if i < mostListed {
			p.Plan.Missing = append(p.Plan.Missing, parent.Name())
		}
	}
	return times
}
