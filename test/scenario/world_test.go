// Package scenario_test plays nights against the real store, trigger and builder,
// with the clock and every job's result in the test's hands.
package scenario_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/builder"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/ops"
	"taierd/internal/reader"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/testkit/pgtest"
	"taierd/internal/trigger"
	"taierd/internal/wait"
)

var server *pgtest.Server

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m, &server)) }

var check = pgtest.Check

type world struct {
	*pgtest.Database
	t       *testing.T
	store   *store.Store
	ops     *ops.Ops
	read    reader.Reader
	trigger *trigger.Trigger
	dealer  store.RoundInput
	epoch   store.Epoch
	running map[string]store.Claim // by the job's name
	// byID makes a running job's name its id, for tests in which two jobs of one task and time run together.
	byID bool
	// outside is what a check of each task's conditions finds. A task with no entry finds nothing yet.
	outside map[string]wait.Check
}

func migrate(url string) error {
	s, err := store.Open(context.Background(), url)
	if err != nil {
		return err
	}
	defer s.Close()
	_, err = s.Migrate(context.Background(), func() {})
	return err
}

// begin starts a cluster at a time, in UTC or the given zone.
func begin(t *testing.T, at string, zone ...string) *world {
	return beginCluster(t, at, cmp.Or(append(zone, "UTC")...), false)
}

func beginCluster(t *testing.T, at, zone string, shadow bool) *world {
	t.Parallel()
	w := &world{Database: server.Migrated(t, migrate), t: t, running: map[string]store.Claim{}, outside: map[string]wait.Check{}}
	var err error
	w.store, err = store.Open(t.Context(), w.URL)
	check(t, err)
	t.Cleanup(w.store.Close)
	w.checkTransitions()
	w.StopClock(at)
	clusterZone, err := cycle.LoadZone(zone)
	check(t, err)
	check(t, w.store.Init(t.Context(), clusterZone, shadow))
	secrets, err := secret.Open(nil)
	check(t, err)
	w.ops = &ops.Ops{Store: w.store, Secrets: secrets}
	w.read = w.source().For(as("ana"))
	w.dealer = store.RoundInput{FreeSlots: 1000, CatchupGrace: time.Minute, QueueTurns: &job.QueueTurns{}}
	w.dealer.Session, err = w.store.Join(t.Context(), store.Node{Name: "n1", Folder: "f1", Slots: 1000, Lease: time.Hour})
	check(t, err)
	w.epoch, err = w.store.TakeOver(t.Context(), w.dealer.Session)
	check(t, err)
	w.trigger = &trigger.Trigger{
		Store: w.store, BuildAt: 22 * 60, Interval: 10 * time.Minute, OutageDays: 7, Built: func() {}, Log: slog.New(slog.DiscardHandler),
		Builder: &builder.CycleJobBuilder{
			Store: w.store, Workers: 2, PageSize: 10, Tries: 5, RetryDelay: time.Millisecond, LeastTurn: time.Hour,
		},
	}
	return w
}

// as is an admin who goes by that name.
func as(name access.Actor) access.Caller {
	return access.NewCaller(name, nil, access.Grant{Role: access.Admin})
}

// source has a forecaster of its own, which has no forecast yet.
func (w *world) source() reader.Source {
	return reader.Source{Store: w.store, Secrets: w.ops.Secrets, Forecaster: &reader.Forecaster{Store: w.store}, Memos: &reader.Memos{}}
}

// definitions makes text the whole of them. Tasks get a body by default, and may overlap
// and run again after a loss, so that a test meets only the rule that it is about. Text that starts with --- gets none of that.
func (w *world) definitions(text string) apitypes.Definitions {
	w.t.Helper()
	path := filepath.Join(w.t.TempDir(), "tasks.yaml")
	check(w.t, os.WriteFile(path, []byte("defaults: {shell: 'true', overlap: allow, on_lost: retry}\n"+text), 0o600))
	files := taskfile.Load(path)
	check(w.t, files.Err())
	for i := range files.Tasks {
		files.Tasks[i].Source = "test"
	}
	return apitypes.Definitions{Set: files.Set, Prune: []string{"test"}}
}

func (w *world) try(text string) (apitypes.ApplyResult, error) {
	w.t.Helper()
	return w.ops.Apply(w.t.Context(), as("test"), w.definitions(text))
}

func (w *world) define(text string) apitypes.ApplyResult {
	w.t.Helper()
	applied, err := w.try(text)
	check(w.t, err)
	return applied
}

// apply is define, and what a running daemon does next.
func (w *world) apply(text string) {
	w.t.Helper()
	w.define(text)
	w.pass()
	w.deal()
}

// applyAssumingDone is apply for tasks whose earlier work was done elsewhere.
func (w *world) applyAssumingDone(text string) {
	w.t.Helper()
	d := w.definitions(text)
	d.AssumeDone = true
	check(w.t, second(w.ops.Apply(w.t.Context(), as("test"), d)))
	w.pass()
	w.deal()
}

