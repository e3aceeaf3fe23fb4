package alert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/forecast"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/store"
)

const (
	tick = time.Second
	// forecastInterval is how often it looks ahead while no job ends and nothing is changed.
	forecastInterval = 5 * time.Second
	incidentsPerPass = 100
)

// Watcher raises alerts, and keeps the dealer's order in step with the forecast. Every
// node runs one, and that of the oldest live node does the work.
type Watcher struct {
	Store      *store.Store
	Forecaster *Forecaster
	Secrets    *secret.Vault
	URL        string // of the console
	// Repeat is the least time between alerts of one cause.
	Repeat time.Duration
	// ClusterChannels hear of the master, the nodes and the builds.
	ClusterChannels []string
	// Graces are how long a trouble may last before it is told.
	Graces     map[store.Event]time.Duration
	TriggerDay func(now time.Time) cycle.Day
	Log        *slog.Logger

	changes int64
	looked  time.Time // ahead
	ranked  *forecast.Forecast
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context, session store.Session) {
	var outage store.Outage
	for {
		err := w.Pass(ctx, session)
		if err == nil {
			outage.Succeed()
		} else if ctx.Err() == nil && !store.Unavailable(err) && outage.Fail(err) {
			w.Log.Error("watching for alerts failed, and is being retried", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(tick):
		}
	}
}

// Pass raises what is due, if the session is the watcher.
func (w *Watcher) Pass(ctx context.Context, session store.Session) error {
	watch, err := w.Store.Watch(ctx, session)
	if err != nil || !watch.Ours {
		return err
	}
	return errors.Join(w.watchCluster(ctx, watch.Now), w.watchJobs(ctx, watch))
}

func (w *Watcher) watchJobs(ctx context.Context, watch store.Watch) error {
	if err := w.Store.JudgeDeadlines(ctx); err != nil {
		return err
	}
	if !watch.Endings && watch.Changes == w.changes && watch.Now.Sub(w.looked).Abs() < forecastInterval {
		return nil
	}
	// The forecast comes first, so that it holds no failure that is still to be told.
	// Without one, failures and misses are told all the same.
	f, forecastErr := w.Forecaster.Recent(ctx, 5*time.Second)
	if f == nil {
		f = forecast.Make(&forecast.Graph{})
	}
	if err := w.Store.TakeEndings(ctx); err != nil {
		return err
	}
	if err := w.watchOverruns(ctx, watch.Now); err != nil {
		return err
	}
	incidents, err := w.Store.DueIncidents(ctx, w.Repeat, incidentsPerPass)
	for _, i := range incidents {
		err = errors.Join(err, w.tellIncident(ctx, watch.Now, i, f))
	}
	if err != nil {
		return err
	}
	if len(incidents) < incidentsPerPass {
		if err := w.watchDeadlines(ctx, watch.Now, f); err != nil {
			return err
		}
		w.changes, w.looked = watch.Changes, watch.Now
	} else {
		w.looked = time.Time{}
	}
	if f != w.ranked {
		if err := w.Store.Rank(ctx, f.Graph); err != nil {
			return err
		}
		w.ranked = f
	}
	return forecastErr
}

func (w *Watcher) watchDeadlines(ctx context.Context, now time.Time, f *forecast.Forecast) error {
	missed, err := w.Store.UntoldMisses(ctx)
	if err != nil {
		return err
	}
	if err := w.tellThreats(ctx, now, store.DeadlineMissed, missed, f); err != nil {
		return err
	}
	// A forecast from just after a warning may have been begun before its cause.
	if err := w.Store.Reassure(ctx, f.Now.Time().Add(-time.Minute), f.OnTime); err != nil {
		return err
	}
	var ids []job.ID
	for id, outlook := range f.Deadlines {
		if outlook.AtRisk() {
			ids = append(ids, id)
		}
	}
	if ids == nil {
		return nil
	}
	atRisk, err := w.Store.Unwarned(ctx, ids)
	if err != nil {
		return err
	}
	return w.tellThreats(ctx, now, store.DeadlineAtRisk, atRisk, f)
}

// tellThreats raises one alert for each root cause. Those of a task or a queue that has had one within Repeat wait, and are told together.
func (w *Watcher) tellThreats(ctx context.Context, now time.Time, event store.Event, threats []store.Threat, f *forecast.Forecast) error {
	if len(threats) == 0 {
		return nil
	}
	told, err := w.Store.Topics(ctx, now.Add(-w.Repeat))
	if err != nil {
		return err
	}
	var causes []cause
	groups := map[string][]store.Threat{}
	for _, t := range threats {
		c := causeOf(t, f)
		if groups[c.topic()] == nil {
			causes = append(causes, c)
		}
		groups[c.topic()] = append(groups[c.topic()], t)
	}
	for _, c := range causes {
		group := groups[c.topic()]
		a := threatAlert(event, c, group, f)
		for _, t := range group {
			a.Channels = union(a.Channels, t.Channels)
		}
		if a.Topic = fmt.Sprint(event, " ", c.topic(), " ", a.Channels); !told[a.Topic] {
			if err := w.Store.RaiseThreats(ctx, w.finish(a, now), group); err != nil {
				return err
			}
		}
	}
	return nil
}

// cause is what holds a deadline up: a job, or the queue in which that waits.
type cause struct {
	root  store.AlertJob
	queue string
}

func causeOf(t store.Threat, f *forecast.Forecast) cause {
	if d := f.Deadline(t.JobID, 0); d != nil {
		return cause{store.AlertJob{ID: d.Root.JobID, Task: d.Root.Task, ScheduledAt: d.Root.ScheduledAt, Timezone: d.Root.Timezone}, d.Queue}
	}
	return cause{root: store.AlertJob{ID: t.JobID, Task: t.Task, ScheduledAt: t.ScheduledAt, Timezone: t.Timezone}}
}

func (c cause) topic() string {
	if c.queue != "" {
		return "queue " + c.queue
	}
	return c.root.Task
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (w *Watcher) tellIncident(ctx context.Context, now time.Time, i store.Incident, f *forecast.Forecast) error {
	damage, err := w.Store.Damage(ctx, i.Failed)
	if err != nil {
		return err
	}
	a := failureAlert(i, damage, f)
	if i.Recovered {
		a, damage = recoveryAlert(i, damage.Blocked), store.Damage{}
	}
	a.Topic, a.Channels = fmt.Sprint("task ", i.Task), union(i.Channels, damage.Channels)
	return w.Store.RaiseIncident(ctx, w.finish(a, now), i, damage.Threats, w.Repeat)
}

func (w *Watcher) watchCluster(ctx context.Context, now time.Time) error {
	troubles, err := w.Store.Troubles(ctx, w.TriggerDay(now))
	for _, t := range troubles {
		if t.Over || now.Sub(t.Since) >= w.Graces[t.Event] {
			a := troubleAlert(t, now)
			a.Topic, a.Channels = string(t.Event)+" "+t.Subject, w.ClusterChannels
			err = errors.Join(err, w.Store.RaiseTrouble(ctx, w.finish(a, now), t))
		}
	}
	return err
}

// finish stamps an alert, and masks the secrets that this node knows. The one that ran the job has masked its own.
func (w *Watcher) finish(a store.Outgoing, now time.Time) store.Outgoing {
	a.Key, a.At, a.Link = w.Store.ClusterID()[:8]+"-"+a.Key, now, strings.TrimRight(w.URL, "/")+a.Link
	a.Title, a.Text = w.Secrets.Mask(a.Title), w.Secrets.Mask(a.Text)
	if w.Store.Shadow() {
		a.Title = "Shadow: " + a.Title
	}
	for i, line := range a.Log {
		a.Log[i] = w.Secrets.Mask(line)
	}
	attributes := []any{"event", a.Event, "title", a.Title, "channels", a.Channels}
	if a.Job != nil {
		attributes = append(attributes, "task", a.Job.Task, "job", a.Job.ID)
	}
	w.Log.Info("raising an alert", attributes...)
	return a
}
