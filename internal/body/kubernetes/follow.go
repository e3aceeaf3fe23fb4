package kubernetes

import (
	"context"
	"fmt"
	"sync"
	"time"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/kube"
)

// doubtTime is how long work may be missing from a watch before the server is asked for it by name.
const doubtTime = 10 * time.Second

// follower is one attempt's watch over a Job, or over a pod that has none.
type follower struct {
	*namespace
	work      *body.Work
	handle    job.Submission
	container string

	log         *kube.Log // nil until the container has started
	stopCopying func()
	containers  int // how many the pod has
	// The limit on starting, and the doubt about work that is missing, count from these times.
	waitingSince, missingSince time.Time
}

// follow returns what the work's container has left for results, if it succeeds. If ctx ends first, the work is removed,
// unless that is because this node is going away. It is then left for the next attempt to watch.
//
// Work that has ended stays until its result is recorded, so that the next attempt can still read that.
func (f *follower) follow(ctx context.Context) (message string, _ error) {
	f.handle.State = job.WorkWatched
	if err := f.work.Handles.Update(f.handle); err != nil {
		return "", err
	}
	if f.work.OnOffNode != nil {
		f.work.OnOffNode()
	}
	changed, leave := f.observer.follow(f.handle.Name)
	defer leave()
	f.stopCopying = func() {}
	defer func() { f.stopCopying() }()

	end := f.awaitEnd(ctx, changed)
	if !end.ended && body.Stopped(ctx).Outcome.Loss() {
		f.stopCopying()
		f.work.Logf("[taierd: leaving %s to run, for the next attempt to watch]", f.handle.Name)
		return "", ctx.Err()
	}
	if !end.ended {
		return "", f.kill(ctx, ctx.Err())
	}
	if f.log == nil && end.err != nil { // it may yet start, with nobody to watch it
		return "", f.kill(ctx, end.err)
	}
	f.copyRestOfLog(ctx)
	f.markEnded()
	return end.message, end.err
}

// markEnded only spares the removal a wait and a warning, so a failure changes no result.
func (f *follower) markEnded() {
	f.handle.State = job.WorkEnded
	_ = f.work.Handles.Update(f.handle)
}

// awaitEnd returns a verdict that has not ended only if ctx has.
func (f *follower) awaitEnd(ctx context.Context, changed <-chan struct{}) verdict {
	const usualStart = 2 * time.Second // which needs no reason
	began := time.Now()
	f.waitingSince = began
	f.missingSince = began
	for {
		now := f.judgeNow(ctx)
		if now.ended || ctx.Err() != nil {
			return now
		}
		if now.waiting == "" || time.Since(began) > usualStart {
			f.work.Explain(now.waiting)
		}
		var lookAgain <-chan time.Time
		if now.waiting != "" {
			lookAgain = time.After(time.Second)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-lookAgain:
		}
	}
}

// judgeNow also begins to copy the log, once there is one.
func (f *follower) judgeNow(ctx context.Context) verdict {
	seen := f.observer.look(f.handle.Name)
	if seen.blind != nil {
		f.waitingSince = time.Now() // it may have started meanwhile
		return verdict{waiting: seen.blind.Error()}
	}
	if state := seen.pod.Status.Container(f.container); f.log == nil && (state.Running != nil || state.Terminated != nil) {
		f.copyLog(seen.pod.Metadata.Name)
	}
	f.containers = len(seen.pod.Spec.Containers) + len(seen.pod.Spec.InitContainers)
	now := judge(seen, f.container)
	switch {
	case now.ended:
		return f.confirm(ctx, seen, now)
	case f.hasVanished(ctx, seen):
		return verdict{ended: true, err: vanished(f.handle)}
	case now.waiting != "" && time.Since(f.waitingSince) > time.Duration(f.work.Connection.Cluster.StartTimeout):
		return failed(fmt.Sprintf("it did not start within %s: %s", f.work.Connection.Cluster.StartTimeout, now.waiting))
	}
	return now
}

// confirm is for a verdict that rests on a Job alone, since the watch on pods may be behind that on Jobs.
func (f *follower) confirm(ctx context.Context, seen sighting, now verdict) verdict {
	if seen.pod.exists || len(seen.job.Status.Conditions) == 0 {
		return now
	}
	pods, err := f.client.List(ctx, kube.Pods, nameLabel+"="+f.handle.Name)
	if err != nil || len(pods) > 0 {
		return verdict{waiting: "its pod is being looked for"}
	}
	return now
}

func (f *follower) hasVanished(ctx context.Context, seen sighting) bool {
	own := seen.job
	if f.kind == kube.Pods {
		own = seen.pod
	}
	if own.exists || time.Since(f.missingSince) < doubtTime {
		return own.deleted
	}
	f.missingSince = time.Now()
	_, err := f.client.Get(ctx, f.kind, f.handle.Name)
	return kube.IsNotFound(err)
}

func vanished(handle job.Submission) error {
	return body.UnknownOutcome(fmt.Sprintf("Kubernetes no longer has %s; look at what it wrote before a rerun", handle.Name))
}

// copyLog goes on until stopCopying. It outlasts the attempt's context, for the last words of a container that is killed.
func (f *follower) copyLog(pod string) {
	const firstPause, longestPause = time.Second, time.Minute
	f.log = &kube.Log{Pod: pod, Container: f.container, To: f.work.Log}
	ctx, stop := context.WithCancel(context.Background())
	var copying sync.WaitGroup
	copying.Go(func() {
		for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
			_ = f.log.Copy(ctx, f.client, true) // the next read makes up for a failure
			body.Pause(ctx, pause)
		}
	})
	f.stopCopying = func() {
		stop()
		copying.Wait()
	}
}

func (f *follower) copyRestOfLog(ctx context.Context) {
	const limit = 2 * time.Minute
	f.stopCopying()
	if f.log == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	if err := f.log.Copy(ctx, f.client, false); err != nil && !kube.IsNotFound(err) {
		f.work.Logf("[taierd: the end of its output could not be read: %v]", err)
	}
}

// kill removes the work, and returns cause.
func (f *follower) kill(ctx context.Context, cause error) error {
	err := f.remove(context.WithoutCancel(ctx), f.handle.Name)
	f.stopCopying()
	if err != nil {
		f.work.Logf("[taierd: %s has not ended yet, and its removal will be tried again: %v]", f.handle.Name, err)
		return cause
	}
	f.markEnded()
	return cause
}
