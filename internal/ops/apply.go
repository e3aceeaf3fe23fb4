package ops

import (
	"context"
	"fmt"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/reader"
	"taierd/internal/refusal"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/words"
)

// Apply stores definitions, all or nothing. If they have problems, the error is a task.Problems.
// Jobs follow when the builder next visits their days.
func (o *Ops) Apply(ctx context.Context, by access.Caller, d apitypes.Definitions) (apitypes.ApplyResult, error) {
	if err := by.Authorize(access.Apply); err != nil {
		return apitypes.ApplyResult{}, err
	}
	if d.Contents != nil {
		return apitypes.ApplyResult{}, refusal.Invalid("contents is for a plan; upload the files of an apply first")
	}
	result, err := o.apply(ctx, by, d, access.Apply, "")
	if err != nil || result.Empty() || by.Actor == access.Daemon.Actor { // a node applies before it stands for election
		return result, err
	}
	if led, err := o.Store.HasMaster(ctx); err == nil && !led {
		const warning = "there is no master, so new tasks and new scheduled times get no jobs until there is one"
		result.Warnings = append(result.Warnings, task.Problem{Message: warning})
	}
	return result, nil
}

// Rollback applies an earlier version of a task as a new one.
func (o *Ops) Rollback(ctx context.Context, by access.Caller, name string, number int) (apitypes.ApplyResult, error) {
	if err := by.Authorize(access.Rollback); err != nil {
		return apitypes.ApplyResult{}, err
	}
	version, err := o.names().FindVersion(ctx, name, number)
	if err != nil {
		return apitypes.ApplyResult{}, err
	}
	if version.Removed {
		const text = "version %d is the task's removal; choose another, or remove it with apply --prune"
		return apitypes.ApplyResult{}, refusal.Conflict(fmt.Sprintf(text, number))
	}
	definitions := apitypes.Definitions{Set: task.Set{Tasks: []task.Task{version.ToApply()}}}
	return o.apply(ctx, by, definitions, access.Rollback, fmt.Sprintf("to version %d, as ", version.Number))
}

// PlanApply works out what Apply would do, and changes nothing. It shows only what the caller may see.
func (o *Ops) PlanApply(ctx context.Context, by access.Caller, d apitypes.Definitions) (preview apitypes.ApplyPlan, _ error) {
	if err := by.Authorize(access.Read); err != nil {
		return preview, err
	}
	err := o.Store.Snapshot(ctx, func(tx store.ReadTx) error {
		apply, err := o.workOutApply(ctx, tx, by, access.Read, &d)
		if err != nil {
			return err
		}
		viewOf := func(name string) task.View { return by.ViewOf(name, o.Secrets.MaskWith) }
		preview = apply.Preview(viewOf)
		files := &reader.FileComparer{Store: tx.Reader, Teams: by.FileTeams(), Given: d.Contents}
		return o.previewFiles(ctx, files, viewOf, apply, &preview)
	})
	return preview, err
}

// workOutApply takes the action that the caller must be allowed on all that the definitions name.
func (o *Ops) workOutApply(
	ctx context.Context, tx store.ReadTx, by access.Caller, action access.Action, d *apitypes.Definitions,
) (*plan.Apply, error) {
	catalog, err := tx.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	by = by.Among(access.NewTeams(catalog.AllTeams()...)) // as they are under the lock, which the request may have waited for
	if err := plan.AuthorizeDefinitions(by, action, catalog, d); err != nil {
		return nil, err
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return nil, err
	}
	d.AssumeDone = d.AssumeDone || tx.Shadow() // a shadow stands beside a scheduler that has done the work
	isAtStart := by.Actor == access.Daemon.Actor
	apply, err := plan.NewApply(catalog, d, plan.ApplyContext{
		Now: now, Zone: tx.Zone(), Node: by.Offered(o.offered()), Owned: by.Owned(by.ApplyOrRead()), Yields: isAtStart,
	})
	if err != nil {
		return nil, err
	}
	o.warnOfUsers(apply)
	if err := checkReaders(ctx, tx, apply); err != nil {
		return nil, err
	}
	if err := apply.CheckJobLimit(); err != nil {
		return nil, err
	}
	return apply, lookAhead(ctx, tx, apply)
}

// warnOfUsers says where a changed team's users would not keep its commands apart on this node.
func (o *Ops) warnOfUsers(apply *plan.Apply) {
	if o.Node == nil {
		return
	}
	for _, team := range apply.Teams {
		for _, user := range team.RunAs {
			if problem := o.Node.CheckUser(user); problem != nil {
				message := fmt.Sprintf("team %q: run_as %s, on the node that answered: %v", team.Name, user, problem)
				apply.Result.Warnings = append(apply.Result.Warnings, task.Problem{Message: message})
			}
		}
	}
}

