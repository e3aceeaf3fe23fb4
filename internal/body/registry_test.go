package body

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/connection"
	"taierd/internal/job"
	"taierd/internal/task"
)

type fakeLease struct{ lapsed atomic.Bool }

func (l *fakeLease) Lapsed() bool { return l.lapsed.Load() }

// fakeKind is a Recoverer that notes what it is asked to do.
type fakeKind struct {
	calls   []string
	killErr error
}

func (k *fakeKind) OutlivesDaemon(on connection.Settings) bool { return on.Engine == task.SparkCluster }

func (k *fakeKind) Run(context.Context, *Work) job.Result {
	k.calls = append(k.calls, "run")
	return job.Result{Outcome: job.OutcomeSucceeded}
}

func (k *fakeKind) Recover(ctx context.Context, _ *Work, handle job.Submission) error {
	k.calls = append(k.calls, "recover "+handle.ID)
	return ctx.Err()
}

func (k *fakeKind) Kill(_ context.Context, _ connection.Settings, handle job.Submission) error {
	k.calls = append(k.calls, "kill "+handle.ID)
	return k.killErr
}

// earlierHandle is what an earlier attempt left. The Registry itself writes no handle.
type earlierHandle struct {
	Handles
	handle  *job.Submission
	adopted bool
	err     error
}

func (h earlierHandle) Earlier() (*job.Submission, bool, error) { return h.handle, h.adopted, h.err }

func newRegistry(kind *fakeKind) *Registry {
	return &Registry{
		Kinds: map[task.BodyKind]Runner{"spark": kind},
		Connections: connection.Set{
			"cluster": {Engine: task.SparkCluster},
			"other":   {Engine: task.SparkCluster},
			"local":   {Engine: task.SparkClient},
			"db":      {Engine: task.MySQL},
		},
		Lease: &fakeLease{},
	}
}

func sparkWork(connection string) *Work {
	work := NewWork(&task.Spec{}, task.Body{Spark: &task.Spark{SQL: "SELECT 1"}, Connection: connection}, task.Times{}, nil)
	work.Log = io.Discard
	return work
}

func TestWorkThatCannotStartReachesNoRunner(t *testing.T) {
	for want, work := range map[string]*Work{
		`this node cannot run a body of the kind "shell"`:               NewWork(&task.Spec{}, task.Body{Shell: "true"}, task.Times{}, nil),
		`this node cannot run a body of the kind ""`:                    NewWork(&task.Spec{}, task.Body{}, task.Times{}, nil),
		"connection gone is not in this node's configuration":           sparkWork("gone"),
		`connection "db" leads to MySQL, which a spark body cannot use`: sparkWork("db"),
	} {
		kind := &fakeKind{}
		result := newRegistry(kind).Run(t.Context(), work)
		if result.Outcome != job.OutcomeFailed || result.Cause != "it could not start: "+want || kind.calls != nil {
			t.Errorf("got %+v after %v, want %s", result, kind.calls, want)
		}
	}
}

