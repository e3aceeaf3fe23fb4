package alert

import (
	"context"
	"fmt"
	"time"

	"taierd/internal/alert/policy"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/forecast"
	"taierd/internal/store"
)

// watchOverruns tells of the jobs that hold up their tasks and have run far too long, once in each Repeat.
func (w *Watcher) watchOverruns(ctx context.Context, now time.Time) error {
	var blocking []policy.BlockingJob
	err := w.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) (err error) {
		blocking, err = tx.BlockingJobs(ctx, policy.LeastOverrun)
		return err
	})
	if err != nil || len(blocking) == 0 {
		return err
	}
	told, err := w.Store.TopicsSince(ctx, now.Add(-w.Repeat))
	if err != nil {
		return err
	}
	for _, blocker := range blocking {
		topic := fmt.Sprint(apitypes.JobOverrun, " ", blocker.Job.Task)
		if told[topic] || !blocker.Overruns(now) {
			continue
		}
		told[topic] = true
		a := overrunAlert(blocker, now, w.Repeat).to(topic, blocker.Channels)
		if err := w.addNotes(ctx, &a, blocker.Job.Task, blocker.Channels); err != nil {
			return err
		}
		if err := w.Store.Raise(ctx, w.finish(a, now)); err != nil {
			return err
		}
	}
	return nil
}

func overrunAlert(b policy.BlockingJob, now time.Time, repeat time.Duration) *draft {
	took := now.Sub(b.Since)
	rounded := cycle.Duration(took.Round(time.Second))
	state := fmt.Sprintf("has run for %s", rounded)
	advice := "A timeout on the task would do that by itself."
	if b.Retrying {
		state = fmt.Sprintf("began %s ago and awaits a retry", rounded)
		advice = "Fewer retries, or a shorter retry_delay, would end it sooner."
	}
	d := &draft{Alert: apitypes.Alert{
		Key: fmt.Sprintf("overrun-%d-%d-%d", b.Job.ID, b.Reruns, took/repeat), Event: apitypes.JobOverrun, Job: &b.Job,
		Incident: fmt.Sprintf("overrun-%d-%d", b.Job.ID, b.Reruns),
		Title:    fmt.Sprintf("%s %s, and holds up its task's next job", b.Job.Name(), state),
	}}
	if len(b.Recent) > 0 {
		usual := max(forecast.Usual(b.Recent).Round(time.Second), time.Second)
		d.say("Its task usually takes %s.", cycle.Duration(usual))
	} else {
		d.say("Its task has never succeeded, so it has no usual time.")
	}
	d.sayOwner(b.Owner)
	d.say("\n`taierd logs %d` shows its output, and `taierd kill %[1]d` ends it. %s", b.Job.ID, advice)
	return d
}
