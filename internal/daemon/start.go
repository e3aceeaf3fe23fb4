package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/host/clock"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/taskfile"
)

// These are the steps of a start that come after the node has joined the cluster.

func (n *node) finishStart(ctx context.Context, files *taskfile.Files) error {
	if err := n.takeOverJobs(ctx); err != nil {
		return err
	}
	if err := n.setUpAdminToken(ctx); err != nil {
		return err
	}
	if err := n.applyTaskFiles(ctx, files); err != nil {
		if ctx.Err() != nil || len(n.workers.Held()) == 0 {
			return err
		}
		// To exit now would lose the jobs that run.
		n.noteRestartProblem(ctx, fmt.Errorf("it has started without applying its task files: %w", err))
	}
	n.warnOfUnknownQueues(ctx)
	return nil
}

// takeOverJobs reads which jobs of the last start the session has taken over, and ends the others.
func (n *node) takeOverJobs(ctx context.Context) error {
	err := n.retryStartStep(ctx, func() (err error) {
		n.carried, err = n.db.CarriedWork(ctx, n.currentSession())
		return err
	})
	if err != nil {
		return err
	}
	defer n.renewLeaseInBackground(ctx)()
	n.discardAllBut(n.carried)
	if jobs := len(n.carried.Claims); jobs+len(n.carried.Tries) > 0 {
		n.Log.Info("going on with the jobs of the last start", "jobs", jobs, "stage_tasks", len(n.carried.Tries))
	}
	return nil
}

// setUpAdminToken leaves the admin token in the data folder, for local clients, and has the database accept it.
func (n *node) setUpAdminToken(ctx context.Context) error {
	if n.AdminToken != "" {
		if err := n.Folder.write(tokenFile, n.AdminToken); err != nil {
			return err
		}
	}
	_, err := n.Folder.Token()
	n.madeToken = err != nil
	token, err := n.Folder.readOrGenerate(tokenFile)
	if err != nil {
		return err
	}
	n.secrets.Hide(token)
	return n.retryStartStep(ctx, func() error { return n.db.SetNodeToken(ctx, n.identity, token) })
}

func (n *node) applyTaskFiles(ctx context.Context, files *taskfile.Files) error {
	if files == nil {
		return nil
	}
	stopRenewing := n.renewLeaseInBackground(ctx)
	var applied apitypes.ApplyResult
	err := n.retryStartStep(ctx, func() (err error) {
		if err := n.leaveOutUnedited(ctx, files); err != nil {
			return err
		}
		if err := n.uploadCode(ctx, &files.Code); err != nil {
			return err
		}
		applied, err = n.ops(n.db).Apply(ctx, access.Daemon, apitypes.Definitions{Set: files.Set})
		return err
	})
	stopRenewing()
	if problems, refused := errors.AsType[task.Problems](err); refused {
		return files.Place(problems)
	}
	if err != nil {
		return err
	}
	for _, warning := range files.Place(applied.Warnings) {
		n.Log.Warn(warning.String())
	}
	n.Log.Info("applied", "path", n.Tasks, "added", len(applied.Added), "changed", len(applied.Changed), "unchanged", applied.Unchanged)
	return nil
}

func (n *node) uploadCode(ctx context.Context, code *taskfile.Code) error {
	missing, err := n.db.MissingFiles(ctx, nil, code.Hashes())
	if err != nil {
		return err
	}
	return code.InBatches(missing, func(batch store.Contents) error {
		_, err := n.ops(n.db).Upload(ctx, access.Daemon, batch)
		return err
	})
}

// renewLeaseInBackground keeps the node alive during a step of the start that may take longer than the other nodes
// allow a node to be silent. Failures are left for keepLease, which takes over afterwards.
func (n *node) renewLeaseInBackground(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ctx.Err() == nil {
			sent := clock.Now()
			if _, err := n.db.Renew(ctx, n.currentSession(), store.Condition{}); err == nil {
				n.noteRenewal(sent)
			}
			pause(ctx, n.renewInterval(), nil)
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}

// leaveOutUnedited keeps a restart from giving new defaults to the tasks that nobody has edited since the first
// release, since an upgrade alone must not change what they do.
func (n *node) leaveOutUnedited(ctx context.Context, files *taskfile.Files) error {
	unedited, err := n.db.AsFirstReleased(ctx, files.Tasks)
	if len(unedited) > 0 {
		files.LeaveOut(unedited)
		n.Log.Warn("tasks keep the first release's defaults until they are edited, or given to `taierd apply`", "tasks", len(unedited))
	}
	return err
}

// warnOfUnknownQueues does not refuse the start, since a queue may be applied later.
func (n *node) warnOfUnknownQueues(ctx context.Context) {
	if len(n.identity.Queues) == 0 {
		return
	}
	status, err := n.db.Status(ctx)
	if err != nil {
		return
	}
	for _, name := range n.identity.Queues {
		defined := slices.ContainsFunc(status.Queues, func(queue apitypes.QueueStatus) bool { return queue.Name == name })
		if !defined {
			n.Log.Warn("this node serves a queue that is not defined", "queue", name)
		}
	}
}
