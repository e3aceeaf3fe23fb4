package dealer

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/host/disk"
	"taierd/internal/store"
)

// logsTest is one log, with the store and the disk that it goes to.
type logsTest struct {
	*logWriter
	messages  logLines
	stored    string
	writes    int
	err       error
	awayUntil time.Time
	delay     time.Duration
	diskShort bool
}

func (l *logsTest) WriteLog(_ context.Context, _ store.Log, chunks []store.Chunk, _ store.Span) error {
	l.writes++
	time.Sleep(l.delay)
	if time.Now().Before(l.awayUntil) {
		return errAway
	}
	if l.err != nil {
		return l.err
	}
	for _, chunk := range chunks {
		l.stored = l.stored[:min(len(l.stored), int(chunk.Start))] + string(chunk.Data)
	}
	return nil
}

func (l *logsTest) Spend(_ int64, write func() error) error {
	if l.diskShort {
		return disk.ErrShort
	}
	return write()
}

func newLogsTest(ctx context.Context) *logsTest {
	l := &logsTest{}
	service := &logService{store: l, disk: l, keep: 1000, log: l.messages.logger()}
	l.logWriter = service.open(ctx, "t", store.Log{})
	return l
}

func (l *logsTest) closeInBackground() (closed chan struct{}) {
	closed = make(chan struct{}, 1)
	go func() {
		l.close()
		closed <- struct{}{}
	}()
	return closed
}

func TestALogIsStoredWhileItIsWrittenAndWholeWhenItIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLogsTest(t.Context())
		fmt.Fprint(l, "one ")
		advance(flushInterval)
		expect(t, "after a flush", l.stored, "one ")
		fmt.Fprint(l, "two")
		l.close()
		expect(t, "at the end", l.stored, "one two")
	})
}

func TestAnEmptyLogCostsNoWrite(t *testing.T) {
	l := newLogsTest(t.Context())
	l.close()
	expect(t, "writes", l.writes, 0)
}

func TestASlowStoreDoesNotHoldUpTheCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLogsTest(t.Context())
		l.delay = time.Minute
		fmt.Fprint(l, "one ")
		advance(flushInterval)
		expect(t, "writes under way", l.writes, 1)
		began := time.Now()
		fmt.Fprint(l, "two")
		expect(t, "time that the command waited", time.Since(began), 0)
		l.close()
		expect(t, "stored", l.stored, "one two")
	})
}

func TestClosingALogWaitsOutALongOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLogsTest(t.Context())
		l.awayUntil = time.Now().Add(time.Hour)
		fmt.Fprint(l, "one")
		l.close()
		expect(t, "stored", l.stored, "one")
	})
}

func TestClosingALogGivesUpQuietlyWhenTheDealerDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, giveUp := context.WithCancel(t.Context())
		l := newLogsTest(ctx)
		l.err = errAway
		fmt.Fprint(l, "one")
		closed := l.closeInBackground()
		advance(time.Minute)
		giveUp()
		<-closed
		expect(t, "messages", l.messages.count("could not be stored"), 0)
	})
}

func TestALogThatTheStoreRefusesIsReportedAndNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLogsTest(t.Context())
		l.err = errRefused
		fmt.Fprint(l, "one")
		l.close()
		expect(t, "writes", l.writes, 1)
		expect(t, "messages", l.messages.count("the end of a log could not be stored"), 1)
	})
}

func TestALogSaysWhereTheDiskRanShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLogsTest(t.Context())
		fmt.Fprint(l, "one\n")
		advance(flushInterval)
		l.diskShort = true
		fmt.Fprint(l, "two\n")
		l.close()
		expect(t, "stored", l.stored, "one\n"+shortOfDiskNote)
	})
}
