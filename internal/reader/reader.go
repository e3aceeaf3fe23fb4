// Package reader answers the reads that take more than one query. It resolves names, gathers facts for package explain,
// and is the one step that hides what a caller may not see. It changes nothing.
package reader

import (
	"context"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/task"
)

// Source is what one node reads from.
type Source struct {
	Store      *store.Store
	Secrets    *secret.Vault
	Forecaster *Forecaster
}

// Reader reads for one caller. Every route that shows a task, a job or a log goes through one.
type Reader struct {
	Names
	caller     access.Caller
	secrets    *secret.Vault
	forecaster *Forecaster
}

// For returns a reader that shows as much as a caller may see.
func (s Source) For(caller access.Caller) Reader {
	return Reader{Names: Names{Store: s.Store}, caller: caller, secrets: s.Secrets, forecaster: s.Forecaster}
}

// viewOf takes the present name of a task, or the name of an event.
func (r Reader) viewOf(name string) task.View { return r.caller.ViewOf(name, r.secrets.MaskWith) }

// hideReason changes a job that is another team's.
func (r Reader) hideReason(j *apitypes.Job) {
	if j.Reason == nil || r.caller.Sees(j.Task) {
		return
	}
	var code job.ReasonCode
	if j.ReasonCode != nil {
		code = *j.ReasonCode
	}
	j.Reason = new(access.ReasonForOthers(code, *j.Reason))
}

// Jobs returns a page of jobs.
func (r Reader) Jobs(ctx context.Context, q store.JobQuery) ([]apitypes.Job, error) {
	jobs, err := r.Store.Jobs(ctx, q)
	for i := range jobs {
		r.hideReason(&jobs[i])
	}
	return jobs, err
}

// Teams returns a page of teams, in the order of their names.
func (r Reader) Teams(ctx context.Context, after task.TeamName, limit int) ([]apitypes.StoredTeam, error) {
	teams, err := r.Store.TeamList(ctx, after, limit)
	for i, team := range teams {
		if !r.caller.SeesTeam(team.Name) {
			teams[i].Team = task.Team{Name: team.Name, Owns: team.Owns, MaxRunning: team.MaxRunning}
			teams[i].Outline = true
		}
	}
	return teams, err
}

// Audit returns a page of changes, the newest first.
func (r Reader) Audit(ctx context.Context, before int64, limit int) ([]apitypes.AuditRow, error) {
	return r.Store.AuditRows(ctx, r.caller.AuditScope(), before, limit)
}
