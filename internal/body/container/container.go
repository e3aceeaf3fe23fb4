// Package container runs bodies that have an image on the node's own engine, Docker or Podman.
//
// No other node can reach that engine, so a container must not outlive its node's lease. The worker process sees to
// that, as the supervisor does for a command. A container is removed as soon as it has ended, since it holds secrets.
package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"taierd/internal/body"
	"taierd/internal/body/entrypoint"
	"taierd/internal/connection"
	"taierd/internal/job"
	"taierd/internal/task"
)

const (
	// callTimeout is for a request that the engine should answer at once.
	callTimeout = 2 * time.Minute
	// maxSilence is how long an engine may be away before the outcome of its containers counts as unknown.
	maxSilence = 10 * time.Minute
	retryPause = 500 * time.Millisecond
)

// Runner is the body.Finder of containers.
type Runner struct {
	ClusterID string
	// Owner names this process.
	Owner     string
	KillGrace time.Duration
}

var _ body.Finder = Runner{}

// OutlivesDaemon holds for any container, if its worker process is killed too.
func (Runner) OutlivesDaemon(on connection.Settings) bool { return on.Engine == task.Containers }

// Run runs a container to its end, and removes it.
func (r Runner) Run(ctx context.Context, work *body.Work) job.Result {
	return work.RunRemote(ctx, func(ctx context.Context) error { return r.run(ctx, work) })
}

// Recover starts afresh, since the earlier container was killed when its attempt was lost, or should have been.
func (r Runner) Recover(ctx context.Context, work *body.Work, handle job.Submission) error {
	if err := r.Kill(ctx, work.Connection, handle); err != nil {
		return fmt.Errorf("%s, of an earlier attempt, may still be running: %w", handle.Name, err)
	}
	return r.run(ctx, work)
}

// Kill removes a container. That of another node is for that node to find.
func (Runner) Kill(ctx context.Context, on connection.Settings, handle job.Submission) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	e, err := connect(ctx, on.Containers.Socket)
	if err != nil {
		return err
	}
	return e.remove(ctx, handle.Name)
}

// Find lists the containers by their labels.
func (r Runner) Find(ctx context.Context, on connection.Settings) (found []body.Found, _ error) {
	e, err := connect(ctx, on.Containers.Socket)
	if err != nil {
		return nil, err
	}
	containers, err := e.labels(ctx, clusterLabel+"="+r.ClusterID)
	for _, labels := range containers {
		handle := job.Submission{Name: labels[nameLabel], ID: labels[nameLabel], State: job.WorkMade}
		found = append(found, body.Found{Handle: handle, Owner: labels[ownerLabel]})
	}
	return found, err
}

// container is one, as its attempt follows it.
type container struct {
	*engine
	work   *body.Work
	name   string
	output output
	mayRun bool // it was started, and has not been seen to end
}

func (r Runner) run(ctx context.Context, work *body.Work) error {
	entrypoint.Prepare(work)
	e, err := connect(ctx, work.Connection.Containers.Socket)
	if err == nil {
		err = e.provideImage(ctx, work)
	}
	if err != nil {
		return couldNotStart(err)
	}
	c := &container{engine: e, work: work, name: entrypoint.NewName(work), output: output{log: work.Log, copied: map[byte]int64{}}}
	handle := job.Submission{Name: c.name, Connection: work.Body.RunsOn, State: job.WorkMade}
	if err := work.Handles.Create(handle); err != nil {
		return err
	}

	err = c.start(ctx, r.config(work, c.name))
	if err == nil {
		err = c.follow(ctx, r.KillGrace)
	}
	removing, cancel := context.WithTimeout(context.WithoutCancel(ctx), body.CancelTimeout)
	defer cancel()
	if removeErr := c.remove(removing, c.name); removeErr != nil {
		if ctx.Err() != nil && c.mayRun { // a retry must not start beside it
			return body.UnknownOutcome(fmt.Sprintf("%s, but its container may still be running: %v", body.Stopped(ctx).Cause, removeErr))
		}
		return err // its handle stays, so the removal is tried again
	}
	_ = work.Handles.Delete(handle) // one that is left is deleted later
	return err
}

func couldNotStart(err error) error { return fmt.Errorf("it could not start: %w", err) }

