package scenario_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/wait"
)

// Here the test plays a node's sensor and its workers, and whoever sends events and starts runs.

// landed is the check of files that were written long ago, and so are stable.
func landed(files ...string) wait.Check {
	return wait.Check{Outcome: wait.Holds, Files: files, Fingerprint: strings.Join(files, " ")}
}

func (w *world) claimWaits(session store.Session) []store.WaitClaim {
	w.t.Helper()
	claims, err := w.store.ClaimWaits(w.t.Context(), store.Checker{Session: session}, 100)
	check(w.t, err)
	return claims
}

// judge checks the conditions of some claims: events in the store, and all others in w.outside.
func (w *world) judge(claims []store.WaitClaim) (reports []store.WaitReport) {
	w.t.Helper()
	for _, claim := range claims {
		spec, err := claim.Spec()
		check(w.t, err)
		variables := spec.JobVariables(claim.ID, claim.Kind, claim.Times)
		pass := wait.New(slices.Clone(spec.Wait), claim.Progress, claim.Began, spec.Timezone)
		pass.Skipped = claim.Skipped
		for i, typed := range spec.Wait {
			condition := spec.Fill(typed, claim.Times, variables)
			pass.Conditions[i] = condition
			pass.Progress[i].Condition = spec.Describe(condition, claim.Times)
			if condition.Kind() == task.OnEvent {
				pass.Note(i, w.checkEvent(condition), claim.Started)
			}
		}
		found, isSet := w.outside[spec.Name]
		if !isSet {
			found = wait.Check{Outcome: wait.NotYet, Found: "nothing"}
		}
		for due := pass.ToCheck(claim.Started); len(due) > 0; due = pass.ToCheck(claim.Started) {
			pass.Note(due[0], found, claim.Started)
		}
		reports = append(reports, store.WaitReport{Key: claim.Key, Serial: claim.Serial, Standing: new(pass.Judge())})
	}
	return reports
}

func (w *world) checkEvent(condition task.Condition) wait.Check {
	w.t.Helper()
	event, err := w.store.FindEvent(w.t.Context(), condition.Event, condition.Key)
	check(w.t, err)
	if event == nil {
		return wait.Check{Outcome: wait.NotYet, Found: "that it has not been sent"}
	}
	return wait.Check{Outcome: wait.Holds, Fingerprint: fmt.Sprint(event.ID, ".", event.Sends)}
}

func (w *world) report(session store.Session, reports []store.WaitReport) {
	w.t.Helper()
	check(w.t, second(w.store.RecordWaits(w.t.Context(), session, reports)))
	w.deal()
}

// sense checks and deals until no wait is due, and returns how many waits it has checked.
func (w *world) sense() (checked int) {
	w.t.Helper()
	for range 100 {
		until, err := w.store.UntilNextCheck(w.t.Context(), store.Checker{Session: w.dealer.Session})
		check(w.t, err)
		if until > 0 {
			return checked
		}
		claims := w.claimWaits(w.dealer.Session)
		checked += len(claims)
		w.report(w.dealer.Session, w.judge(claims))
	}
	w.t.Fatalf("waits are due again and again: %s", w.Text(listJobs+`WHERE reason_code = 'sensor'`))
	return checked
}

// senseAt is at, on a node with a sensor.
func (w *world) senseAt(when string) (checked int) {
	w.t.Helper()
	w.at(when)
	return w.sense()
}

// assignments reads NAME=VALUE pairs.
func assignments(pairs ...string) map[string]string {
	values := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return values
}

func (w *world) send(name, key string, vars ...string) apitypes.SentEvent {
	w.t.Helper()
	sent, err := w.ops.SendEvent(w.t.Context(), as("vendor"), apitypes.EventRequest{Name: name, Key: key, Vars: assignments(vars...)})
	check(w.t, err)
	return sent
}

func (w *world) run(request apitypes.RunRequest) apitypes.Job {
	w.t.Helper()
	started, err := w.ops.Run(w.t.Context(), as("ana"), request)
	check(w.t, err)
	w.pass()
	w.deal()
	return started
}

// publish lets a running job succeed with results.
func (w *world) publish(name string, results ...string) {
	w.t.Helper()
	completions := w.ending(name, job.OutcomeSucceeded)
	completions[0].Published = assignments(results...)
	check(w.t, w.store.Finish(w.t.Context(), completions))
	w.deal()
}

// values does what a worker does before it runs a job. It returns the job's variables in words, or why it lacks one.
func (w *world) values(name string) string {
	w.t.Helper()
	claim, isRunning := w.running[name]
	if !isRunning {
		w.t.Fatalf("%s is not running, but %v", name, w.runningNames())
	}
	spec, err := claim.Spec()
	check(w.t, err)
	inputs, err := w.store.JobInputs(w.t.Context(), claim.Key)
	check(w.t, err)
	values := inputs.Resolved
	if values == nil {
		sources, err := w.store.ValueSources(w.t.Context(), claim, spec, inputs)
		check(w.t, err)
		if values, err = spec.ResolveVars(sources); err != nil {
			return err.Error()
		}
		if spec.WaitsFor(task.OnFile) {
			values[task.VarFiles] = strings.Join(inputs.Files, "\n")
		}
		claim.KeptFrom, err = w.store.SaveValues(w.t.Context(), claim, values)
		check(w.t, err)
		w.running[name] = claim
	}
	var pairs []string
	for _, variable := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, variable+"="+values[variable])
	}
	return strings.Join(pairs, " ")
}

func withIDs(ids ...job.ID) (selection apitypes.Selection) {
	for _, id := range ids {
		selection.Jobs = append(selection.Jobs, fmt.Sprint(id))
	}
	return selection
}

// idOf returns the id of the one job that meets a condition.
func (w *world) idOf(condition string, args ...any) (id job.ID) {
	w.t.Helper()
	check(w.t, w.Pool.QueryRow(w.t.Context(), `SELECT (SELECT id FROM report.jobs WHERE `+condition+`)`, args...).Scan(&id))
	return id
}
