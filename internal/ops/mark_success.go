package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/refusal"
	"taierd/internal/store"
	"taierd/internal/words"
)

func markedBy(by access.Caller, note string) job.Reason {
	return job.Reason{Code: job.ReasonMarked, Actor: string(by.Actor), Note: words.Line(note)}
}

// MarkSuccess makes a job succeeded without running it, and revives what it blocked.
// For a stale job, it says that its output is good as it is. Any job that has succeeded may be given results.
func (o *Ops) MarkSuccess(
	ctx context.Context, by access.Caller, ref string, request apitypes.MarkRequest,
) (apitypes.ActionResult, error) {
	result := apitypes.NewActionResult()
	selected, err := o.resolve(ctx, by, access.MarkSuccess, apitypes.Selection{Jobs: []string{ref}})
	if err != nil {
		return result, err
	}
	reason := markedBy(by, request.Reason)
	given, masked := request.Results.Masked(o.Secrets.Mask)
	if masked != nil {
		return result, refusal.Invalid(fmt.Sprintf("the result %s holds a secret, and anyone may read results", masked[0]))
	}
	below := reopening{marking: true}
	err = o.Store.WithHistoryLock(ctx, func(tx store.HistoryTx) error {
		targets, err := selected.read(ctx, tx.ReadTx)
		if err != nil {
			return err
		}
		version, err := tx.TaskVersion(ctx, targets[0].Task, 0)
		if err != nil {
			return err
		}
		warnings, err := plan.CheckMarkResults(targets[0], &version.Spec, given)
		if err != nil {
			return err
		}
		result.Warnings = append(result.Warnings, warnings...)
		stale, err := isStale(ctx, tx.ReadTx, targets[0])
		if err != nil {
			return err
		}
		switch {
		case stale:
			result.Jobs = targets
			err = tx.AcceptStale(ctx, job.Keys(targets), reason)
		case targets[0].Was == job.Succeeded && len(given) > 0:
			result.Jobs = targets
		default:
			check := func(targets []job.Target) error { return plan.CheckMarkSuccess(targets[0]) }
			result.Jobs, err = mark(ctx, tx, &below, targets, reason, check)
		}
		if err != nil {
			return err
		}
		detail := reason.Note
		if len(given) > 0 {
			if err := tx.GiveResults(ctx, targets[0].Key(), given); err != nil {
				return err
			}
			detail = strings.TrimPrefix(detail+"; results "+strings.Join(slices.Sorted(maps.Keys(given)), " "), "; ")
		}
		change := selected.change(result.Jobs)
		change.Detail = detail
		return tx.Audit(ctx, change)
	})
	result.Revived = below.revived()
	return result, err
}

func isStale(ctx context.Context, tx store.ReadTx, target job.Target) (bool, error) {
	if target.Was != job.Succeeded {
		return false, nil
	}
	because, err := tx.StaleBecause(ctx, target.ID)
	return because != "", err
}

// mark returns the jobs as it last found them. It checks them twice, since they may move until it stops all jobs.
func mark(
	ctx context.Context, tx store.HistoryTx, below *reopening, targets []job.Target, reason job.Reason, check func([]job.Target) error,
) ([]job.Target, error) {
	if err := check(targets); err != nil {
		return nil, err
	}
	if err := below.walkFrom(ctx, tx.ReadTx, job.Keys(targets), plan.EffectRerun); err != nil {
		return nil, err
	}
	stopped, err := below.reopenEnded(ctx, tx)
	if err != nil {
		return nil, err
	}
	marked := below.plan.Marked()
	if err := check(marked); err != nil {
		return nil, err
	}
	marked = slices.DeleteFunc(marked, func(t job.Target) bool { return !job.MarkSuccess.Allows(t.Was) })
	if err := stopped.MarkSucceeded(ctx, job.Keys(marked), reason); err != nil {
		return nil, err
	}
	return marked, below.reopenRest(ctx, stopped)
}

// MarkRange has a task's scheduled times in a range count as succeeded, whether or not they have jobs, and revives
// what they blocked.
func (o *Ops) MarkRange(
	ctx context.Context, by access.Caller, name string, request apitypes.MarkRangeRequest,
) (apitypes.ActionResult, error) {
	r := &rangeMark{
		request: request, reason: markedBy(by, request.Reason), below: reopening{marking: true}, result: apitypes.NewActionResult(),
	}
	err := by.Authorize(access.MarkSuccess)
	if err != nil {
		return r.result, err
	}
	if r.task, err = o.names().FindTask(ctx, name); err != nil {
		return r.result, err
	}
	if err := by.AuthorizeOn(access.MarkSuccess, r.task.Name); err != nil {
		return r.result, err
	}
	err = o.Store.WithHistoryLock(ctx, func(tx store.HistoryTx) error {
		if err := r.write(ctx, tx); err != nil {
			return err
		}
		target := fmt.Sprintf("%s --from %s --to %s", r.task.Name, request.From, request.To)
		return tx.Audit(ctx, store.Change{
			By: by.Actor, Action: access.MarkSuccess, Target: target, Detail: r.reason.Note, Tasks: []job.TaskID{r.task.ID},
		})
	})
	if err != nil {
		return r.result, err
	}
	// The mark stands even if this fails, and a node then follows it up within a second.
	revived, _ := o.FollowUpResults(ctx)
	r.result.Revived = append(r.below.revived(), revived...)
	job.SortByTime(r.result.Revived)
	return r.result, nil
}

// rangeMark is a mark of a range that is under way.
type rangeMark struct {
	request apitypes.MarkRangeRequest
	task    job.TaskInfo
	reason  job.Reason
	below   reopening
	result  apitypes.ActionResult
}

func (r *rangeMark) write(ctx context.Context, tx store.HistoryTx) error {
	now, err := tx.Now(ctx)
	if err != nil {
		return err
	}
	timeline, err := tx.Timeline(ctx, r.task.ID)
	if err != nil {
		return err
	}
	spans, err := plan.MarkedSpans(r.request, r.task, timeline, now)
	if err != nil {
		return err
	}
	times, err := plan.MarkedTimes(spans, timeline)
	if err != nil {
		return err
	}
	unsuccessful := 0
	if err := tx.EachWithoutSuccess(ctx, times, func(job.Parent) { unsuccessful++ }); err != nil {
		return err
	}
	targets, err := tx.ResultsIn(ctx, spans)
	if err != nil {
		return err
	}
	r.result.Assumed = max(unsuccessful-len(targets), 0)

	stale, err := tx.StaleIn(ctx, spans)
	if err != nil {
		return err
	}
	// One that has skipped itself is among the targets, and is marked with those.
	stale = slices.DeleteFunc(stale, func(t job.Target) bool { return t.Was != job.Succeeded })
	if err := tx.AcceptStale(ctx, job.Keys(stale), r.reason); err != nil {
		return err
	}
	if err := tx.MarkPurged(ctx, spans); err != nil {
		return err
	}
	if err := tx.AssumeSuccess(ctx, spans, "it was "+r.reason.String()); err != nil {
		return err
	}
	check := func(targets []job.Target) error { return plan.CheckMarkRange(timeline, times, targets) }
	marked, err := mark(ctx, tx, &r.below, targets, r.reason, check)
	r.result.Jobs = append(r.result.Jobs, slices.Concat(stale, marked)...)
	job.SortByTime(r.result.Jobs)
	return err
}
