package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"

	"taierd/internal/apitypes"
)

// StartDeviceSignOn needs no token.
func (c *Client) StartDeviceSignOn(ctx context.Context) (apitypes.DeviceSignOn, error) {
	return postWithoutBody[apitypes.DeviceSignOn](ctx, c, "/sign-on/device")
}

// AwaitDeviceSignOn polls until the person has completed a sign-on, or the provider has given it up.
func (c *Client) AwaitDeviceSignOn(ctx context.Context, started apitypes.DeviceSignOn) (*apitypes.NewSession, error) {
	const slowDownBy = 5 * time.Second
	interval := time.Duration(max(started.Interval, 1)) * time.Second
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(interval):
		}
		answer, err := post[apitypes.DeviceAnswer](ctx, c, "/sign-on/device/poll", apitypes.DevicePoll{DeviceCode: started.DeviceCode})
		if err != nil || answer.Session != nil {
			return answer.Session, err
		}
		if answer.SlowDown {
			interval += slowDownBy
		}
	}
}

// SignOut ends the client's session.
func (c *Client) SignOut(ctx context.Context) error {
	_, _, err := c.read(ctx, request{method: http.MethodDelete, path: "/sign-in"})
	return err
}

// Sessions lists the people who are signed on, by name.
func (c *Client) Sessions(ctx context.Context) iter.Seq2[apitypes.PersonSessions, error] {
	return list[apitypes.PersonSessions](ctx, c, "/sessions", nil)
}

// EndSessions ends all of a person's sessions at once.
func (c *Client) EndSessions(ctx context.Context, person string) (apitypes.EndedSessions, error) {
	return call[apitypes.EndedSessions](ctx, c, request{method: http.MethodDelete, path: "/sessions/" + url.PathEscape(person)})
}
