package store

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sys/unix"
)

// deadAfter bounds the wait for a database that vanished without a word, as in a
// failover. TCP's own default is a quarter of an hour.
const deadAfter = 30 * time.Second

var dialer = &net.Dialer{
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: deadAfter / 3, Interval: deadAfter / 3, Count: 2},
	Control: func(network, _ string, raw syscall.RawConn) (err error) {
		if !strings.HasPrefix(network, "tcp") {
			return nil
		}
		controlErr := raw.Control(func(fd uintptr) {
			err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(deadAfter/time.Millisecond))
		})
		return errors.Join(controlErr, err)
	},
}

// backendID is the process id of a connection's backend on the server.
type backendID int32

// socket is a connection to the database that shows whether it is waiting, and whether anything moves.
type socket struct {
	net.Conn
	owner   *sockets
	backend atomic.Int32  // a backendID, once it is in a pool
	calls   atomic.Int32  // the reads and writes that a statement is waiting for
	moves   atomic.Uint64 // the reads and writes that have returned
	sent    atomic.Int64  // bytes, since the last answer
}

func (s *socket) Read(p []byte) (int, error) {
	defer s.moves.Add(1)
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.sent.Store(0)
	}
	return n, err
}

// Write goes in pieces, so that a large statement is seen to move.
func (s *socket) Write(p []byte) (written int, _ error) {
	const pieceSize = 256 << 10
	s.calls.Add(1)
	defer s.returned()
	for piece := range slices.Chunk(p, pieceSize) {
		s.sent.Add(int64(len(piece)))
		n, err := s.Conn.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
		s.moves.Add(1)
	}
	return written, nil
}

// transit is how long what was sent may still be on its way, in buffers that neither end can see.
func (s *socket) transit() time.Duration {
	const slowRate, mostBuffered = 256 << 10, 16 << 20 // bytes a second, and bytes
	return time.Duration(min(s.sent.Load(), mostBuffered)) * time.Second / slowRate
}

func (s *socket) returned() {
	s.moves.Add(1)
	s.calls.Add(-1)
}

func (s *socket) Close() error {
	s.owner.forget(s)
	return s.Conn.Close()
}

// answerReader counts the reads that a statement is waiting for. The socket cannot tell which those are:
// after a slow write pgx also reads in the background, and may leave that read under way on an idle connection.
type answerReader struct {
	io.Reader
	socket *socket
}

func (r answerReader) Read(p []byte) (int, error) {
	r.socket.calls.Add(1)
	defer r.socket.returned()
	return r.Reader.Read(p)
}

func newFrontend(answers io.Reader, conn io.Writer) *pgproto3.Frontend {
	return pgproto3.NewFrontend(answerReader{Reader: answers, socket: socketUnder(conn)}, conn)
}

// socketOf returns what lies under a connection that sockets.dial made.
func socketOf(conn *pgx.Conn) *socket { return socketUnder(conn.PgConn().Conn()) }

func socketUnder(conn io.Writer) *socket {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return conn.(*socket)
}

// sockets are all of a store's connections.
type sockets struct {
	life context.Context // ending it ends the dials under way

	mu      sync.Mutex
	open    map[*socket]bool
	dropped []backendID // of closed ones, which the server may not know to be closed
}

func (all *sockets) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(all.life, cancel)()
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if err := all.life.Err(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	s := &socket{Conn: conn, owner: all}
	all.open[s] = true
	return s, nil
}

func (all *sockets) forget(s *socket) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if backend := backendID(s.backend.Load()); backend != 0 && all.open[s] && !slices.Contains(all.dropped, backend) {
		all.dropped = append(all.dropped, backend)
	}
	delete(all.open, s)
}

func (all *sockets) list() (open []*socket, dropped []backendID) {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Keys(all.open)), slices.Clone(all.dropped)
}

// settle forgets the first so many of the dropped backends.
func (all *sockets) settle(count int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.dropped = all.dropped[count:]
}
