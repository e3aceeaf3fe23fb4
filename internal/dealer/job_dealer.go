// Package dealer moves jobs from due to done on this node.
//
// It is a set of small services. One loop (loop.go) calls these in turn, so they share their state without locks:
//
//   - jobRounds asks the store for rounds of dealing, and starts the jobs that they claim.
//   - completer records the results.
//   - killPoller stops the attempts that people have asked to kill.
//   - reconciler finds the attempts that are open in the database, and that nothing runs.
//   - stageCoordinator drives this node's staged jobs, and takes its share of all jobs' stage tasks.
//
// The rest run beside the loop: workers follow attempts through the worker process, logService stores their output,
// sideline sees to what rounds leave out, and maintenance cleans up.
package dealer

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"taierd/internal/body"
	"taierd/internal/executor"
	"taierd/internal/host/disk"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/worker"
)

// JobDealer deals for one session of one node.
type JobDealer struct {
	Settings
	Store *store.Store
	// Workers runs the attempts.
	Workers *worker.Pool
	// Executor looks at their files and outputs.
	Executor *executor.Executor
	// Bodies kills the work that has outlived its job.
	Bodies *body.Registry
	Disk   *disk.Space
}

// Settings is all that a JobDealer needs besides the store and the means to run jobs.
type Settings struct {
	Session store.Session
	// Carried is the work that the session has taken over from the node's last start.
	Carried store.CarriedWork
	// Lease keeps the node from claiming jobs while it has lapsed.
	Lease   body.Lease
	Secrets *secret.Vault
	// Slots is the number of worker slots: how many bodies run at once.
	Slots int
	// CatchupGrace is how late a job's first look may be before its scheduled time counts as missed.
	CatchupGrace time.Duration
	// LogKeep is how many bytes of a log's head, and of its tail, are kept.
	LogKeep int64
	// OutputsKeep is how long the outputs of a job that did not succeed are kept for a rerun.
	OutputsKeep time.Duration
	// Wake asks for a round now.
	Wake <-chan struct{}
	// OnSensing is told when a round has left jobs to wait for their conditions.
	OnSensing func()
	// OnRecorded is told of each attempt whose end was recorded.
	OnRecorded func(job.Outcome)
	Log        *slog.Logger
}

// Lifetime holds the three steps of a dealer's shutdown. Each context ends no earlier than the one before it.
type Lifetime struct {
	// Claiming ends when the dealer is to start no more jobs. If its cause is ErrRestart, the other two do not matter.
	Claiming context.Context
	// Running ends when the running jobs are to be stopped. Its cause should be a body.Stop.
	Running context.Context
	// Recording ends when the dealer is to give up recording their results.
	Recording context.Context
}

// ErrRestart has a dealer leave its running jobs to the node's next start.
var ErrRestart = errors.New("the node is restarting")

func (l Lifetime) restarting() bool { return errors.Is(context.Cause(l.Claiming), ErrRestart) }

// Run deals until lifetime.Claiming has ended and the last result is recorded. While the database is away,
// commands run on and their results wait. Unless the node is restarting, none of its work is running when it returns.
func (d *JobDealer) Run(lifetime Lifetime) error {
	return run(lifetime, d.Settings, dependencies{
		store:     database{Store: d.Store},
		readSpec:  (*store.Claim).Spec,
		pool:      d.Workers,
		files:     d.Executor,
		outputs:   d.Executor.Outputs,
		abandoned: d.Bodies,
		disk:      d.Disk,
	})
}

// dependencies is the world outside the dealer, as its services see it.
type dependencies struct {
	store interface {
		roundStore
		completionStore
		killStore
		reconcileStore
		stageStore
		workerStore
		logStore
		maintenanceStore
		sidelineStore
	}
	readSpec  specReader
	pool      workerPool
	files     awaitedFiles
	outputs   outputFolders
	abandoned abandonedKiller
	disk      diskSpace
}

// specReader decodes the task that a claim is pinned to. What it returns is never nil, even with an error.
type specReader func(*store.Claim) (*task.Spec, error)
