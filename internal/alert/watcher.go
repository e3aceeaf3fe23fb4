// Package alert watches failures, deadlines and the cluster, and tells people of them. Package policy says which alerts are due.
package alert

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"
	"weak"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/forecast"
	"taierd/internal/reader"
	"taierd/internal/secret"
	"taierd/internal/store"
)

const (
	tick = time.Second
	// forecastInterval is how often it looks ahead while no job ends and nothing is changed.
	forecastInterval = 5 * time.Second
)

// Watcher raises alerts, and keeps the dealer's order in step with the forecast. Every
// node runs one, and that of the oldest live node does the work.
type Watcher struct {
	Store      *store.Store
	Forecaster *reader.Forecaster
	Secrets    *secret.Vault
	URL        string // of the console
	// Repeat is the least time between alerts of one cause.
	Repeat time.Duration
	// ClusterChannels returns those that hear of the master, the nodes and the builds.
	ClusterChannels func() []string
	// Graces are how long a problem of the cluster may last before it is told.
	Graces     map[apitypes.Event]time.Duration
	TriggerDay func(now time.Time) cycle.Day
	Log        *slog.Logger

	// These are as of its last whole look at the jobs.
	lastChanges int64
	lastLook    time.Time
	// lastSlowLook is when it last read all blocked jobs, and all sensors that fail.
	lastSlowLook time.Time
	teams        *access.Teams
	// savedForecast is the one whose latest starts the dealer has been told. It is weak, since a forecast may be large.
	savedForecast weak.Pointer[forecast.Forecast]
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
	quiet := !watch.JobsEnded && watch.Changes == w.lastChanges
	if quiet && watch.Now.Sub(w.lastLook).Abs() < forecastInterval {
		return nil
	}
	// The forecast comes first, so that it holds no failure that is still to be told.
	// Without one, failures and misses are told all the same.
	f, forecastErr := w.Forecaster.Recent(ctx, 5*time.Second)
	if f == nil {
		f = forecast.Make(&forecast.Graph{})
	}
	if err := w.Store.TakeEndedJobs(ctx); err != nil {
		return err
	}
	teams, err := w.Store.Teams(ctx)
	if err != nil {
		return err
	}
	w.teams = teams
	if err := w.watchOverruns(ctx, watch.Now); err != nil {
		return err
	}
	if err := w.watchSlowly(ctx, watch.Now); err != nil {
		return err
	}
	allTold, err := w.watchIncidents(ctx, watch.Now, f)
	if err != nil {
		return err
	}
	w.lastLook = time.Time{}
	if allTold { // a failure's alert names its deadlines, which then need none of their own
		if err := w.watchDeadlines(ctx, watch.Now, f); err != nil {
			return err
		}
		w.lastChanges = watch.Changes
		w.lastLook = watch.Now
	}
	if saving := weak.Make(f); saving != w.savedForecast {
		if err := w.Store.SaveStartBy(ctx, f.MovedStarts()); err != nil {
			return err
		}
		w.savedForecast = saving
	}
	return forecastErr
}

// watchSlowly looks for what no end of a job announces.
func (w *Watcher) watchSlowly(ctx context.Context, now time.Time) error {
	if now.Sub(w.lastSlowLook).Abs() < forecastInterval {
		return nil
	}
	if err := errors.Join(w.watchMissingParents(ctx, now), w.watchSensors(ctx, now)); err != nil {
		return err
	}
	w.lastSlowLook = now
	return nil
}

// addOutline gives an alert that may quote a task's output a second form, for the channels that are not for that task's team.
// named are those that the task, or others of its team, have asked for.
func (w *Watcher) addOutline(a *store.Outgoing, taskName string, named []string, outline func() *draft) {
	for _, channel := range a.Channels {
		if !w.teams.MayQuote(taskName, channel, slices.Contains(named, channel)) {
			a.OtherTeams = append(a.OtherTeams, channel)
		}
	}
	if a.OtherTeams != nil {
		a.Outline = new(outline().to(a.Topic, a.OtherTeams).Alert)
		a.Outline.Key += "-outline"
	}
}

// seesTeamOf is for a forecast in an alert about a task. That may name other teams' deadlines, but not what those wait for.
func (w *Watcher) seesTeamOf(taskName string) func(string) bool {
	return func(other string) bool { return w.teams.OwnerOf(other) == w.teams.OwnerOf(taskName) }
}

// seesNone is for a forecast that says of no task what it waits for.
func seesNone(string) bool { return false }

// finish stamps an alert and its outline, and logs it.
func (w *Watcher) finish(a store.Outgoing, now time.Time) store.Outgoing {
	w.stamp(&a.Alert, now)
	if a.Outline != nil {
		w.stamp(a.Outline, now)
	}
	attributes := []any{"event", a.Event, "title", a.Title, "channels", a.Channels}
	if a.Job != nil {
		attributes = append(attributes, "task", a.Job.Task, "job", a.Job.ID)
	}
	w.Log.Info("raising an alert", attributes...)
	return a
}

// stamp also masks the secrets that this node knows. The one that ran the job has masked its own.
func (w *Watcher) stamp(a *apitypes.Alert, now time.Time) {
	cluster := w.Store.ClusterID()[:8] + "-"
	a.Incident = cluster + cmp.Or(a.Incident, a.Key)
	a.Key = cluster + a.Key
	a.At = now
	a.Link = strings.TrimRight(w.URL, "/") + a.Link
	a.Title = w.Secrets.Mask(a.Title)
	a.Text = w.Secrets.Mask(a.Text)
	a.Description = w.Secrets.Mask(a.Description)
	a.Runbook = w.Secrets.Mask(a.Runbook)
	for i, line := range a.Log {
		a.Log[i] = w.Secrets.Mask(line)
	}
	if w.Store.Shadow() {
		a.Title = "Shadow: " + a.Title
	}
}
