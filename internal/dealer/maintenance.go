package dealer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"taierd/internal/executor"
	"taierd/internal/job"
	"taierd/internal/store"
)

const (
	// cleanupInterval is how late a node sees that a job on another node has ended.
	cleanupInterval = 5 * time.Second
	sweepInterval   = time.Minute
)

type maintenanceStore interface {
	NeedsOutputs(ctx context.Context, id job.ID, keptFrom int, keep time.Duration) (bool, error)
	AbandonedSubmissions(context.Context) ([]job.Submission, error)
	ForgetSubmission(context.Context, job.Submission) error
	Sweep(context.Context) (repairs int, err error)
}

type outputFolders interface {
	Generations() []executor.Generation
	Remove(executor.Generation) error
}

type abandonedKiller interface {
	KillAbandoned(context.Context, job.Submission) (killed bool, err error)
}

// maintenance does the periodic cleaning up. Each part may be slow, so each has a goroutine of its own,
// and none runs on the loop. What fails is tried again the next time.
type maintenance struct {
	store       maintenanceStore
	outputs     outputFolders
	killer      abandonedKiller
	outputsKeep time.Duration
	log         *slog.Logger

	wakeOutputRemoval chan struct{}
}

func newMaintenance(
	db maintenanceStore, outputs outputFolders, killer abandonedKiller, outputsKeep time.Duration, log *slog.Logger,
) *maintenance {
	return &maintenance{
		store: db, outputs: outputs, killer: killer, outputsKeep: outputsKeep, log: log,
		wakeOutputRemoval: make(chan struct{}, 1),
	}
}

// run returns when ctx has ended.
func (m *maintenance) run(ctx context.Context) {
	var parts sync.WaitGroup
	parts.Go(func() { repeat(ctx, cleanupInterval, m.wakeOutputRemoval, m.removeOutputs) })
	parts.Go(func() { repeat(ctx, cleanupInterval, nil, m.killAbandoned) })
	parts.Go(func() { repeat(ctx, sweepInterval, nil, m.sweep) })
	parts.Wait()
}

func (m *maintenance) requestOutputRemoval() { notify(m.wakeOutputRemoval) }

// repeat calls do at once, then after each interval, and whenever it is woken.
func repeat(ctx context.Context, interval time.Duration, wake <-chan struct{}, do func(context.Context)) {
	for ctx.Err() == nil {
		do(ctx)
		select {
		case <-ctx.Done():
		case <-wake:
		case <-time.After(interval):
		}
	}
}

// removeOutputs deletes the outputs on this node that no job will read.
func (m *maintenance) removeOutputs(ctx context.Context) {
	for _, generation := range m.outputs.Generations() {
		needed, err := m.store.NeedsOutputs(ctx, generation.Job, generation.From, m.outputsKeep)
		if err != nil {
			return
		}
		if needed {
			continue
		}
		if err := m.outputs.Remove(generation); err != nil {
			m.log.Warn("a job's outputs could not be removed", "job", generation.Job, "error", err)
		}
	}
}

// killAbandoned ends the work that has outlived its job. A handle is deleted only once its work has ended.
func (m *maintenance) killAbandoned(ctx context.Context) {
	handles, err := m.store.AbandonedSubmissions(ctx)
	if err != nil {
		return
	}
	for _, handle := range handles {
		killed, err := m.killer.KillAbandoned(ctx, handle)
		if err != nil {
			continue
		}
		if killed {
			m.log.Warn("ended a Spark driver that no job was watching", "driver", handle.ID, "connection", handle.Connection)
		}
		_ = m.store.ForgetSubmission(ctx, handle)
	}
}

// sweep frees the jobs that wait for a wake-up which will never come. There should be none.
func (m *maintenance) sweep(ctx context.Context) {
	repairs, err := m.store.Sweep(ctx)
	if repairs > 0 {
		m.log.Error("jobs were stranded, and have been freed", "jobs", repairs)
	} else if err != nil && ctx.Err() == nil && !store.Unavailable(err) {
		m.log.Error("the sweep failed", "error", err)
	}
}
