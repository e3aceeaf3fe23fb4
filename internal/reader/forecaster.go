package reader

import (
	"context"
	"runtime"
	"sync"
	"time"

	"taierd/internal/forecast"
	"taierd/internal/store"
)

const (
	// cheap is the cost below which every question gets a new forecast.
	cheap = 50 * time.Millisecond
	// asideWait is how long an answer that only shows a forecast on the side waits for the first one.
	asideWait = 100 * time.Millisecond
	// FullWait is how long an answer that needs a forecast does.
	FullWait = time.Minute
	// manyJobs make a forecast take more memory than all the rest of a node.
	manyJobs = 50_000
)

// Forecaster makes a node's forecasts, one at a time, and keeps the last.
type Forecaster struct {
	Store *store.Store

	// withoutDeadlines makes it forecast although no job has a deadline. fallback is one that does.
	withoutDeadlines bool
	fallback         *Forecaster

	mu       sync.Mutex
	last     *forecastRun
	underWay *forecastRun
}

type forecastRun struct {
	forecast     *forecast.Forecast
	err          error
	began, ended time.Time
	done         chan struct{}
}

func (r *forecastRun) cost() time.Duration { return r.ended.Sub(r.began) }

// lifetime is how long its forecast may be shown.
func (r *forecastRun) lifetime() time.Duration { return 30*r.cost() + time.Minute }

// start returns the run under way, or begins one. It outlives whoever asked.
func (f *Forecaster) start(ctx context.Context) *forecastRun {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.underWay == nil {
		f.underWay = &forecastRun{began: time.Now(), done: make(chan struct{})}
		go f.run(context.WithoutCancel(ctx), f.underWay)
	}
	return f.underWay
}

func (f *Forecaster) run(ctx context.Context, run *forecastRun) {
	defer func() {
		close(run.done)
		// The forecast before is garbage now. Left to the collector's own pace, it would still be there beside the next two.
		if run.forecast != nil && len(run.forecast.Jobs) >= manyJobs {
			runtime.GC()
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	graph, err := f.Store.ForecastGraph(ctx, f.withoutDeadlines)
	if err == nil {
		run.forecast = forecast.Make(graph)
	}
	run.err = err
	run.ended = time.Now()

	f.mu.Lock()
	defer f.mu.Unlock()
	f.underWay = nil
	if err == nil {
		f.last = run
		began := run.began // the timer must not keep the forecast itself
		time.AfterFunc(run.lifetime(), func() { f.forget(began) })
	}
}

// forget frees the last forecast, which may take hundreds of megabytes, unless a newer one has taken its place.
func (f *Forecaster) forget(began time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last != nil && f.last.began.Equal(began) {
		f.last = nil
	}
}

// Fresh returns a forecast that was begun after the call.
func (f *Forecaster) Fresh(ctx context.Context) (*forecast.Forecast, error) {
	asked := time.Now()
	for {
		run := f.start(ctx)
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-run.done:
		}
		if run.err != nil || !run.began.Before(asked) {
			return run.forecast, run.err
		}
	}
}

// Recent returns a fresh forecast if they are cheap. Otherwise it returns the last at once, and renews that in the
// background with at most a tenth of the time. If it has none to return, it waits a while, and then returns nil.
func (f *Forecaster) Recent(ctx context.Context, wait time.Duration) (*forecast.Forecast, error) {
	f.mu.Lock()
	last := f.last
	f.mu.Unlock()
	if last != nil {
		age := time.Since(last.ended)
		if last.cost() > cheap && age < last.lifetime() {
			if age > 9*last.cost() {
				f.start(ctx)
			}
			return last.forecast, nil
		}
	}
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	made, err := f.Fresh(limited)
	if limited.Err() != nil {
		return made, ctx.Err()
	}
	return made, err
}

// EvenWithoutDeadlines is Recent for a question about any job. The usual forecast is empty while no job has a
// deadline, which spares such a cluster its cost. This one is then made apart, and only when someone asks.
func (f *Forecaster) EvenWithoutDeadlines(ctx context.Context, wait time.Duration) (*forecast.Forecast, error) {
	usual, err := f.Recent(ctx, wait)
	if usual == nil || len(usual.Jobs) > 0 {
		return usual, err
	}
	f.mu.Lock()
	if f.fallback == nil {
		f.fallback = &Forecaster{Store: f.Store, withoutDeadlines: true}
	}
	fallback := f.fallback
	f.mu.Unlock()
	return fallback.Recent(ctx, wait)
}