// start is not cut short by ctx within a request, or the engine might go on with it after the container is removed.
func (c *container) start(ctx context.Context, config createConfig) error {
	whole, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	warnings, err := c.create(whole, c.name, config)
	if err != nil {
		return couldNotStart(err)
	}
	for _, warning := range warnings {
		c.work.Logf("[taierd: the engine warns: %s]", warning)
	}
	if err := c.copyIn(whole); err != nil {
		return couldNotStart(fmt.Errorf("copying its script and files into the container: %w", err))
	}
	if ctx.Err() != nil || c.work.LeaseHasLapsed() {
		<-ctx.Done()
		return ctx.Err()
	}

	// This is never repeated, since starting a container that has ended runs it again.
	err = c.do(whole, onContainer(http.MethodPost, c.name, "/start", nil))
	if _, isRefused := errors.AsType[refusal](err); !isRefused {
		return nil // without an answer, the container's state will tell
	}
	if c.work.Body.Shell != "" && strings.Contains(err.Error(), "/bin/sh") {
		return couldNotStart(errors.New("its image has no /bin/sh; write command: [PROGRAM, ...] in place of shell"))
	}
	return couldNotStart(err)
}

func (c *container) copyIn(ctx context.Context) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(writeArchive(writer, c.work)) }()
	put := onContainer(http.MethodPut, c.name, "/archive", url.Values{"path": {"/"}})
	put.header = http.Header{"Content-Type": {"application/x-tar"}}
	put.body = reader
	return c.do(ctx, put)
}

// follow returns nil if the container has succeeded. If ctx ends first, it stops the container.
func (c *container) follow(ctx context.Context, killGrace time.Duration) error {
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	callOffStop := context.AfterFunc(ctx, func() {
		c.stop(watching, body.Stopped(ctx), killGrace)
		stopWatching()
	})
	ended, err := c.awaitEnd(watching)
	c.mayRun = !ended.hasEnded()
	wasStopped := !callOffStop()

	reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	// An engine may end a followed log before its last lines.
	if logErr := c.output.copy(reading, c.engine, c.name, false); logErr != nil && err == nil {
		c.work.Logf("[taierd: the end of its output could not be read: %v]", logErr)
	}
	switch {
	case wasStopped:
		return ctx.Err()
	case err != nil:
		return err
	case ended.ExitCode != 0:
		return body.ExitError{Code: ended.ExitCode, OutOfMemory: ended.OOMKilled}
	case !c.work.Publishes:
		return nil
	}
	text, err := c.readResults(reading, c.name)
	if err == nil {
		c.work.Answer.Results, err = c.work.Spec.ResultsOfFile(text)
	}
	return err
}

// awaitEnd copies the output meanwhile. It waits out a restart of the engine, which a container survives.
func (c *container) awaitEnd(ctx context.Context) (state, error) {
	lastHeard := time.Now()
	for asked := 0; ctx.Err() == nil; asked++ {
		if asked > 1 { // a wait has ended, and the container has not
			body.Pause(ctx, retryPause)
		}
		now, err := c.inspect(ctx, c.name)
		switch {
		case isNotFound(err):
			return now, body.UnknownOutcome("someone else has removed its container")
		case err == nil && now.hasEnded():
			return now, nil
		case err == nil && now.Status == "created":
			return now, couldNotStart(errors.New("the engine went away as it was asked to start the container"))
		case err == nil:
			c.work.Explain("")
			c.awaitExit(ctx)
			lastHeard = time.Now()
		case time.Since(lastHeard) > maxSilence:
			return now, body.UnknownOutcome(fmt.Sprintf("%v, for %s now", err, maxSilence))
		case ctx.Err() == nil:
			c.work.Explain(err.Error())
		}
	}
	return state{}, ctx.Err()
}

// awaitExit returns when the container has exited, or the engine has gone.
func (c *container) awaitExit(ctx context.Context) {
	following, stopFollowing := context.WithCancel(ctx)
	var copying sync.WaitGroup
	copying.Go(func() { _ = c.output.copy(following, c.engine, c.name, true) }) // the last read makes up for a failure
	_ = c.do(ctx, onContainer(http.MethodPost, c.name, "/wait", nil))           // only the container's state is believed
	stopFollowing()
	copying.Wait()
}

// stop gives the container time to end by itself, unless another node may be about to start it again.
// It returns once ctx has ended, as it does with the container, or the engine has had time to kill that.
func (c *container) stop(ctx context.Context, cause job.Result, killGrace time.Duration) {
	const leaseCheckInterval = 50 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, killGrace+body.CancelTimeout)
	defer cancel()
	if cause.Outcome != job.OutcomeLost {
		c.signal(ctx, c.name, "TERM")
		for began := time.Now(); time.Since(began) < killGrace && !c.work.LeaseHasLapsed() && ctx.Err() == nil; {
			body.Pause(ctx, leaseCheckInterval)
		}
	}
	c.signal(ctx, c.name, "KILL")
	<-ctx.Done()
}
