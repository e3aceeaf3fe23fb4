// Package builder turns tasks into one day's jobs and edges.
package builder

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/store"
)

// rowsPerWrite bounds a worker's memory, and how much a kill undoes.
const rowsPerWrite = 50_000

// CycleJobBuilder fans pages of tasks over a bounded pool of workers.
type CycleJobBuilder struct {
	Store      *store.Store
	Workers    int
	PageSize   int // tasks
	Tries      int
	RetryDelay time.Duration
	// LeastTurn is how long a pass goes on before it gives way, so that each makes progress.
	LeastTurn time.Duration

	written map[cycle.Day]int // jobs, by the passes since each day's last whole one
}

// Summary is what one pass over a day did.
type Summary struct {
	Tasks, Jobs int // written, or written again
	Failures    map[job.TaskID]error
	// Unfinished says that the pass gave way before its end.
	Unfinished bool
}

func (s *Summary) add(other Summary) {
	s.Tasks += other.Tasks
	s.Jobs += other.Jobs
	maps.Copy(s.Failures, other.Failures)
}

func newSummary() Summary { return Summary{Failures: map[job.TaskID]error{}} }

// Turn says how long a pass may go on before it gives way to other work.
type Turn int

// The turns.
const (
	UntilNextApply Turn = iota
	Brief               // for LeastTurn
)

var errTurnOver = errors.New("the pass's turn is over")

// Build gives a day the jobs of every task that it lacks, and brings those of
// edited tasks up to date. A task that fails is in the summary and stops no
// other. An error means that the pass could not go on; the next one resumes it.
func (b *CycleJobBuilder) Build(ctx context.Context, epoch store.Epoch, day cycle.Day, turn Turn) (Summary, error) {
	pass, err := b.Store.BeginPass(ctx, epoch, day)
	if err != nil {
		return Summary{}, err
	}
	done, err := b.run(ctx, pass, turn)
	if b.written == nil {
		b.written = map[cycle.Day]int{}
	}
	b.written[day] += done.Jobs
	if err != nil || done.Unfinished {
		return done, err
	}
	defer delete(b.written, day)
	return done, b.Store.EndPass(ctx, pass, b.written[day], done.Failures)
}

// Backfill does for one day of a backfill what Build does for the day's cycle jobs.
func (b *CycleJobBuilder) Backfill(ctx context.Context, epoch store.Epoch, day plan.BackfillDay) (Summary, error) {
	pass, err := b.Store.BeginBackfillPass(ctx, epoch, day)
	if err != nil {
		return Summary{}, err
	}
	done, err := b.run(ctx, pass, UntilNextApply)
	if err != nil || done.Unfinished {
		return done, err
	}
	return done, b.Store.EndBackfillPass(ctx, pass, done.Failures)
}

// visit is a pass under way.
type visit struct {
	*CycleJobBuilder
	pass  store.Pass
	turn  Turn
	began time.Time
	built map[job.TaskID]int // how many jobs the day held of each stale task
}

func (b *CycleJobBuilder) run(ctx context.Context, pass store.Pass, turn Turn) (Summary, error) {
	total := newSummary()
	stale, err := b.Store.StaleTasks(ctx, pass)
	if err != nil {
		return total, err
	}
	v := &visit{CycleJobBuilder: b, pass: pass, turn: turn, began: time.Now(), built: map[job.TaskID]int{}}
	ids := make([]job.TaskID, len(stale))
	for i, t := range stale {
		ids[i] = t.ID
		v.built[t.ID] = t.Jobs
	}
	var mu sync.Mutex
	var over atomic.Bool
	pool, poolCtx := errgroup.WithContext(ctx)
	pool.SetLimit(b.Workers)
	for page := range slices.Chunk(ids, b.PageSize) {
		if over.Load() || poolCtx.Err() != nil {
			break
		}
		pool.Go(func() error {
			done, err := v.buildPage(poolCtx, page)
			mu.Lock()
			defer mu.Unlock()
			total.add(done)
			if errors.Is(err, errTurnOver) { // the other workers finish their writes
				over.Store(true)
				return nil
			}
			return err
		})
	}
	err = cmp.Or(pool.Wait(), ctx.Err())
	total.Unfinished = over.Load()
	return total, err
}

// checkTurn returns errTurnOver if the pass should give way.
func (v *visit) checkTurn(ctx context.Context) error {
	if time.Since(v.began) < v.LeastTurn {
		return nil
	}
	if v.turn == Brief {
		return errTurnOver
	}
	newest, err := v.Store.NewestRevision(ctx)
	if err == nil && newest > v.pass.Revision {
		return errTurnOver
	}
	return err
}

// buildPage builds a page, and then again those of its tasks that failed.
func (v *visit) buildPage(ctx context.Context, page []job.TaskID) (Summary, error) {
	done := newSummary()
	if err := v.checkTurn(ctx); err != nil {
		return done, err
	}
	for try := 1; ; try++ {
		if err := v.try(ctx, page, &done); err != nil || len(done.Failures) == 0 || try >= v.Tries {
			return done, err
		}
		page = slices.Collect(maps.Keys(done.Failures))
		clear(done.Failures)
		select {
		case <-ctx.Done():
			return done, ctx.Err()
		case <-time.After(v.RetryDelay):
		}
	}
}

// try plans and writes a page of tasks, in batches of about rowsPerWrite rows.
func (v *visit) try(ctx context.Context, page []job.TaskID, done *Summary) error {
	var blueprints []*plan.Blueprint
	err := v.Store.Snapshot(ctx, func(tx store.ReadTx) (err error) {
		blueprints, err = tx.Blueprints(ctx, page)
		return err
	})
	if err != nil {
		return err
	}
	var plans []plan.TaskDay
	rows := 0
	for _, blueprint := range blueprints {
		if rows >= rowsPerWrite {
			if err := v.write(ctx, plans, done); err != nil {
				return err
			}
			if err := v.checkTurn(ctx); err != nil {
				return err
			}
			plans = nil
			rows = 0
		}
		planned, err := blueprint.Day(v.Store.Zone(), v.pass.Day, v.pass.Backfill)
		if err != nil {
			done.Failures[blueprint.Task] = err
			continue
		}
		plans = append(plans, planned)
		rows += max(len(planned.Instances), v.built[planned.Task])
		for _, instance := range planned.Instances {
			rows += len(instance.Edges)
		}
	}
	return v.write(ctx, plans, done)
}
