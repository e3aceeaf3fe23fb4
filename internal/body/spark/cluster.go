package spark

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/task"
)

// maxSilence is how long a master may say nothing of a driver before the driver's outcome counts as unknown.
const maxSilence = 10 * time.Minute

// clusterDriver is a driver on a standalone cluster, as one attempt follows it.
type clusterDriver struct {
	work    *body.Work
	masters masters
	handle  job.Submission
}

func newClusterDriver(work *body.Work, handle job.Submission) *clusterDriver {
	return &clusterDriver{work: work, masters: mastersOf(work.Connection), handle: handle}
}

// submit starts a driver. A second request would make a second driver, so the handle is stored before the request,
// and Spark's id for it straight after. An attempt that finds a handle with no id knows that the answer was lost.
func submit(ctx context.Context, work *body.Work) (*clusterDriver, error) {
	// Only a driver whose body names its output folder is tied to that folder.
	namesOutput := strings.Contains(fmt.Sprint(*work.Body.Spark), "${"+task.VarOutput+"}")
	if !namesOutput {
		delete(work.Env, task.VarOutput)
	}
	request, err := newCreateRequest(work)
	if err != nil {
		return nil, err
	}
	handle := job.Submission{Name: rand.Text(), Connection: work.Body.Connection, Output: work.Env[task.VarOutput]}
	if err := work.Handles.Create(handle); err != nil {
		return nil, err
	}
	driver := newClusterDriver(work, handle)
	id, err := driver.masters.create(context.WithoutCancel(ctx), request)
	if _, certain := errors.AsType[notDone](err); certain {
		return nil, errors.Join(fmt.Errorf("it could not be submitted: %w", err), work.Handles.Delete(handle))
	}
	if err != nil {
		return nil, body.UnknownOutcome(fmt.Sprintf("the driver may have been submitted (%v); look in Spark before a rerun", err))
	}
	driver.handle.ID = id
	work.Logf("submitted as %s", id)
	if err := work.Handles.Update(driver.handle); err != nil {
		return nil, err
	}
	return driver, nil
}

// follow waits for the driver's end, and returns nil if it succeeded. If ctx ends first, the driver is killed,
// unless that is because this node is going away. It is then left for the next attempt to recover.
func (d *clusterDriver) follow(ctx context.Context) error {
	message, err := d.watch(ctx)
	if ctx.Err() != nil && !d.handle.State.Final() {
		err = d.leaveOrKill(ctx)
	}
	if err != nil {
		return err
	}
	// The final state is stored at once, since a master forgets finished drivers when it restarts.
	if err := d.work.Handles.Update(d.handle); err != nil {
		return err
	}
	id := d.handle.ID
	switch d.handle.State {
	case job.DriverFinished:
		return d.takeOverOutput()
	case job.DriverForgotten:
		return body.UnknownOutcome(fmt.Sprintf("the Spark master no longer knows %s; look at what it wrote before a rerun", id))
	}
	return fmt.Errorf("%s is %s %s", id, d.handle.State, withoutStackTrace(message))
}

// watch asks for the driver's state until that is final or ctx ends. It returns the master's last message.
func (d *clusterDriver) watch(ctx context.Context) (message string, _ error) {
	id := d.handle.ID
	lastHeard := time.Now()
	silent := false
	for !d.handle.State.Final() && ctx.Err() == nil {
		reply, err := d.masters.status(ctx, id)
		message = reply.Message
		if err == nil {
			lastHeard = time.Now()
			d.noteState(reply.masterReply)
		} else {
			if !silent && ctx.Err() == nil {
				d.work.Logf("the master does not say how %s is doing: %v", id, err)
			}
			if time.Since(lastHeard) > maxSilence {
				return message, body.UnknownOutcome(fmt.Sprintf("the Spark master has said nothing of %s for %s: %v", id, maxSilence, err))
			}
		}
		silent = err != nil
		awaitNextPoll(ctx)
	}
	return message, nil
}

// noteState logs a change of the driver's state.
func (d *clusterDriver) noteState(reply masterReply) {
	if reply.DriverState == d.handle.State {
		return
	}
	d.handle.State = reply.DriverState
	line := fmt.Sprintf("%s is %s", d.handle.ID, d.handle.State)
	if reply.Worker != "" {
		line += "; its output is in the folder of that name on the worker at " + reply.Worker
	}
	d.work.Logf("%s", line)
}

// leaveOrKill deals with a driver that still runs when ctx has ended. It returns nil if the driver has now ended.
func (d *clusterDriver) leaveOrKill(ctx context.Context) error {
	id := d.handle.ID
	if body.Stopped(ctx).Outcome.Loss() {
		d.work.Logf("leaving %s to run, for the next attempt to watch", id)
		return ctx.Err()
	}
	state, err := d.masters.kill(context.WithoutCancel(ctx), id)
	if err != nil {
		d.work.Logf("%s could not be killed yet, and that will be tried again: %v", id, err)
		return ctx.Err()
	}
	d.handle.State = state
	d.work.Logf("%s is %s", id, state)
	return nil
}

// takeOverOutput moves to this try's folder what a recovered driver wrote for the try that submitted it.
func (d *clusterDriver) takeOverOutput() error {
	written := d.handle.Output
	own := d.work.Variables[task.VarOutput]
	if written == "" || written == own {
		return nil
	}
	if err := syscall.Rename(written, own); err != nil { // unlike os.Rename, it replaces an empty folder
		return body.UnknownOutcome(fmt.Sprintf("%s finished, but its output %s cannot be taken over: %v", d.handle.ID, written, err))
	}
	d.handle.Output = own
	return d.work.Handles.Update(d.handle)
}
