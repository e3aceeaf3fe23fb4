package alert

import (
	"context"
	"fmt"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/forecast"
	"taierd/internal/store"
)

// watchOverruns tells of the jobs that hold up their tasks and have run far too long, once in each Repeat.
func (w *Watcher) watchOverruns(ctx context.Context, now time.Time) error {
	holdups, err := w.Store.Holdups(ctx, forecast.LeastOverrun)
	if err != nil || len(holdups) == 0 {
		return err
	}
	told, err := w.Store.Topics(ctx, now.Add(-w.Repeat))
	if err != nil {
		return err
	}
	for _, h := range holdups {
		topic := fmt.Sprint(store.JobOverrun, " ", h.Job.Task)
		if _, limit := forecast.Overrun(h.Recent); now.Sub(h.Since) < limit || told[topic] {
			continue
		}
		a := overrunAlert(h, now, w.Repeat)
		a.Topic, a.Channels, told[topic] = topic, h.Channels, true
		if err := w.Store.Raise(ctx, w.finish(a, now)); err != nil {
			return err
		}
	}
	return nil
}

func overrunAlert(h store.Holdup, now time.Time, repeat time.Duration) store.Outgoing {
	took := now.Sub(h.Since)
	state, advice := "has run for %s", "A timeout on the task would do that by itself."
	if h.Retrying {
		state, advice = "began %s ago and awaits a retry", "Fewer retries, or a shorter retry_delay, would end it sooner."
	}
	state = fmt.Sprintf(state, cycle.Duration(took.Round(time.Second)))
	d := draft{Alert: store.Alert{
		Key: fmt.Sprintf("overrun-%d-%d-%d", h.Job.ID, h.Reruns, took/repeat), Event: store.JobOverrun, Job: &h.Job,
		Title: fmt.Sprintf("%s %s, and holds up its task's next job", h.Job.Name(), state),
	}}
	if usual, _ := forecast.Overrun(h.Recent); len(h.Recent) > 0 {
		d.say("Its task usually takes %s.", cycle.Duration(max(usual.Round(time.Second), time.Second)))
	} else {
		d.say("Its task has never succeeded, so it has no usual time.")
	}
	d.sayOwner(h.Owner)
	d.say("\n`taierd logs %d` shows its output, and `taierd kill %[1]d` ends it. %s", h.Job.ID, advice)
	return d.done()
}
