package e2e_test

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/zktest"
)

// bridge gives a PostgreSQL's socket an address, since toxiproxy dials nothing
// else. It can also lose one connection, as a firewall does that forgets it.
type bridge struct {
	t       testing.TB
	address string
	socket  atomic.Pointer[string]
	trap    atomic.Pointer[halfOpen]
}

// halfOpen says where a connection is lost. The server is never told.
type halfOpen struct {
	marker     string // the first connection to send this is the one
	after      int    // how many more of its bytes get through
	tellClient bool
	sprung     atomic.Bool
}

func newBridge(t testing.TB, socket string) *bridge {
	listener, err := net.Listen("tcp", zktest.Host+":"+zktest.Port())
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	b := &bridge{t: t, address: listener.Addr().String()}
	b.socket.Store(&socket)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.carry(client)
		}
	}()
	return b
}

// lose sets a trap, and returns a wait for it to spring.
func (b *bridge) lose(trap *halfOpen) (await func()) {
	b.trap.Store(trap)
	return func() {
		b.t.Helper()
		pgtest.Eventually(b.t, func() error {
			if !trap.sprung.Load() {
				return io.ErrNoProgress
			}
			return nil
		})
	}
}

func (b *bridge) carry(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("unix", *b.socket.Load())
	if err != nil {
		return
	}
	defer server.Close()
	var lost atomic.Bool
	serverClosed := make(chan struct{})
	go func() {
		defer close(serverClosed)
		_, _ = io.Copy(unlessLost{client, &lost}, server)
		if !lost.Load() {
			client.Close()
		}
	}()
	trap := b.forward(server, client, &lost)
	if trap == nil {
		return
	}
	trap.sprung.Store(true)
	if trap.tellClient {
		client.Close()
	}
	_, _ = io.Copy(io.Discard, client)
	<-serverClosed
}

// forward passes on what the client sends. It returns the trap that ended that, if one did.
func (b *bridge) forward(server, client net.Conn, lost *atomic.Bool) *halfOpen {
	var trap *halfOpen
	var allowed int
	for buffer := make([]byte, 32<<10); ; {
		size, err := client.Read(buffer)
		data := buffer[:size]
		if set := b.trap.Load(); set != nil && trap == nil {
			if i := bytes.Index(data, []byte(set.marker)); i >= 0 && b.trap.CompareAndSwap(set, nil) {
				trap, allowed = set, i+len(set.marker)+set.after
			}
		}
		if trap != nil && size >= allowed {
			lost.Store(true)
			_, _ = server.Write(data[:allowed])
			return trap
		}
		allowed -= size
		if _, writeErr := server.Write(data); err != nil || writeErr != nil {
			if trap != nil { // it ended too soon, so another must do
				b.trap.Store(trap)
			}
			return nil
		}
	}
}

type unlessLost struct {
	io.Writer
	lost *atomic.Bool
}

func (w unlessLost) Write(p []byte) (int, error) {
	if w.lost.Load() {
		return len(p), nil
	}
	return w.Writer.Write(p)
}
