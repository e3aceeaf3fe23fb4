package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/explain"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/refusal"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/words"
)

// Run makes a manual job of a task and, if asked, of each task below it. They are due now.
func (o *Ops) Run(ctx context.Context, by access.Caller, request apitypes.RunRequest) (none apitypes.Job, _ error) {
	if err := by.Authorize(access.Run); err != nil {
		return none, err
	}
	if err := plan.CheckRun(request); err != nil {
		return none, err
	}
	request.Key = task.Name(request.Key)
	t, err := o.names().FindTask(ctx, request.Task)
	if err != nil {
		return none, err
	}
	if err := by.AuthorizeOn(access.Run, t.Name); err != nil {
		return none, err
	}
	if earlier, err := o.runWithKey(ctx, t, request.Key); err != nil || earlier.Existing {
		return earlier, err
	}
	if t.Removed {
		return none, explain.TaskRemoved(request.Task)
	}
	now, err := o.Store.Now(ctx)
	if err != nil {
		return none, err
	}
	run, others, err := o.planRun(ctx, by, request, t.ID, now)
	if err != nil {
		return none, err
	}

	first := job.Key{Day: o.Store.Zone().Day(run.At)}
	if err := o.Store.EnsurePartitions(ctx, first.Day); err != nil {
		return none, err
	}
	if first.ID, err = o.Store.ReserveIDs(ctx, len(run.Tasks)); err != nil {
		return none, err
	}
	keyIsFree := true
	err = o.Store.Write(ctx, func(tx store.Tx) (err error) {
		if request.Key != "" {
			if keyIsFree, err = tx.TakeRunKey(ctx, t.ID, request.Key, first); err != nil || !keyIsFree {
				return err
			}
		}
		return writeRun(ctx, tx, by, run, first, now)
	})
	if err != nil {
		return none, err
	}
	if !keyIsFree { // another request has just taken it
		return o.runWithKey(ctx, t, request.Key)
	}
	started, err := o.Store.JobsByKey(ctx, []job.Key{first})
	if err != nil || len(started) == 0 {
		return none, cmp.Or(err, error(refusal.NotFound("a purge has just dropped that job")))
	}
	started[0].Others = others
	return started[0], nil
}

// runWithKey returns the zero Job if there is none.
func (o *Ops) runWithKey(ctx context.Context, t job.TaskInfo, key string) (none apitypes.Job, _ error) {
	if key == "" {
		return none, nil
	}
	id, err := o.Store.RunWithKey(ctx, t.ID, key)
	if err != nil || id == 0 {
		return none, err
	}
	first, err := o.names().FindJob(ctx, fmt.Sprint(id))
	if refusal.Is[refusal.NotFound](err) {
		return none, refusal.Conflict(fmt.Sprintf("%s has run with that key, as job %d, which has been purged", t.Name, id))
	}
	first.Existing = true
	return first, err
}

// planRun also returns the tasks below that the run leaves out.
func (o *Ops) planRun(
	ctx context.Context, by access.Caller, request apitypes.RunRequest, named job.TaskID, now time.Time,
) (run *plan.Run, others apitypes.OtherTasks, err error) {
	var tasks []plan.RunTask
	err = o.Store.Snapshot(ctx, func(tx store.ReadTx) (err error) {
		ids := []job.TaskID{named}
		if request.Downstream {
			if ids, err = tx.TasksBelow(ctx, ids); err != nil {
				return err
			}
		}
		if tasks, err = tx.RunTasks(ctx, ids); err != nil {
			return err
		}
		var leftOut []string
		tasks, leftOut = plan.KeepOwn(named, tasks, by.Owned(access.Run))
		others, err = withTeams(ctx, tx.Reader, leftOut)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	run, err = plan.NewRun(request, named, tasks, now)
	return run, others, err
}

func writeRun(ctx context.Context, tx store.Tx, by access.Caller, run *plan.Run, first job.Key, now time.Time) error {
	if format := run.Format(); format > task.FirstFormat {
		older, err := keepOutOlderNodes(ctx, tx, format)
		if err != nil {
			return err
		}
		if err := plan.CheckDealers(older); err != nil {
			return err
		}
	}
	if err := tx.AddRun(ctx, run, first, now); err != nil {
		return err
	}
	named := run.Tasks[0]
	if err := tx.ExceptFromFreeze(ctx, plan.FreezeException{Task: named.ID, Job: first.ID}); err != nil {
		return err
	}
	change := store.Change{By: by.Actor, Action: access.Run, Target: named.Spec.Name, Detail: describeRun(run, first.ID)}
	for _, t := range run.Tasks {
		change.Tasks = append(change.Tasks, t.ID)
	}
	return tx.Audit(ctx, change)
}

// describeRun leaves out the variables' values, which may be credentials.
func describeRun(run *plan.Run, first job.ID) string {
	request := run.Request
	parts := []string{fmt.Sprint("job ", first)}
	if request.Downstream {
		parts = append(parts, "with "+words.Count(len(run.Tasks)-1, "job")+" below it")
	}
	if request.At != nil {
		parts = append(parts, "at "+run.At.UTC().Format(time.RFC3339))
	}
	if request.Key != "" {
		parts = append(parts, "key "+request.Key)
	}
	if len(request.Vars) > 0 {
		parts = append(parts, describeVars(request.Vars))
	}
	if request.SkipWait {
		parts = append(parts, "without waiting")
	}
	return strings.Join(parts, ", ")
}

func describeVars(values map[string]string) string {
	return "vars " + strings.Join(slices.Sorted(maps.Keys(values)), " ")
}
