package store

import (
	"errors"
	"net"
	"sync/atomic"
	"testing"

	"taierd/internal/testkit/pgtest"
)

// busyMachine is a connection whose next write returns only after pgx has read the answer in the background,
// and has begun to read again. That happens whenever a busy machine holds a writer up for over 15 ms.
type busyMachine struct {
	net.Conn
	t     *testing.T
	reads atomic.Int32 // those that have begun
}

func (b *busyMachine) Read(p []byte) (int, error) {
	b.reads.Add(1)
	return b.Conn.Read(p)
}

func (b *busyMachine) Write(p []byte) (int, error) {
	n, err := b.Conn.Write(p)
	pgtest.Eventually(b.t, func() error {
		if b.reads.Load() < 2 {
			return errors.New("pgx has not read in the background")
		}
		return nil
	})
	return n, err
}

func TestOnlyAConnectionThatIsOwedAnAnswerIsStalled(t *testing.T) {
	s, db := openStore(t)
	pooled, err := s.hot.Acquire(t.Context())
	pgtest.Check(t, err)
	conn := pooled.Hijack()
	defer conn.Close(t.Context())
	own := socketOf(conn)
	own.Conn = &busyMachine{Conn: own.Conn, t: t}
	isStalled := func() bool { return len(findStalls([]*socket{own}, nil)) > 0 }

	_, err = conn.Exec(t.Context(), "BEGIN")
	pgtest.Check(t, err)
	if isStalled() {
		t.Error("an idle transaction counts as stalled, and so would be closed")
	}

	caught, release := db.Trap("UPDATE", "schedule_queue", "true")
	answered := make(chan error)
	go func() {
		_, err := conn.Exec(t.Context(), "UPDATE schedule_queue SET name = name")
		answered <- err
	}()
	caught()
	pgtest.Eventually(t, func() error {
		if !isStalled() {
			return errors.New("a statement that has no answer does not count as stalled")
		}
		return nil
	})
	release()
	pgtest.Check(t, <-answered)
}
