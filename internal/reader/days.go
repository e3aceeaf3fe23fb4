package reader

import (
	"context"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/explain"
	"taierd/internal/forecast"
	"taierd/internal/job"
	"taierd/internal/store"
)

// DaySummary says how a day stands, whether or not it is built, or purged.
func (r Reader) DaySummary(ctx context.Context, day cycle.Day) (summary apitypes.DaySummary, err error) {
	history := explain.DayHistory{Day: day, Zone: r.Store.Zone()}
	if history.Now, err = r.Store.Now(ctx); err != nil {
		return summary, err
	}
	if history.Builds, err = r.Store.Builds(ctx, new(day+2), explain.UsualDays+2); err != nil {
		return summary, err
	}
	if history.Counts, err = r.Store.CountDay(ctx, day); err != nil {
		return summary, err
	}
	if history.Steps, err = r.Store.Progress(ctx, day-explain.UsualDays, day); err != nil {
		return summary, err
	}
	return history.Summary(), nil
}

// TimelineQuery picks a page of tasks, by their jobs from one hour of a day up to another.
type TimelineQuery struct {
	Day              cycle.Day
	FromHour, ToHour int
	Task             string     // a pattern
	Status           job.Status // that one of those jobs must have, if any
	After            string
	Limit            int
}

// Timeline returns when each task's jobs waited and ran, or are expected to.
func (r Reader) Timeline(ctx context.Context, q TimelineQuery) (tracks []apitypes.Track, _ error) {
	f, err := r.forecaster.Recent(ctx, asideWait)
	if err != nil {
		return nil, err
	}
	zone := r.Store.Zone()
	query := store.TrackQuery{
		Day: q.Day, From: hourOf(zone, q.Day, q.FromHour), To: hourOf(zone, q.Day, q.ToHour),
		Task: q.Task, Status: q.Status, After: q.After, Limit: q.Limit,
	}
	err = r.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) (err error) {
		tracks, err = tx.Tracks(ctx, query)
		return err
	})
	for _, track := range tracks {
		addEstimates(track.Bars, f)
	}
	return tracks, err
}

// hourOf takes an hour from 0 to 24 by the wall clock, which may change on that day.
func hourOf(zone cycle.Zone, day cycle.Day, hour int) time.Time {
	switch hour {
	case 0:
		return zone.Start(day)
	case 24:
		return zone.Start(day + 1)
	}
	return zone.After(zone.Start(day).Add(-time.Second), cycle.Clock(60*hour))
}

// addEstimates takes nil for no forecast.
func addEstimates(bars []apitypes.Bar, f *forecast.Forecast) {
	for i, bar := range bars {
		if f == nil || bar.Status == job.Succeeded {
			continue
		}
		if estimate := f.Estimate(bar.ID); estimate != nil {
			bars[i].ExpectedStart = estimate.StartAt
			bars[i].ExpectedEnd = estimate.EndAt
		}
	}
}

// CriticalPath returns the jobs that decide, or decided, when one ends. The part that lies ahead is the forecast's.
func (r Reader) CriticalPath(ctx context.Context, ref string) (result apitypes.CriticalPath, _ error) {
	const mostSteps = 100 // of those ahead, and again of those behind
	j, err := r.FindJob(ctx, ref)
	if err != nil {
		return result, err
	}
	var f *forecast.Forecast
	if j.Status != job.Succeeded && j.Status != job.Skipped {
		if f, err = r.forecaster.EvenWithoutDeadlines(ctx); err != nil {
			return result, err
		}
	}
	var path []job.Key
	if f != nil {
		path = f.CriticalPath(j.ID, mostSteps)
		result.Forecast = f.ShownTo(r.caller.Sees).Deadline(j.ID, mostSteps)
	}
	// A forecast holds no backfill's waiting job, and none after tomorrow. Nothing then says which parent ends last.
	notForecast := path == nil
	if notForecast {
		path = []job.Key{j.Key()}
	}
	err = r.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) (err error) {
		result.Bars, err = tx.CriticalPath(ctx, path, mostSteps, notForecast)
		return err
	})
	addEstimates(result.Bars, f)
	return result, err
}

// Status reads the cluster's state, and counts the stale jobs.
func (r Reader) Status(ctx context.Context) (apitypes.Status, error) {
	status, err := r.Store.Status(ctx)
	if err != nil {
		return status, err
	}
	r.hideProblems(&status)
	if err := r.addHolds(ctx, &status); err != nil {
		return status, err
	}
	err = r.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) error {
		stale, err := tx.StaleJobs(ctx, apitypes.MostStaleCounted)
		status.Stale = len(stale)
		return err
	})
	return status, err
}

func (r Reader) addHolds(ctx context.Context, status *apitypes.Status) error {
	const mostListed = 10
	status.Holds = []apitypes.Job{}
	first, count, err := r.Store.HeldJobs(ctx, mostListed)
	if err != nil || count == 0 {
		return err
	}
	status.Held = count
	status.Holds, err = r.Store.JobsByKey(ctx, first)
	for i := range status.Holds {
		r.hideReason(&status.Holds[i])
	}
	return err
}

// hideProblems withholds the errors that may quote a node's settings, its task files, or another team's channel.
func (r Reader) hideProblems(status *apitypes.Status) {
	if r.caller.MayOnAll(access.Read) {
		return
	}
	for i, node := range status.Nodes {
		if node.RestartProblem != "" {
			status.Nodes[i].RestartProblem = "only a token with no team sees the details"
		}
	}
	for i, backlog := range status.Outbox {
		if backlog.Error != nil && r.caller.AuthorizeChannel(access.Read, backlog.Channel) != nil {
			status.Outbox[i].Error = new(access.Withheld)
		}
	}
}

// Forecast returns a fresh one or, with recent, the node's last where a new one would be slow.
func (r Reader) Forecast(ctx context.Context, recent bool) (f *forecast.Forecast, err error) {
	if recent {
		f, err = r.forecaster.Recent(ctx, FullWait)
	}
	if f == nil && err == nil {
		f, err = r.forecaster.Fresh(ctx)
	}
	return f.ShownTo(r.caller.Sees), err
}
