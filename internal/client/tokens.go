package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"

	"taierd/internal/apitypes"
)

// Tokens lists the tokens by name.
func (c *Client) Tokens(ctx context.Context) iter.Seq2[apitypes.Token, error] {
	return list[apitypes.Token](ctx, c, "/tokens", nil)
}

// CreateToken makes a token. No later answer holds its text.
func (c *Client) CreateToken(ctx context.Context, request apitypes.TokenRequest) (apitypes.NewToken, error) {
	return post[apitypes.NewToken](ctx, c, "/tokens", request)
}

// RevokeToken makes a token useless at once.
func (c *Client) RevokeToken(ctx context.Context, name string) (apitypes.Token, error) {
	path := "/tokens/" + url.PathEscape(name)
	return call[apitypes.Token](ctx, c, request{method: http.MethodDelete, path: path})
}

// CreateSignInLink makes a link that signs a browser in to the console, once.
func (c *Client) CreateSignInLink(ctx context.Context) (apitypes.Link, error) {
	return postWithoutBody[apitypes.Link](ctx, c, "/sign-in-links")
}