// lookAhead tells an apply what has been built, and which parents of its coming jobs have no result.
func lookAhead(ctx context.Context, tx store.ReadTx, apply *plan.Apply) error {
	jobsOf, timelinesOf := apply.BuiltNeeds()
	built, err := tx.BuiltState(ctx, jobsOf, timelinesOf)
	if err != nil {
		return err
	}
	times, chains := apply.SetBuilt(built)
	var unsuccessful []job.Parent
	if err := tx.EachWithoutSuccess(ctx, times, func(p job.Parent) { unsuccessful = append(unsuccessful, p) }); err != nil {
		return err
	}
	firsts, err := tx.FirstJobs(ctx, chains, 0)
	apply.SetResults(unsuccessful, firsts)
	return err
}

func checkReaders(ctx context.Context, tx store.ReadTx, apply *plan.Apply) error {
	older, err := tx.NodesBelowFormat(ctx, apply.Format())
	if err != nil {
		return err
	}
	return apply.CheckReaders(older)
}

// apply starts the audit's detail with note.
func (o *Ops) apply(
	ctx context.Context, by access.Caller, d apitypes.Definitions, action access.Action, note string,
) (result apitypes.ApplyResult, _ error) {
	err := o.Store.WithApplyLock(ctx, func(tx store.ApplyTx) error {
		apply, err := o.workOutApply(ctx, tx.ReadTx, by, action, &d)
		if err != nil {
			return err
		}
		result = apply.Result
		if err := by.Authorize(access.ApplyTeams); err != nil {
			if result.Teams != nil {
				return fmt.Errorf("it would change team %s: %w", result.Teams[0].Name, err)
			}
			d.Teams = nil // they only repeat what is stored, and keep their sources
		}
		if err := tx.SaveSources(ctx, &d.Set); err != nil {
			return err
		}
		if result.Empty() {
			return tx.SaveOwners(ctx, apply)
		}
		if err := o.keepFiles(ctx, tx, by, apply); err != nil {
			return err
		}
		result.Revision++
		commit := words.Line(d.Commit)
		if err := writeApply(ctx, tx, apply, result.Revision, by.Actor, commit); err != nil {
			return err
		}

		names := slices.Concat(result.Added, result.Changed, result.Removed, result.Queues, result.Calendars)
		for _, team := range result.Teams {
			names = append(names, "team "+string(team.Name))
		}
		target := words.List(names, 10)
		detail := fmt.Sprintf("%srevision %d: %d added, %d changed, %d removed",
			note, result.Revision, len(result.Added), len(result.Changed), len(result.Removed))
		if result.Moved != nil {
			detail += fmt.Sprintf(", %d moved to another team", len(result.Moved))
		}
		if d.AssumeDone {
			detail += "; their earlier times assumed done"
		}
		if commit != "" {
			detail += "; commit " + commit
		}
		return tx.Audit(ctx, store.Change{
			By: by.Actor, Action: action, Target: target, Detail: detail, Teams: apply.TeamsConcerned(),
		})
	})
	return result, err
}

func writeApply(
	ctx context.Context, tx store.ApplyTx, apply *plan.Apply, revision apitypes.Revision, by access.Actor, commit string,
) error {
	if err := tx.RaiseFormat(ctx, apply.Format()); err != nil {
		return err
	}
	if err := checkReaders(ctx, tx.ReadTx, apply); err != nil { // again, for a node that has joined meanwhile
		return err
	}
	if err := tx.SaveDefinitions(ctx, apply, revision); err != nil {
		return err
	}
	if err := tx.SaveOwners(ctx, apply); err != nil {
		return err
	}
	assumption := fmt.Sprintf("%s applied its task with --assume-done", by)
	if err := tx.AssumeSuccess(ctx, apply.Assumed(), assumption); err != nil {
		return err
	}
	// The jobs are stopped last, so that dealing waits only for this.
	stopped, err := tx.StopJobs(ctx)
	if err != nil {
		return err
	}
	if err := stopped.ReleaseAllInTasks(ctx, apply.EditedTasks(func(e plan.TaskEdit) bool { return e.OverlapChanged })); err != nil {
		return err
	}
	if apply.Result.Teams != nil || apply.Result.Moved != nil {
		if err := stopped.DissolveTeamLines(ctx); err != nil {
			return err
		}
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return err
	}
	if err := tx.AssumeSuccess(ctx, apply.AssumedSince(now), assumption); err != nil {
		return err
	}
	return stopped.TakeEffect(ctx, store.Revision{Number: revision, At: now, By: by, Commit: commit, Handovers: apply.Handovers(now)})
}
