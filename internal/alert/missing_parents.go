package alert

import (
	"context"
	"fmt"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/store"
)

const mostBlockedJobs = 10

// watchMissingParents tells of the jobs that a parent with no job has blocked. No job has failed for their sake,
// so nothing else would.
func (w *Watcher) watchMissingParents(ctx context.Context, now time.Time) error {
	groups, err := w.Store.UntoldMissingParents(ctx, now, w.Repeat, mostBlockedJobs)
	if err != nil {
		return err
	}
	for _, group := range groups {
		a := missingParentAlert(group, now, w.Repeat).to(group.Topic, group.Channels)
		if err := w.addNotes(ctx, &a, a.Job.Task, group.Channels); err != nil {
			return err
		}
		if err := w.Store.Raise(ctx, w.finish(a, now)); err != nil {
			return err
		}
	}
	return nil
}

func missingParentAlert(group store.JobsWithoutParents, now time.Time, repeat time.Duration) *draft {
	first := &group.First[0].AlertJob
	d := &draft{Alert: apitypes.Alert{
		Key: fmt.Sprintf("parent_missing-%d-%d", first.ID, now.Truncate(repeat).Unix()), Event: apitypes.ParentMissing,
		Title: first.Name() + " is blocked, since a parent has no job", Job: first, Blocked: group.Count,
	}}
	if group.Count > 1 {
		d.Title = fmt.Sprintf("%s and %d more are blocked, since their parents have no jobs", first.Name(), group.Count-1)
	}
	for _, blocked := range group.First {
		d.say("%s: %s.", blocked.Name(), blocked.Reason)
	}
	if more := group.Count - len(group.First); more > 0 {
		d.say("There are %d more, which `taierd jobs --status upstream_failed` lists.", more)
	}
	return d
}
