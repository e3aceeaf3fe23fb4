package dealer

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/host/disk"
	"taierd/internal/job"
	"taierd/internal/joblog"
	"taierd/internal/store"
)

// logsTest is one log, with the store and the disk that it goes to.
type logsTest struct {
	*joblog.Writer
	logStore  // nil, for the methods that writing does not call
	messages  logLines
	stored    string
	writes    int
	err       error
	awayUntil time.Time
	delay     time.Duration
	diskShort bool
}

func (l *logsTest) WriteLog(_ context.Context, _ store.Log, chunks []job.LogChunk, _ job.LogSpan) error {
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
	l.Writer = joblog.NewWriter(service.storageOf(ctx, "t", store.Log{}), service.keep, 0)
	return l
}

func (l *logsTest) closeInBackground() (closed chan struct{}) {
	closed = make(chan struct{}, 1)
	go func() {
		l.Close()
		closed <- struct{}{}
	}()
	return closed
}

func TestALogIsStoredWhileItIsWrittenAndWholeWhenItIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLogsTest(t.Context())
		fmt.Fprint(l, "one ")
		advance(joblog.FlushInterval)
		expect(t, "after a flush", l.stored, "one ")
		fmt.Fprint(l, "two")
		l.Close()
		expect(t, "at the end", l.stored, "one two")
	})
}

func TestAnEmptyLogCostsNoWrite(t *testing.T) {
	l := newLogsTest(t.Context())
	l.Close()
	expect(t, "writes", l.writes, 0)
}

func TestASlowStoreDoesNotHoldUpTheCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLogsTest(t.Context())
		l.delay = time.Minute
		fmt.Fprint(l, "one ")
		advance(joblog.FlushInterval)
		expect(t, "writes under way", l.writes, 1)
		began := time.Now()
		fmt.Fprint(l, "two")
		expect(t, "time that the command waited", time.Since(began), 0)
		l.Close()
		expect(t, "stored", l.stored, "one two")
	})
}

func TestClosingALogWaitsOutALongOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLogsTest(t.Context())
		l.awayUntil = time.Now().Add(time.Hour)
		fmt.Fprint(l, "one")
		l.Close()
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
		l.Close()
		expect(t, "writes", l.writes, 1)
		expect(t, "messages", l.messages.count("the end of a log could not be stored"), 1)
	})
}

func TestALogSaysWhereTheDiskRanShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLogsTest(t.Context())
		fmt.Fprint(l, "one\n")
		advance(joblog.FlushInterval)
		l.diskShort = true
		fmt.Fprint(l, "two\n")
		l.Close()
		expect(t, "stored", l.stored, "one\n"+shortOfDiskNote)
	})
}
