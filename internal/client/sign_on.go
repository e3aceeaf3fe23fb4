package client

import (
	"context"
	"errors"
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
	lastAnswered := time.Now()
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(interval):
		}
		answer, err := post[apitypes.DeviceAnswer](ctx, c, "/sign-on/device/poll", apitypes.DevicePoll{DeviceCode: started.DeviceCode})
		if isOutageOfSignOn(err) && time.Since(lastAnswered) < c.outageLimit {
			continue
		}
		if err != nil || answer.Session != nil {
			return answer.Session, err
		}
		lastAnswered = time.Now()
		if answer.SlowDown {
			interval += slowDownBy
		}
	}
}

// isOutageOfSignOn also counts one of the provider.
func isOutageOfSignOn(err error) bool {
	problem, _ := errors.AsType[*apitypes.ProblemDetails](err)
	return isOutage(err) || problem != nil && problem.Status == http.StatusBadGateway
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
