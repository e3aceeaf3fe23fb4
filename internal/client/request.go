package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"taierd/internal/apitypes"
)

// pageSize is the most items that the server puts on a page.
const pageSize = 10_000

// request is one call of a route.
type request struct {
	method   string
	path     string // below apitypes.Prefix, with its names escaped
	query    url.Values
	body     []byte
	bodyType string // empty for JSON
}

// open sends a request, and returns a successful answer with its body unread.
func (c *Client) open(ctx context.Context, r request) (*http.Response, error) {
	address := c.url + apitypes.Prefix + r.path
	if len(r.query) > 0 {
		address += "?" + r.query.Encode()
	}
	httpRequest, err := http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if c.token != "" {
		httpRequest.Header.Set("Authorization", "Bearer "+c.token)
	}
	httpRequest.Header.Set("Content-Type", cmp.Or(r.bodyType, "application/json"))

	response, err := c.http.Do(httpRequest)
	if err != nil {
		return nil, c.connectionError(err)
	}
	if response.Header.Get(apitypes.ShadowHeader) != "" {
		c.onShadow()
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, c.responseError(response)
	}
	return response, nil
}

// read sends a request, and returns the whole of a successful answer.
func (c *Client) read(ctx context.Context, r request) ([]byte, http.Header, error) {
	response, err := c.open(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, nil, c.connectionError(err)
	}
	return body, response.Header, nil
}

// call sends a request, and decodes the JSON of its answer.
func call[Answer any](ctx context.Context, c *Client, r request) (Answer, error) {
	var answer Answer
	body, _, err := c.read(ctx, r)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, c.unreadableError(err)
	}
	return answer, nil
}

func get[Answer any](ctx context.Context, c *Client, path string, query url.Values) (Answer, error) {
	return call[Answer](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

func post[Answer, Body any](ctx context.Context, c *Client, path string, body Body) (Answer, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	// Scripts are full of < > and &. Escaped, each would count six times against the limit on a request's size.
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil {
		var none Answer
		return none, fmt.Errorf("encoding the request: %w", err)
	}
	return call[Answer](ctx, c, request{method: http.MethodPost, path: path, body: encoded.Bytes()})
}

func postWithoutBody[Answer any](ctx context.Context, c *Client, path string) (Answer, error) {
	return call[Answer](ctx, c, request{method: http.MethodPost, path: path})
}

// list yields every item of every page.
func list[Item any](ctx context.Context, c *Client, path string, filter url.Values) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		query := url.Values{"limit": {strconv.Itoa(pageSize)}}
		maps.Copy(query, filter)
		for {
			page, err := get[apitypes.Page[Item]](ctx, c, path, query)
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.NextCursor == "" {
				return
			}
			query.Set("cursor", page.NextCursor)
		}
	}
}
