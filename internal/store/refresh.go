package store

import (
	"context"
	"slices"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/plan"
)

// refreshStale writes the edits that a round's stale candidates need, so that they wait for no builder.
// It reports whether any was put off to the next round.
func (tx DealTx) refreshStale(ctx context.Context, round *job.Round) (putOff bool, _ error) {
	stale := slices.DeleteFunc(slices.Clone(round.Candidates), func(c *job.Candidate) bool { return !c.Stale || round.Early(c) })
	if len(stale) == 0 {
		return false, nil
	}
	blueprints, err := tx.Blueprints(ctx, column(stale, func(c *job.Candidate) job.TaskID { return c.Task }))
	if err != nil {
		return false, err
	}
	backfills := map[job.BackfillID]*plan.BackfillScope{}
	for _, c := range stale {
		if c.Backfill != 0 && backfills[c.Backfill] == nil {
			if backfills[c.Backfill], err = tx.backfillScope(ctx, c.Backfill); err != nil {
				return false, err
			}
		}
	}

	byDay, later := plan.Replan(stale, blueprints, backfills)
	round.Candidates = slices.DeleteFunc(round.Candidates, func(c *job.Candidate) bool { return later[c.ID] })
	for day, jobs := range byDay {
		if err := tx.refreshDay(ctx, day, jobs); err != nil {
			return false, err
		}
	}
	return len(later) > 0, nil
}

func (tx DealTx) refreshDay(ctx context.Context, day cycle.Day, jobs []plan.StaleJob) error {
	digests, err := tx.edgeDigests(ctx, day, column(jobs, func(j plan.StaleJob) job.ID { return j.Candidate.ID }))
	if err != nil {
		return err
	}
	var edits []plan.JobEdit
	for _, j := range jobs {
		edit, fits := j.Edit(digests[j.Candidate.ID])
		if !fits {
			continue
		}
		if edit.Rewire {
			ours, err := tx.try(ctx, lockEdges)
			if err != nil {
				return err
			}
			if !ours {
				j.Candidate.EdgesBusy = true
				continue
			}
		}
		if edit.Needed() {
			edits = append(edits, edit)
		}
		j.Refresh(edit)
	}
	if edits == nil {
		return nil
	}
	if err := tx.editEdges(ctx, day, edits); err != nil {
		return err
	}
	return tx.editJobs(ctx, day, edits)
}
