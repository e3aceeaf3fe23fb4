package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Listener hears of the objects of one kind, from one goroutine.
type Listener interface {
	// Replace is given all that there are, at first and whenever a watch could not go on.
	Replace([]Object)
	Update(object Object, deleted bool)
	// Fail is told that what it knows may be outdated, until the next Replace.
	Fail(error)
}

// Watch tells a listener of the objects that some selectors fit, until ctx ends. However many there are, that takes one call.
func (c *Client) Watch(ctx context.Context, kind Kind, selectors url.Values, listener Listener) {
	const firstPause, longestPause = 250 * time.Millisecond, 8 * time.Second
	pause := firstPause
	for ctx.Err() == nil {
		began := time.Now()
		err := c.listAndWatch(ctx, kind, selectors, listener)
		if !hasCode(err, http.StatusGone) { // that only says that the watch has fallen behind
			listener.Fail(err)
		}
		pause = min(2*pause, longestPause)
		if time.Since(began) > longestPause {
			pause = firstPause
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// listAndWatch returns only with an error.
func (c *Client) listAndWatch(ctx context.Context, kind Kind, selectors url.Values, listener Listener) error {
	list, err := call[objectList](ctx, c, request{method: http.MethodGet, kind: kind, query: selectors})
	if err != nil {
		return err
	}
	listener.Replace(list.Items)
	version := list.Metadata.ResourceVersion
	for {
		began := time.Now()
		if version, err = c.watchFrom(ctx, kind, selectors, version, listener); err != nil {
			return err
		}
		time.Sleep(time.Second - time.Since(began)) // in case a proxy ends each watch at once
	}
}

// watchFrom returns the newest version that it has seen, when the server ends the watch.
func (c *Client) watchFrom(ctx context.Context, kind Kind, selectors url.Values, version string, listener Listener) (string, error) {
	const length = 5 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, length+callTimeout)
	defer cancel()
	query := maps.Clone(selectors)
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", "true")
	query.Set("resourceVersion", version)
	query.Set("timeoutSeconds", strconv.Itoa(int(length.Seconds())))
	stream, err := c.open(ctx, request{method: http.MethodGet, kind: kind, query: query})
	if err != nil {
		return version, err
	}
	defer stream.Close()

	events := json.NewDecoder(stream)
	for {
		var event struct {
			Type   string
			Object json.RawMessage
		}
		if err := events.Decode(&event); errors.Is(err, io.EOF) {
			return version, nil
		} else if err != nil {
			return version, Unreachable{fmt.Errorf("the watch on Kubernetes has broken: %w", err)}
		}
		if event.Type == "ERROR" {
			var refusal Refusal
			_ = json.Unmarshal(event.Object, &refusal) // it is an error in any case
			return version, refusal
		}
		var object Object
		if err := json.Unmarshal(event.Object, &object); err != nil {
			return version, err
		}
		version = object.Metadata.ResourceVersion
		if event.Type != "BOOKMARK" {
			listener.Update(object, event.Type == "DELETED")
		}
	}
}
