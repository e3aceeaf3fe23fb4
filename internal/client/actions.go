package client

import (
	"context"
	"net/url"

	"taierd/internal/apitypes"
)

// Run makes a job that runs a task now, without its parents.
func (c *Client) Run(ctx context.Context, request apitypes.RunRequest) (apitypes.Job, error) {
	return post[apitypes.Job](ctx, c, "/jobs", request)
}

// Rerun runs jobs again, and then the jobs that they block.
func (c *Client) Rerun(ctx context.Context, request apitypes.RerunRequest) (apitypes.ActionResult, error) {
	return post[apitypes.ActionResult](ctx, c, "/rerun", request)
}

// Kill ends unfinished jobs. It does not wait for their processes to end.
func (c *Client) Kill(ctx context.Context, request apitypes.KillRequest) (apitypes.ActionResult, error) {
	return post[apitypes.ActionResult](ctx, c, "/kill", request)
}

// MarkSuccess makes a job succeeded without running it.
func (c *Client) MarkSuccess(ctx context.Context, name JobName, request apitypes.MarkRequest) (apitypes.ActionResult, error) {
	return post[apitypes.ActionResult](ctx, c, name.path()+"/mark-success", request)
}

// MarkRange has a task's scheduled times in a range count as succeeded.
func (c *Client) MarkRange(ctx context.Context, task string, request apitypes.MarkRangeRequest) (apitypes.ActionResult, error) {
	return post[apitypes.ActionResult](ctx, c, taskPath(task)+"/mark-success", request)
}

// Front moves a job to the front of its queue.
func (c *Client) Front(ctx context.Context, name JobName) (apitypes.ActionResult, error) {
	return postWithoutBody[apitypes.ActionResult](ctx, c, name.path()+"/front")
}

// Hold keeps jobs from starting.
func (c *Client) Hold(ctx context.Context, request apitypes.HoldRequest) (apitypes.ActionResult, error) {
	return post[apitypes.ActionResult](ctx, c, "/hold", request)
}

// Release lets held jobs start.
func (c *Client) Release(ctx context.Context, request apitypes.ReleaseRequest) (apitypes.ActionResult, error) {
	return post[apitypes.ActionResult](ctx, c, "/release", request)
}

// OverrideQueue gives a queue a limit in place of the one that was applied.
func (c *Client) OverrideQueue(ctx context.Context, name string, request apitypes.OverrideRequest) (apitypes.QueueStatus, error) {
	return post[apitypes.QueueStatus](ctx, c, "/queues/"+url.PathEscape(name)+"/limit", request)
}

// ResetQueue ends that override.
func (c *Client) ResetQueue(ctx context.Context, name string) (apitypes.QueueStatus, error) {
	return postWithoutBody[apitypes.QueueStatus](ctx, c, "/queues/"+url.PathEscape(name)+"/reset")
}
