package client

import (
	"context"
	"iter"
	"net/url"

	"taierd/internal/apitypes"
)

// SendEvent records an event, or replaces its values.
func (c *Client) SendEvent(ctx context.Context, request apitypes.EventRequest) (apitypes.SentEvent, error) {
	return post[apitypes.SentEvent](ctx, c, "/events", request)
}

// Events lists the events of a name, or all for none, the newest first.
func (c *Client) Events(ctx context.Context, name string) iter.Seq2[apitypes.DataEvent, error] {
	return list[apitypes.DataEvent](ctx, c, "/events", url.Values{"name": {name}})
}