func TestWorkThatOutlivesTheDaemonNeverRunsTwiceAtOnce(t *testing.T) {
	running := &job.Submission{ID: "d1", State: "RUNNING", Connection: "cluster"}
	left := earlierHandle{handle: running}
	adopted := earlierHandle{handle: running, adopted: true}
	ended := &job.Submission{ID: "d1", State: job.DriverFailed}
	refused := errors.New("refused")
	for name, c := range map[string]struct {
		on      string
		earlier earlierHandle
		killErr error
		want    string
	}{
		"a first attempt":            {on: "cluster", want: "[run] succeeded"},
		"adopted work":               {on: "cluster", earlier: adopted, want: "[recover d1] succeeded"},
		"work on another connection": {on: "other", earlier: adopted, want: "[kill d1 run] succeeded"},
		"work left running":          {on: "cluster", earlier: left, want: "[kill d1 run] succeeded"},
		"work that cannot be ended":  {on: "cluster", earlier: left, killErr: refused, want: "[kill d1] failed"},
		"work that has ended":        {on: "cluster", earlier: earlierHandle{handle: ended}, want: "[run] succeeded"},
		"an unreadable handle":       {on: "cluster", earlier: earlierHandle{err: refused}, want: "[] failed"},
		"work with no handles":       {on: "local", earlier: earlierHandle{err: refused}, want: "[run] succeeded"},
	} {
		kind := &fakeKind{killErr: c.killErr}
		work := sparkWork(c.on)
		work.Handles = c.earlier
		result := newRegistry(kind).Run(t.Context(), work)
		if got := fmt.Sprint(kind.calls, " ", result.Outcome); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// killedMeanwhile is a handle that is adopted just as its attempt is killed.
type killedMeanwhile struct {
	Handles
	kill context.CancelFunc
}

func (h killedMeanwhile) Earlier() (*job.Submission, bool, error) {
	h.kill()
	return &job.Submission{ID: "d1", State: "RUNNING", Connection: "cluster"}, true, nil
}

func TestAKillDuringTheLookupStillReachesAdoptedWork(t *testing.T) {
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	kind := &fakeKind{}
	work := sparkWork("cluster")
	work.Handles = killedMeanwhile{kill: kill}
	result := newRegistry(kind).Run(ctx, work)
	if fmt.Sprint(kind.calls) != "[recover d1]" || result.Outcome != Stopped(ctx).Outcome {
		t.Errorf("got %+v after %v", result, kind.calls)
	}
}

func TestAbandonedWorkIsKilledIfItMayBeRunning(t *testing.T) {
	for name, c := range map[string]struct {
		handle        job.Submission
		killed, fails bool
	}{
		"it runs":                    {handle: job.Submission{ID: "d1", Connection: "cluster"}, killed: true},
		"it has ended":               {handle: job.Submission{ID: "d1", Connection: "gone", State: job.DriverFinished}},
		"it has no id":               {handle: job.Submission{Connection: "cluster"}},
		"its connection is gone":     {handle: job.Submission{ID: "d1", Connection: "gone"}, fails: true},
		"its connection has changed": {handle: job.Submission{ID: "d1", Connection: "db"}, fails: true},
	} {
		kind := &fakeKind{}
		killed, err := newRegistry(kind).KillAbandoned(t.Context(), c.handle)
		if killed != c.killed || (err != nil) != c.fails || (kind.calls != nil) != c.killed {
			t.Errorf("%s: got %t and %v after %v", name, killed, err, kind.calls)
		}
	}
}

func TestRemoteWorkEndsWithTheLeaseAndNoneStartsWithoutIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lease := &fakeLease{}
		work := &Work{Log: io.Discard, lease: lease}
		time.AfterFunc(time.Minute, func() { lease.lapsed.Store(true) })
		calls := 0
		for range 2 {
			result := work.RunRemote(t.Context(), func(ctx context.Context) error {
				calls++
				<-ctx.Done()
				return ctx.Err()
			})
			if !reflect.DeepEqual(result, LeaseLapsed.Result()) || calls != 1 {
				t.Errorf("got %+v after %d calls", result, calls)
			}
		}
	})
}

func TestTheErrorsOfRemoteWorkBecomeResults(t *testing.T) {
	killed := Stop{Outcome: job.OutcomeKilled, Cause: "by ann"}
	unknown := UnknownOutcome("no answer")
	quoting := fmt.Errorf("line 1: %w", DataError{Err: errors.New("bad row 42"), Summary: "bad row"})
	for name, c := range map[string]struct {
		stop, err error
		want, log string
	}{
		"success after a kill": {stop: killed, want: "succeeded: "},
		"a kill":               {stop: killed, err: context.Canceled, want: "killed: by ann"},
		"quoted data":          {err: quoting, want: "failed: line 1: bad row", log: "line 1: bad row 42\n"},
		"unknown after a kill": {stop: killed, err: unknown, want: "unknown: " + unknown.Error(), log: unknown.Error() + "\n"},
		"unknown after a loss": {stop: LeaseLapsed, err: unknown, want: "lost: " + LeaseLapsed.Cause},
	} {
		var log strings.Builder
		work := &Work{Log: &log, lease: &fakeLease{}}
		ctx, stop := context.WithCancelCause(t.Context())
		result := work.RunRemote(ctx, func(context.Context) error {
			if c.stop != nil {
				stop(c.stop)
			}
			return c.err
		})
		stop(nil)
		if got := fmt.Sprintf("%s: %s", result.Outcome, result.Cause); got != c.want || log.String() != c.log {
			t.Errorf("%s: got %q and the log %q", name, got, &log)
		}
	}
}
