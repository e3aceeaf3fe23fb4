package alert

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"taierd/internal/alert/policy"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/words"
)

func (w *Watcher) watchCluster(ctx context.Context, now time.Time) error {
	problems, err := w.Store.ClusterProblems(ctx, w.TriggerDay(now))
	for _, problem := range problems {
		if problem.Due(now, w.Graces) {
			a := clusterAlert(problem, now).to(string(problem.Event)+" "+problem.Subject, w.ClusterChannels())
			err = errors.Join(err, w.Store.RaiseClusterProblem(ctx, w.finish(a, now), problem))
		}
	}
	return errors.Join(err, w.watchMissedDays(ctx, now))
}

// watchMissedDays raises one alert for all the days of an outage.
func (w *Watcher) watchMissedDays(ctx context.Context, now time.Time) error {
	missed, err := w.Store.MissedDays(ctx)
	if missed == nil {
		return err
	}
	key := fmt.Sprintf("%s-%s-%s", apitypes.DaysMissed, missed.First, missed.Last)
	d := &draft{Alert: apitypes.Alert{Key: key, Event: apitypes.DaysMissed}}
	d.Title = fmt.Sprintf("An outage has left %s with no jobs, from %s to %s", words.Count(missed.Count, "day"), missed.First, missed.Last)
	d.say("They lie further back than outage_days, so they were not built. Jobs that depend on them are blocked.")
	if len(missed.WithDeadlines) > 0 {
		d.say("No deadline was checked on those days. These tasks have one: %s.", words.List(missed.WithDeadlines, mostDeadlines))
	}
	d.say("\n`%s` runs what they lack, and then what that blocks.", missed.Backfill(w.Store.Zone()))
	channels := slices.Compact(slices.Sorted(slices.Values(slices.Concat(w.ClusterChannels(), missed.TaskChannels))))
	return w.Store.RaiseMissedDays(ctx, w.finish(d.to(string(apitypes.DaysMissed), channels), now), *missed)
}

func clusterAlert(p policy.ClusterProblem, now time.Time) *draft {
	wording := describeProblem(p)
	key := fmt.Sprintf("%s-%x-%d", p.Event, p.Subject, p.Since.UnixMilli())
	if p.Over {
		d := &draft{Alert: apitypes.Alert{Key: "recovered-" + key, Incident: key, Event: apitypes.Recovered, Title: wording.titleWhenOver}}
		d.say("That ends this, after %s: %s.", cycle.Duration(now.Sub(p.Since).Round(time.Second)), wording.title)
		return d
	}
	d := &draft{Alert: apitypes.Alert{Key: key, Event: p.Event, Title: wording.title}}
	d.say("%s", wording.text)
	return d
}

type problemWording struct{ title, titleWhenOver, text string }

func describeProblem(p policy.ClusterProblem) problemWording {
	switch p.Event {
	case apitypes.NoMaster:
		return problemWording{
			title:         "The cluster has no master",
			titleWhenOver: "The cluster has a master again",
			text:          "Jobs run on, but no day is built and no edit reaches its jobs. Check ZooKeeper, and the nodes' logs.",
		}
	case apitypes.NodeLost:
		return problemWording{
			title:         "Node " + p.Subject + " is lost",
			titleWhenOver: "Node " + p.Subject + " is back",
			text: "Its lease ran out. The jobs that it ran start again elsewhere " +
				"if their tasks have retries or on_lost: retry, and otherwise fail.",
		}
	case apitypes.DiskLow:
		return problemWording{
			title:         "Node " + p.Subject + " is short of disk",
			titleWhenOver: "Node " + p.Subject + " has enough disk again",
			text: "It runs jobs, but stores no logs, because " + p.Detail + ".\n" +
				"Free some space, or lower keep_logs and run `taierd purge`.",
		}
	case apitypes.BuildPartial:
		return problemWording{
			title:         p.Subject + " is only partly built",
			titleWhenOver: p.Subject + " is wholly built",
			text: fmt.Sprintf("Tasks that could not be built: %d in all, such as %s\n", p.Count, p.Detail) +
				"The rest run, and these are tried again. `taierd status` lists them.",
		}
	}
	return problemWording{
		title:         "The build of " + p.Subject + " is overdue",
		titleWhenOver: p.Subject + " is built",
		text:          "None of its jobs can run until it is built. `taierd status` shows the master and the builds.",
	}
}
