package dealer

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/task"
)

// fakeValueStore holds the inputs of one job. Of workerStore it has only what resolveValues calls.
type fakeValueStore struct {
	workerStore
	inputs  store.JobInputs
	readErr error
	// lostAnswers is how many saves commit, and then fail all the same.
	lostAnswers int
}

// keptFromAfterSave is what the fake answers to a save, as the store does when the values have changed since a rerun.
const keptFromAfterSave = 3

func (f *fakeValueStore) JobInputs(context.Context, job.Key) (store.JobInputs, error) {
	return f.inputs, f.readErr
}

func (f *fakeValueStore) ValueSources(_ context.Context, _ store.Claim, _ *task.Spec, in store.JobInputs) (task.ValueSources, error) {
	return task.ValueSources{Given: in.Given}, nil
}

func (f *fakeValueStore) SaveValues(_ context.Context, _ store.Claim, values task.Variables) (int, error) {
	f.inputs.Resolved = values
	if f.lostAnswers > 0 {
		f.lostAnswers--
		return 0, errAway
	}
	return keptFromAfterSave, nil
}

var specWithInputs = &task.Spec{
	Vars: map[string]task.Var{"MODE": {Choices: []string{"full", "quick"}}},
	Wait: []task.Condition{{File: "*.csv"}},
}

func workersOn(t *testing.T, db *fakeValueStore) *workers {
	secrets, err := secret.Open(nil)
	expectError(t, err, nil)
	secrets.Hide("hunter2-hunter2")
	return &workers{store: db, secrets: secrets}
}

func TestARetrySeesTheValuesOfTheFirstAttempt(t *testing.T) {
	db := &fakeValueStore{inputs: store.JobInputs{Given: map[string]string{"MODE": "full"}, Files: []string{"/a.csv", "/b.csv"}}}
	w, claim := workersOn(t, db), commandClaim(1)
	want := task.Variables{"MODE": "full", task.VarFiles: "/a.csv\n/b.csv"}
	for _, attempt := range []string{"the first attempt", "the retry"} {
		values, failure := w.resolveValues(t.Context(), &claim, specWithInputs)
		expect(t, attempt, values, want)
		expect(t, "its failure", failure, nil)
		db.inputs.Given["MODE"] = "quick"
	}
}

// Otherwise a job with steps would keep the partitions that it made with its earlier values.
func TestASaveWhoseAnswerIsLostStillSaysWhichPartitionsCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &fakeValueStore{inputs: store.JobInputs{Given: map[string]string{"MODE": "full"}}, lostAnswers: 1}
		claim := commandClaim(1)
		values, failure := workersOn(t, db).resolveValues(t.Context(), &claim, specWithInputs)
		expect(t, "the failure", failure, nil)
		expect(t, "the value", values["MODE"], "full")
		expect(t, "the first attempt that counts", claim.KeptFrom, keptFromAfterSave)
	})
}

func TestAnAttemptWithoutItsValuesRunsNothing(t *testing.T) {
	stop := body.Stop{Outcome: job.OutcomeKilled, Cause: "killed by ana"}
	for name, c := range map[string]struct {
		db   fakeValueStore
		want job.Result
	}{
		"none is given": {
			want: job.Result{
				Outcome: job.OutcomeFailed, NoRetry: true, Cause: "variable MODE has no value: none was given, and it has no default",
			},
		},
		"a secret does not fit": {
			db:   fakeValueStore{inputs: store.JobInputs{Given: map[string]string{"MODE": "hunter2-hunter2"}}},
			want: job.Result{Outcome: job.OutcomeFailed, NoRetry: true, Cause: `variable MODE: "***" is not one of full, quick`},
		},
		"the database refuses": {
			db:   fakeValueStore{readErr: errRefused},
			want: job.Result{Outcome: job.OutcomeFailed, Cause: "it could not start: reading its variables: the database refuses"},
		},
		"it is killed while the database is away": {
			db:   fakeValueStore{readErr: errAway},
			want: job.Result{Outcome: stop.Outcome, Cause: stop.Cause},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, stop)
			defer cancel()
			claim := commandClaim(1)
			_, failure := workersOn(t, &c.db).resolveValues(ctx, &claim, specWithInputs)
			expect(t, name, failure, &c.want)
			expect(t, name+": what is saved", c.db.inputs.Resolved, nil)
		})
	}
}
