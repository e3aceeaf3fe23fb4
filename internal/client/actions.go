package client

import (
	"context"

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
