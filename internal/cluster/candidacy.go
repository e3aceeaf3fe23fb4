package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"path"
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
	latch   string // the path whose children are the places
	entered bool   // it has had a place

	// watchdog ends it unless the ensemble keeps answering. No call takes a
	// context, so ending it closes the connection, which releases them.
	watchdog *time.Timer
	dialErr  atomic.Pointer[error] // nil if the last dial succeeded
}

var (
	errSilent       = errors.New("no server answered in time")
	errDisconnected = errors.New("the connection was lost")
)

// answerTimeout is less than the session's timeout, so we give up before the ensemble does.
func (c *candidacy) answerTimeout() time.Duration { return c.SessionTimeout * 2 / 3 }

// runCandidacy runs a candidacy to its end. It returns whether that had a place in the latch, and why it ended.
func (e *Election) runCandidacy(ctx context.Context, lead func(context.Context) error) (entered bool, cause error) {
	c := &candidacy{Election: e, latch: path.Join(e.Ensemble.Root, e.Cluster, "latch")}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	c.watchdog = time.AfterFunc(e.SessionTimeout, func() { end(errSilent) })
	defer c.watchdog.Stop()
	if err := c.connect(ctx, end); err != nil {
		return false, err
	}

	var running sync.WaitGroup
	running.Go(func() {
		<-ctx.Done()
		c.conn.Close()
	})
	startLeading := func() {
		running.Go(func() { end(lead(ctx)) })
	}
	err := c.compete(ctx, startLeading)
	end(err)
	running.Wait()
	return c.entered, c.explain(context.Cause(ctx))
}

// explain replaces the cause of a candidacy's end by one that tells an operator more, if there is one.
func (c *candidacy) explain(cause error) error {
	dialErr := c.dialErr.Load()
	switch {
	case errors.Is(cause, zk.ErrNoAuth):
		return fmt.Errorf("it denies access to %s; check zookeeper-digest", c.Ensemble.Root)
	case c.entered:
		return cause
	case dialErr != nil && !errors.Is(*dialErr, io.EOF):
		return *dialErr
	case errors.Is(cause, zk.ErrConnectionClosed), errors.Is(cause, zk.ErrNoServer):
		return errors.New("it closed the connection; it may be starting, lack a quorum, or differ on TLS")
	}
	return cause
}

// connect starts to connect. It calls end if the connection is lost once it has had a session.
func (c *candidacy) connect(ctx context.Context, end context.CancelCauseFunc) error {
	dial := func(_, server string, _ time.Duration) (net.Conn, error) { return c.openSocket(ctx, server) }
	var hadSession atomic.Bool
	onEvent := func(event zk.Event) {
		switch {
		case event.State == zk.StateHasSession:
			hadSession.Store(true)
		case event.State == zk.StateDisconnected && event.Type == zk.EventSession && hadSession.Load():
			end(errDisconnected)
		}
	}
	conn, _, err := zk.Connect(c.Ensemble.Servers, c.SessionTimeout,
		zk.WithHostProvider(&hostProvider{}),
		zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithDialer(dial),
		zk.WithEventCallback(onEvent), // the event channel drops events; the callback does not
	)
	c.conn = conn
	return err
}

// openSocket dials a server for the library, and keeps the error, which the library only logs.
func (c *candidacy) openSocket(ctx context.Context, server string) (net.Conn, error) {
	socket, err := c.dial(ctx, server, c.SessionTimeout/3)
	if err != nil {
		if ctx.Err() == nil {
			c.dialErr.Store(&err)
		}
		return nil, err
	}
	c.dialErr.Store(nil)
	// The library's Close waits a second to give up our place, and leaves a socket that is in a handshake open.
	context.AfterFunc(ctx, func() {
		time.AfterFunc(time.Second, func() { socket.Close() })
	})
	return socket, nil
}
