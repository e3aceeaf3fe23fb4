package alert

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"taierd/internal/access"
	"taierd/internal/alert/policy"
	"taierd/internal/apitypes"
	"taierd/internal/explain"
	"taierd/internal/forecast"
	"taierd/internal/job"
	"taierd/internal/store"
	"taierd/internal/words"
)

const incidentsPerPass = 100

// watchIncidents tells of some failures and recoveries, and reports whether those were all that are due.
func (w *Watcher) watchIncidents(ctx context.Context, now time.Time, f *forecast.Forecast) (allTold bool, _ error) {
	incidents, err := w.Store.DueIncidents(ctx, now, w.Repeat, incidentsPerPass)
	for _, incident := range incidents {
		err = errors.Join(err, w.tellIncident(ctx, now, incident, f))
	}
	return len(incidents) < incidentsPerPass, err
}

func (w *Watcher) tellIncident(ctx context.Context, now time.Time, i policy.Incident, f *forecast.Forecast) error {
	impact, err := w.readImpact(ctx, store.Attempt{Key: job.Key{ID: i.Failed.ID, Day: i.Day}, Number: i.Attempt})
	if err != nil {
		return err
	}
	topic := fmt.Sprint("task ", i.Task)
	if i.Due(now, w.Repeat) == apitypes.Recovered {
		a := recoveryAlert(i, impact.Blocked).to(topic, i.RecoveryChannels())
		return w.Store.RaiseIncident(ctx, w.finish(a, now), i, i.AfterRecovery(), nil)
	}
	a := failureAlert(i, impact, f.ShownTo(w.seesTeamOf(i.Failed.Task)), rerunAdvice(i)).to(topic, i.FailureChannels(impact))
	w.addOutline(&a, i.Failed.Task, i.TaskChannels, func() *draft {
		outline := impact
		outline.Cause = access.Withheld
		outline.Log = nil
		failed := apitypes.TeamTask{Task: i.Failed.Task, Team: w.teams.OwnerOf(i.Failed.Task)}
		return failureAlert(i, outline, f.ShownTo(seesNone), explain.AskOwner(failed))
	})
	if err := w.addNotes(ctx, &a, i.Failed.Task, i.TaskChannels); err != nil {
		return err
	}
	return w.Store.RaiseIncident(ctx, w.finish(a, now), i, i.AfterFailure(now, w.Repeat, a.Channels), impact.Deadlines)
}

func (w *Watcher) readImpact(ctx context.Context, failed store.Attempt) (impact policy.FailureImpact, _ error) {
	err := w.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) (err error) {
		if impact, err = tx.FailureImpact(ctx, failed); err != nil {
			return err
		}
		spec, err := tx.SpecOfAttempt(ctx, failed)
		if err != nil || !policy.MayQuoteLog(spec) {
			return err
		}
		tail, err := tx.LogTail(ctx, failed)
		impact.Log = explain.LastLines(tail)
		return err
	})
	return impact, err
}

func failureAlert(i policy.Incident, impact policy.FailureImpact, f *forecast.Forecast, advice string) *draft {
	d := &draft{Alert: apitypes.Alert{
		Key: fmt.Sprintf("failed-%d-%d", i.Failed.ID, i.Attempt), Event: apitypes.JobFailed, Title: i.Failed.Name() + " failed",
		Incident: i.Name(), Job: &i.Failed, Log: impact.Log, Failures: i.Untold, Blocked: impact.Blocked,
	}}
	if impact.Blocked > 0 {
		d.Title += ", and blocks " + words.Count(impact.Blocked, "job")
	}
	d.say("Cause: %s", impact.Cause)
	d.sayOwner(i.Owner)
	if i.Untold > 1 {
		d.say("Its task has failed %d times since its last alert.", i.Untold)
	}
	if startBy := f.StartBy(i.Failed.ID); startBy != nil && len(impact.Deadlines) > 0 {
		d.RestartBy = startBy
		if startBy.After(f.Now.Time()) {
			d.say("Rerun it by %s to meet every deadline.", stamp(i.Failed.Timezone, *startBy))
		} else {
			d.say("A deadline will be missed even if it is rerun now.")
		}
	}
	d.sayDeadlines("Deadlines at risk", impact.Deadlines, f)
	if len(impact.Log) > 0 {
		d.say("\nIts last output:\n  %s", strings.Join(impact.Log, "\n  "))
	}
	d.say("\n%s", advice)
	return d
}

func rerunAdvice(i policy.Incident) string {
	if i.Attempt > 0 {
		return fmt.Sprintf("`taierd rerun %d` runs it again, and then what it blocks.", i.Failed.ID)
	}
	return fmt.Sprintf("`taierd rerun %d` has it wait afresh, and with --skip-wait it does not wait.", i.Failed.ID)
}

func recoveryAlert(i policy.Incident, blocked int) *draft {
	d := &draft{Alert: apitypes.Alert{
		Key: fmt.Sprintf("recovered-%d-%d", i.Failed.ID, i.Attempt), Event: apitypes.Recovered, Title: i.Mended.Task + " has recovered",
		Incident: i.Name(), Job: i.Mended, Failures: i.Untold, Blocked: blocked,
	}}
	if blocked > 0 {
		d.Title += ", but its failure still blocks " + words.Count(blocked, "job")
	}
	d.say("%s succeeded.", i.Mended.Name())
	if !i.Mended.ScheduledAt.Equal(i.Failed.ScheduledAt) {
		d.say("That is a later job than the one that failed, which `taierd why %d` explains.", i.Failed.ID)
	}
	d.sayOwner(i.Owner)
	if i.Untold > 0 {
		d.say("Its task had %s more since its last alert.", words.Count(i.Untold, "failure"))
	}
	return d
}
