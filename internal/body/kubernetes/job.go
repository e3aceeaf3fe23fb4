package kubernetes

import (
	"context"
	"errors"
	"fmt"

	"taierd/internal/body"
	"taierd/internal/body/entrypoint"
	"taierd/internal/connection"
	"taierd/internal/job"
	"taierd/internal/kube"
	"taierd/internal/task"
)

// Runner is the body.Finder of Jobs.
type Runner struct{ *Clusters }

var _ body.Finder = Runner{}

// OutlivesDaemon holds for every Job.
func (Runner) OutlivesDaemon(on connection.Settings) bool { return on.Engine == task.Kubernetes }

// Run makes a Job, and follows it to its end.
func (r Runner) Run(ctx context.Context, work *body.Work) job.Result {
	return work.RunRemote(ctx, func(ctx context.Context) error {
		handle := job.Submission{Name: entrypoint.NewName(work), Connection: work.Body.RunsOn, State: job.WorkMade}
		if err := work.Handles.Create(handle); err != nil {
			return err
		}
		return r.startAndFollow(ctx, work, handle)
	})
}

// Recover goes on from wherever an earlier attempt was cut off.
func (r Runner) Recover(ctx context.Context, work *body.Work, handle job.Submission) error {
	work.Logf("[taierd: going on with the Job %s of an earlier attempt]", handle.Name)
	return r.startAndFollow(ctx, work, handle)
}

func (r Runner) startAndFollow(ctx context.Context, work *body.Work, handle job.Submission) error {
	entrypoint.Prepare(work)
	f := &follower{namespace: r.namespaceOf(work.Connection), work: work, handle: handle, container: connection.JobContainer}
	if err := f.startJob(ctx); err != nil {
		return err
	}
	message, err := f.follow(ctx)
	if err != nil || !work.Publishes {
		return err
	}
	if limit := f.resultsLimit(); len(message) >= limit {
		return fmt.Errorf("its results have %d bytes or more, and Kubernetes keeps no more than that", limit)
	}
	work.Answer.Results, err = work.Spec.ResultsOfFile([]byte(message))
	return err
}

// startJob does each step that has not been done. What it leaves after an error is removed once the attempt has ended.
func (f *follower) startJob(ctx context.Context) error {
	if f.handle.ID != "" {
		found, err := f.findAgain(ctx, f.work, f.handle)
		if err != nil || !found.Spec.Suspend || f.handle.State != job.WorkMade {
			return err
		}
	}
	secrets, err := secretsOf(f.work, f.handle.Name)
	if err != nil {
		return couldNotStart(err)
	}
	if f.handle.ID == "" {
		if f.handle.ID, err = f.createJob(ctx, len(secrets)-1); err != nil {
			return couldNotStart(err)
		}
		if err := f.work.Handles.Update(f.handle); err != nil {
			return err
		}
	}
	if err := f.giveSecrets(ctx, f.work, f.handle, secrets); err != nil {
		return couldNotStart(err)
	}
	_, err = insist(ctx, f.work, func() (struct{}, error) { return struct{}{}, f.client.Resume(ctx, f.handle.Name, f.handle.ID) })
	if kube.IsTransient(err) && ctx.Err() == nil {
		return body.UnknownOutcome("it may have been started: " + err.Error())
	}
	if err != nil {
		return couldNotStart(err)
	}
	return nil
}

func couldNotStart(err error) error { return fmt.Errorf("it could not start: %w", err) }

// createJob returns the UID of the Job, which may be there from a request whose answer was lost.
func (f *follower) createJob(ctx context.Context, fileParts int) (uid string, _ error) {
	manifest, err := f.jobManifest(fileParts)
	if err != nil {
		return "", err
	}
	made, err := insist(ctx, f.work, func() (kube.Object, error) {
		made, err := f.client.Create(ctx, kube.Jobs, manifest)
		if kube.IsConflict(err) {
			return f.client.Get(ctx, kube.Jobs, f.handle.Name)
		}
		return made, err
	})
	if _, isRefused := errors.AsType[kube.Refusal](err); isRefused {
		return "", fmt.Errorf("its Job is refused: %w", err)
	}
	return made.Metadata.UID, err
}

// resultsLimit is where the kubelet silently cuts a container's last message. It shares a pod's limit evenly.
func (f *follower) resultsLimit() int {
	const ofContainer, ofPod = 4 << 10, 12 << 10
	return min(ofContainer, ofPod/max(f.containers, 1))
}