func (w *world) pass() {
	w.t.Helper()
	for pause := time.Duration(0); pause == 0; {
		var err error
		pause, err = w.trigger.Pass(w.t.Context(), w.epoch)
		check(w.t, err)
	}
}

// deal runs rounds until nothing moves, and checks that no job is stranded then.
func (w *world) deal() {
	w.t.Helper()
	for {
		round := w.dealer
		round.FreeSlots -= len(w.running)
		dealt, err := w.store.Deal(w.t.Context(), round)
		check(w.t, err)
		w.take(dealt)
		w.dealer.CrowdedQueues = dealt.CrowdedQueues
		if dealt.Next > 0 && !w.followUp() && !w.lookAtJobsSetAside() && !w.tendDays() {
			break
		}
	}
	if repairs, err := w.store.Sweep(w.t.Context()); err != nil || repairs != 0 {
		w.t.Fatalf("the sweep repaired %d jobs: %v", repairs, err)
	}
}

func (w *world) lookAtJobsSetAside() bool {
	w.t.Helper()
	look, err := w.store.LookAtJobsSetAside(w.t.Context())
	check(w.t, err)
	return look.Looked
}

func (w *world) tendDays() bool {
	w.t.Helper()
	woke, err := w.store.TendDays(w.t.Context())
	check(w.t, err)
	return woke
}

// followUp does what a node does with new results, and reports whether there were any.
func (w *world) followUp() bool {
	w.t.Helper()
	if w.Text(`SELECT EXISTS (SELECT FROM schedule_new_result)`) == "f" {
		return false
	}
	check(w.t, second(w.ops.FollowUpResults(w.t.Context())))
	return true
}

func (w *world) take(dealt store.RoundResult) {
	w.t.Helper()
	for _, claim := range dealt.Claims {
		spec, err := claim.Spec()
		check(w.t, err)
		name := spec.Name + claim.Scheduled.Format("@02T15:04")
		if w.byID {
			name = fmt.Sprint(claim.ID)
		}
		if _, twice := w.running[name]; twice {
			w.t.Fatalf("%s was started twice", name)
		}
		w.running[name] = claim
	}
}

func (w *world) runningNames() []string { return slices.Sorted(maps.Keys(w.running)) }

// at moves the clock, and does what a daemon does on arriving there.
func (w *world) at(when string) {
	w.t.Helper()
	w.StopClock(when)
	w.pass()
	w.deal()
}

// ending takes a job, named as task@01T02:00 in UTC, off the running ones.
func (w *world) ending(name string, outcome job.Outcome, cause ...string) []store.Completion {
	w.t.Helper()
	claim, ok := w.running[name]
	if !ok {
		w.t.Fatalf("%s is not running: %s", name, w.Text(listJobs+`WHERE scheduled_at <= schedule_now() ORDER BY 1 LIMIT 30`))
	}
	delete(w.running, name)
	spec, err := claim.Spec()
	check(w.t, err)
	result := job.Result{Outcome: outcome}
	if outcome != job.OutcomeSucceeded {
		result.Cause = cmp.Or(append(cause, "it broke")...)
	}
	return []store.Completion{{Attempt: claim.Attempt, Result: result, NextState: spec.Retry().After(result, claim.Counts)}}
}

func (w *world) end(name string, outcome job.Outcome) {
	w.t.Helper()
	check(w.t, w.store.Finish(w.t.Context(), w.ending(name, outcome)))
	w.deal()
}

func (w *world) succeed(name string) { w.t.Helper(); w.end(name, job.OutcomeSucceeded) }
func (w *world) fail(name string)    { w.t.Helper(); w.end(name, job.OutcomeFailed) }

const (
	jobName  = `task || to_char(scheduled_at, '@DD"T"HH24:MI')`
	listJobs = `SELECT ` + jobName + ` || ' ' || status FROM report.jobs `
)

// jobs checks every job that meets a condition.
func (w *world) jobs(condition, want string) {
	w.t.Helper()
	w.Expect(want, listJobs+`WHERE `+condition+` ORDER BY task, scheduled_at, id`)
}

// due checks every job whose time has come.
func (w *world) due(want string) { w.t.Helper(); w.jobs(`scheduled_at <= schedule_now()`, want) }

func (w *world) reason(name, want string) {
	w.t.Helper()
	w.Expect(want, `SELECT status, reason FROM report.jobs WHERE `+jobName+` = $1`, name)
}

func (w *world) builds(want string) {
	w.t.Helper()
	w.Expect(want, `SELECT to_char(day, 'DD'), status, jobs FROM report.builds ORDER BY day`)
}

// background runs do beside the test, and returns a wait for its error.
func background(do func() error) (await func() error) {
	done := make(chan error, 1)
	go func() { done <- do() }()
	return func() error { return <-done }
}

func (w *world) passInBackground() (await func() error) {
	epoch := w.epoch
	return background(func() error {
		_, err := w.trigger.Pass(w.t.Context(), epoch)
		return err
	})
}

// offering is a node that can run commands as any user.
type offering task.Node

func (o offering) Offered() *task.Node  { return (*task.Node)(&o) }
func (offering) CheckUser(string) error { return nil }
