package client

import (
	"context"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
)

// Status returns the cluster at a glance.
func (c *Client) Status(ctx context.Context) (apitypes.Status, error) {
	return get[apitypes.Status](ctx, c, "/status", nil)
}

// Build returns how far a day is built.
func (c *Client) Build(ctx context.Context, day cycle.DayRef) (apitypes.Build, error) {
	return get[apitypes.Build](ctx, c, "/builds/"+day.String(), nil)
}

// BuildDay builds a day now, and waits for it.
func (c *Client) BuildDay(ctx context.Context, request apitypes.BuildRequest) (apitypes.Build, error) {
	return post[apitypes.Build](ctx, c, "/builds", request)
}

// Purge removes the history that the server's settings do not keep.
func (c *Client) Purge(ctx context.Context, request apitypes.PurgeRequest) (apitypes.PurgeResult, error) {
	return post[apitypes.PurgeResult](ctx, c, "/purge", request)
}

// Drain asks a node to finish its jobs and stop. It does not wait for that.
func (c *Client) Drain(ctx context.Context, request apitypes.DrainRequest) (apitypes.NodeStatus, error) {
	return post[apitypes.NodeStatus](ctx, c, "/drains", request)
}

// Restart asks a node to start its binary afresh. It does not wait for that.
func (c *Client) Restart(ctx context.Context, request apitypes.RestartRequest) (apitypes.NodeStatus, error) {
	return post[apitypes.NodeStatus](ctx, c, "/restarts", request)
}

// TestAlert sends a test alert to one of the server's channels.
func (c *Client) TestAlert(ctx context.Context, request apitypes.AlertTest) (apitypes.SentAlert, error) {
	return post[apitypes.SentAlert](ctx, c, "/alert-tests", request)
}

// Reload has every node read its settings again, and waits for that.
func (c *Client) Reload(ctx context.Context) (apitypes.Reloaded, error) {
	return postWithoutBody[apitypes.Reloaded](ctx, c, "/reloads")
}
