package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

// candidacy is one place in the latch, on one connection and one session. At any
// doubt it is thrown away whole: the library's own recovery hangs on a frozen
// server, and never ends on a wiped one.
type candidacy struct {
	*Election
	conn    *zk.Conn
	latch   string
	entered bool
	cause   error // of its end

	// silence ends it unless the ensemble keeps answering. No call takes a
	// context, so ending it closes the connection, which releases them.
	silence *time.Timer
	dialErr atomic.Pointer[error]
}

var (
	errSilent       = errors.New("no server answered in time")
	errDisconnected = errors.New("the connection was lost")
)

// patience is less than the session's timeout, so we give up before the ensemble does.
func (c *candidacy) patience() time.Duration { return c.SessionTimeout * 2 / 3 }

// stand runs a candidacy to its end.
func (e *Election) stand(ctx context.Context, lead func(context.Context) error) *candidacy {
	c := &candidacy{Election: e, latch: path.Join(e.Ensemble.Root, e.Cluster, "latch")}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	c.silence = time.AfterFunc(e.SessionTimeout, func() { end(errSilent) })
	defer c.silence.Stop()
	if c.cause = c.connect(ctx, end); c.cause != nil {
		return c
	}
	var running sync.WaitGroup
	running.Go(func() { <-ctx.Done(); c.conn.Close() })
	end(c.compete(ctx, func() { running.Go(func() { end(lead(ctx)) }) }))
	running.Wait()
	switch c.cause = context.Cause(ctx); {
	case errors.Is(c.cause, zk.ErrNoAuth):
		c.cause = fmt.Errorf("it denies access to %s; check zookeeper-digest", e.Ensemble.Root)
	case c.entered:
	case c.dialErr.Load() != nil && !errors.Is(*c.dialErr.Load(), io.EOF):
		c.cause = *c.dialErr.Load()
	case errors.Is(c.cause, zk.ErrConnectionClosed), errors.Is(c.cause, zk.ErrNoServer):
		c.cause = errors.New("it closed the connection; it may be starting, lack a quorum, or differ on TLS")
	}
	return c
}

func (c *candidacy) connect(ctx context.Context, end context.CancelCauseFunc) (err error) {
	var hadSession atomic.Bool
	c.conn, _, err = zk.Connect(c.Ensemble.Servers, c.SessionTimeout,
		zk.WithHostProvider(&hosts{}), zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithDialer(func(_, server string, _ time.Duration) (net.Conn, error) {
			conn, err := c.dial(ctx, server, c.SessionTimeout/3)
			if err != nil {
				if ctx.Err() == nil {
					c.dialErr.Store(&err)
				}
				return nil, err
			}
			c.dialErr.Store(nil)
			// Close waits a second to give up our place, and leaves a socket that is in a handshake open.
			context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, func() { conn.Close() }) })
			return conn, nil
		}),
		// The event channel drops events; the callback does not.
		zk.WithEventCallback(func(event zk.Event) {
			if event.State == zk.StateHasSession {
				hadSession.Store(true)
			} else if event.State == zk.StateDisconnected && event.Type == zk.EventSession && hadSession.Load() {
				end(errDisconnected)
			}
		}))
	return err
}

// compete takes a place, and keeps checking it. It calls won once, on coming first.
func (c *candidacy) compete(ctx context.Context, won func()) error {
	own, err := c.enter()
	if err != nil {
		return err
	}
	c.entered = true
	var watched string
	var moved <-chan zk.Event
	for leading := false; ; {
		sent := time.Now()
		ahead, err := c.ahead(own)
		if err = errors.Join(err, c.Fit()); err != nil {
			return err
		}
		c.silence.Reset(c.patience() - time.Since(sent))
		switch {
		case ahead == "" && !leading:
			leading = true
			won()
		case ahead != "" && c.Gone(ctx, ahead[:max(strings.LastIndexByte(ahead, '-'), 0)]):
			if err := c.remove(ahead); err != nil {
				return err
			}
			continue
		case ahead != "" && ahead != watched:
			// GetW rather than ExistsW, which would watch for ever for one that just went.
			name, _, watch, err := c.conn.GetW(path.Join(c.latch, ahead))
			if errors.Is(err, zk.ErrNoNode) {
				continue
			} else if err != nil {
				return err
			}
			watched, moved = ahead, watch
			c.Log.Info("standing by", "behind", string(name))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-moved:
			watched, moved = "", nil
		case <-time.After(min(c.patience()/4, 500*time.Millisecond)):
		}
	}
}

// enter makes our ephemeral node, and returns its name.
func (c *candidacy) enter() (string, error) {
	acl := zk.WorldACL(zk.PermAll)
	if c.Digest != "" {
		if err := c.conn.AddAuth("digest", []byte(c.Digest)); err != nil {
			return "", err
		}
		acl = zk.AuthACL(zk.PermAll)
	}
	create := func() (string, error) {
		return c.conn.Create(path.Join(c.latch, c.ID+"-"), []byte(c.Node), zk.FlagEphemeral|zk.FlagSequence, acl)
	}
	own, err := create()
	if errors.Is(err, zk.ErrNoNode) {
		if err = c.makePath(c.latch, acl); err == nil {
			own, err = create()
		}
	}
	return path.Base(own), err
}

// makePath starts from the deep end, since we may have no rights above the root.
func (c *candidacy) makePath(to string, acl []zk.ACL) error {
	_, err := c.conn.Create(to, nil, 0, acl)
	if errors.Is(err, zk.ErrNoNode) {
		if err = c.makePath(path.Dir(to), acl); err == nil {
			_, err = c.conn.Create(to, nil, 0, acl)
		}
	}
	if errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	return err
}

// ahead returns the place before own, or nothing if own is first. It removes the
// places of our earlier candidacies, so that nobody waits for them to expire.
func (c *candidacy) ahead(own string) (string, error) {
	places, _, err := c.conn.Children(c.latch)
	if err != nil {
		return "", err
	}
	sequence := func(place string) string { return place[strings.LastIndexByte(place, '-')+1:] }
	slices.SortFunc(places, func(a, b string) int { return strings.Compare(sequence(a), sequence(b)) })
	if !slices.Contains(places, own) {
		return "", errors.New("its place in the latch is gone")
	}
	before := ""
	for _, place := range places[:slices.Index(places, own)] {
		if !strings.HasPrefix(place, c.ID+"-") {
			before = place
		} else if err := c.remove(place); err != nil {
			return "", err
		}
	}
	return before, nil
}

func (c *candidacy) remove(place string) error {
	if err := c.conn.Delete(path.Join(c.latch, place), -1); !errors.Is(err, zk.ErrNoNode) {
		return err
	}
	return nil
}
