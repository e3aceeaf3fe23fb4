package dealer

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"taierd/internal/body"
	"taierd/internal/executor"
	"taierd/internal/job"
	"taierd/internal/store"
	"taierd/internal/task"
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
	SubmissionNames(context.Context) ([]string, error)
	Shadow() bool
	Sweep(context.Context) (repairs int, err error)
}

type outputFolders interface {
	Generations() []executor.Generation
	Remove(executor.Generation) error
}

type abandonedKiller interface {
	KillAbandoned(context.Context, job.Submission) (killed bool, err error)
	Find(context.Context, ...task.Engine) []body.Found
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
	parts.Go(func() { repeat(ctx, sweepInterval, nil, m.killStrays) })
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
	m.killAll(ctx, handles)
}

// killStrays ends the work that no handle names, as after a restore, or when a dead node's last request has landed late.
// A handle is stored before its work starts, so the handles are read after the work is listed.
func (m *maintenance) killStrays(ctx context.Context) {
	if m.store.Shadow() { // it opens no connection
		return
	}
	found := m.killer.Find(ctx, task.Containers, task.Kubernetes, task.SparkOnKubernetes)
	if len(found) == 0 {
		return
	}
	names, err := m.store.SubmissionNames(ctx)
	if err != nil {
		return
	}
	slices.Sort(names)
	var strays []job.Submission
	for _, work := range found {
		if _, hasHandle := slices.BinarySearch(names, work.Handle.Name); !hasHandle {
			strays = append(strays, work.Handle)
		}
	}
	m.killAll(ctx, strays)
}

func (m *maintenance) killAll(ctx context.Context, handles []job.Submission) {
	const atOnce = 8 // each waits until its work has ended
	var killing errgroup.Group
	killing.SetLimit(atOnce)
	for _, handle := range handles {
		killing.Go(func() error {
			killed, err := m.killer.KillAbandoned(ctx, handle)
			if err != nil {
				return err
			}
			if killed {
				m.log.Warn("ended work that no job was watching", "work", handle.Label(), "connection", handle.Connection)
			}
			return m.store.ForgetSubmission(ctx, handle)
		})
	}
	_ = killing.Wait()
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
