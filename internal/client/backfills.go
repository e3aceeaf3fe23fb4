package client

import (
	"context"
	"iter"
	"net/url"

	"taierd/internal/apitypes"
)

func backfillPath(name string) string { return "/backfills/" + url.PathEscape(name) }

// StartBackfill runs tasks over past days.
func (c *Client) StartBackfill(ctx context.Context, request apitypes.BackfillRequest) (apitypes.BackfillPlan, error) {
	return post[apitypes.BackfillPlan](ctx, c, "/backfills", request)
}

// Backfills lists the backfills, the newest first.
func (c *Client) Backfills(ctx context.Context) iter.Seq2[apitypes.Backfill, error] {
	return list[apitypes.Backfill](ctx, c, "/backfills", nil)
}

// Backfill returns a backfill and its progress.
func (c *Client) Backfill(ctx context.Context, name string) (apitypes.Backfill, error) {
	return get[apitypes.Backfill](ctx, c, backfillPath(name), nil)
}

// PauseBackfill lets no more of a backfill's jobs start.
func (c *Client) PauseBackfill(ctx context.Context, name string) (apitypes.Backfill, error) {
	return postWithoutBody[apitypes.Backfill](ctx, c, backfillPath(name)+"/pause")
}

// ResumeBackfill undoes a pause.
func (c *Client) ResumeBackfill(ctx context.Context, name string) (apitypes.Backfill, error) {
	return postWithoutBody[apitypes.Backfill](ctx, c, backfillPath(name)+"/resume")
}

// KillBackfill kills a backfill's unfinished jobs.
func (c *Client) KillBackfill(ctx context.Context, name string) (apitypes.Backfill, error) {
	return postWithoutBody[apitypes.Backfill](ctx, c, backfillPath(name)+"/kill")
}

// RetryBackfill reruns a backfill's failed, killed and frozen jobs.
func (c *Client) RetryBackfill(ctx context.Context, name string) (apitypes.Backfill, error) {
	return postWithoutBody[apitypes.Backfill](ctx, c, backfillPath(name)+"/retry")
}
