package reader

import (
	"cmp"
	"context"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/explain"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/store"
)

const errJustDropped = refusal.NotFound("an edit has just dropped that job")

// Why walks up from a job to the root cause of its status, and adds the forecast of the deadline that it bears on.
func (r Reader) Why(ctx context.Context, ref string) (apitypes.Explanation, error) {
	const pathSteps = 20
	x := apitypes.Explanation{Path: []job.Target{}, Log: []string{}, Holders: []job.Target{}, Parents: []apitypes.ParentNote{}}
	j, err := r.FindJob(ctx, ref)
	if refusal.Is[refusal.NotFound](err) {
		verdict, err := r.whyNoJob(ctx, ref, err)
		return withVerdict(x, verdict), err
	}
	if err != nil {
		return x, err
	}
	err = r.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) (err error) {
		x, err = r.explainJob(ctx, tx, j.Key(), x)
		return err
	})
	if err != nil {
		return x, err
	}
	if x.Notes, err = r.notesOf(ctx, x.Root.Task, x.Job.Task); err != nil || x.Job.Status == job.Succeeded {
		return x, err
	}
	f, err := r.forecaster.Recent(ctx, asideWait)
	if f != nil {
		x.Forecast = f.ShownTo(r.caller.Sees).Tightest(x.Job.ID, pathSteps)
	}
	return x, err
}

// notesOf returns those of the notes of some tasks that the caller sees.
func (r Reader) notesOf(ctx context.Context, names ...string) (all []apitypes.TaskNotes, _ error) {
	for _, name := range slices.Compact(names) {
		notes, err := r.Store.Notes(ctx, name)
		if err != nil {
			return nil, err
		}
		all = append(all, apitypes.NotesOf(name, r.viewOf(name).Notes(notes))...)
	}
	return all, nil
}

func withVerdict(x apitypes.Explanation, verdict explain.Verdict) apitypes.Explanation {
	x.Cause = verdict.Cause
	x.Text = verdict.Text
	x.Advice = verdict.Advice
	return x
}

// climb returns the path from a job up to its root, and the parent with no job that the root waits for or owes its
// status to, if any. One query covers any length of plain edges, and the gate takes each step that it cannot.
func climb(ctx context.Context, tx store.ReadTx, from job.Key) (path []job.Target, absent *explain.AbsentParent, _ error) {
	for {
		steps, topInherited, err := tx.Climb(ctx, from)
		if err != nil {
			return nil, nil, err
		}
		if len(steps) == 0 {
			return nil, nil, errJustDropped
		}
		path = append(path, steps...)
		top := path[len(path)-1]
		if top.Was != job.Waiting && !topInherited {
			return path, nil, nil
		}

		var gate job.Gate
		if err := tx.EachParent(ctx, top, gate.Add); err != nil {
			return nil, nil, err
		}
		culprit := gate.Culprit()
		switch {
		case culprit == nil:
			return path, nil, nil
		case culprit.Job.ID == 0:
			return path, &explain.AbsentParent{Parent: *culprit, Through: gate.LastLacking(culprit.Task)}, nil
		case slices.ContainsFunc(path, func(t job.Target) bool { return t.ID == culprit.Job.ID }): // a loop
			return path, nil, nil
		}
		from = culprit.Job
	}
}

// resultInPlaceOf returns a job, and the one to explain: the job itself, unless another job of its scheduled time
// has given that a different result since.
func resultInPlaceOf(ctx context.Context, tx store.ReadTx, key job.Key) (asked job.Target, result job.Key, _ error) {
	targets, err := tx.Targets(ctx, []job.Key{key})
	if err != nil || len(targets) == 0 {
		return asked, key, cmp.Or(err, error(errJustDropped))
	}
	asked = targets[0]
	if !asked.Was.Final() || asked.Kind == job.Manual {
		return asked, key, nil
	}
	result, err = tx.ResultOf(ctx, job.TaskTime{Task: asked.TaskID, At: asked.ScheduledAt})
	if err != nil || result.ID == 0 || result == key {
		return asked, key, err
	}
	if targets, err = tx.Targets(ctx, []job.Key{result}); err != nil || !explain.Replaces(targets[0].Was, asked.Was) {
		return asked, key, err
	}
	return asked, result, nil
}

func (r Reader) explainJob(ctx context.Context, tx store.ReadTx, key job.Key, x apitypes.Explanation) (_ apitypes.Explanation, err error) {
	facts := explain.RootFacts{Zone: tx.Zone(), Shadow: tx.Shadow()}
	asked, result, err := resultInPlaceOf(ctx, tx, key)
	if err != nil {
		return x, err
	}
	if x.Path, facts.Absent, err = climb(ctx, tx, result); err != nil {
		return x, err
	}
	if facts.Now, err = tx.Now(ctx); err != nil {
		return x, err
	}
	held, err := tx.HeldAmong(ctx, x.Path)
	if err != nil {
		return x, err
	}
	if len(held) > 0 {
		x.Path = explain.UpToHold(x.Path, held[0])
		facts.Absent = nil
	} else if !explain.IsHeldByParents(x.Path, facts.Absent, facts.Now) {
		x.Path = x.Path[:1]
		facts.Absent = nil
	}
	first, root := x.Path[0], x.Path[len(x.Path)-1]
	jobs, err := tx.JobsByKey(ctx, []job.Key{key, root.Key()})
	if err != nil {
		return x, err
	}
	for i := range jobs {
		r.hideReason(&jobs[i])
	}
	x.Job = &jobs[0]
	x.Root = &jobs[len(jobs)-1]
	facts.Job = *x.Root

	err = tx.EachParent(ctx, first, func(p job.Parent) { x.Parents = explain.AddParentNote(x.Parents, p) })
	if err != nil {
		return x, err
	}
	if explain.ShowsLog(*x.Root) && r.caller.Sees(root.Task) {
		tail, err := tx.LogTail(ctx, store.Attempt{Key: root.Key(), Number: x.Root.Attempts})
		if err != nil {
			return x, err
		}
		x.Log = explain.LastLines(tail)
	}
	switch {
	case facts.Absent != nil:
		facts.Day, err = tx.DayFacts(ctx, facts.Absent.Task, facts.Absent.Job.Day)
	case job.Start.Allows(root.Was):
		facts.Line, err = tx.LineFacts(ctx, root.Key())
	case root.Was == job.Succeeded || root.Was == job.Skipped:
		facts.Stale, err = tx.StaleBecause(ctx, root.ID)
		x.Stale = facts.Stale
		facts.Redoable = root.TaskRedoable
	}
	if err != nil {
		return x, err
	}

	verdict := facts.Judge()
	atFault := root.Task
	if facts.Absent != nil {
		atFault = facts.Absent.TaskName
	}
	if !r.caller.Sees(atFault) {
		teams, err := tx.Teams(ctx)
		if err != nil {
			return x, err
		}
		verdict = verdict.ForOthers(apitypes.TeamTask{Task: atFault, Team: teams.OwnerOf(atFault)})
	}
	if result != key {
		verdict = verdict.InPlaceOf(asked, first)
	}
	if verdict.Holders != explain.NoHolders {
		x.Holders, err = tx.ActiveTargets(ctx, holdersFilter(verdict.Holders, root, facts.Line.Queue))
	}
	return withVerdict(x, verdict), err
}

func holdersFilter(holders explain.Holders, root job.Target, queue job.QueueID) store.ActiveFilter {
	filter := store.ActiveFilter{Limit: 20}
	switch holders {
	case explain.HoldersOfItsTime:
		filter.Tasks = []job.TaskID{root.TaskID}
		filter.ScheduledAt = &root.ScheduledAt
	case explain.HoldersOfItsBackfill:
		filter.Backfill = root.Backfill
	case explain.HoldersOfItsTask:
		filter.Tasks = []job.TaskID{root.TaskID}
	case explain.HoldersOfItsQueue:
		filter.OnlyRunning = true
		filter.Queue = queue
	case explain.HoldersOfItsTeam:
		filter.OnlyRunning = true
		filter.TeamOfTask = root.TaskID
	case explain.HoldersOfItsNodes:
		filter.OnlyRunning = true
		filter.NodesOfQueue = queue
	}
	return filter
}

// whyNoJob explains a name that fits no job. Unless the task has such a scheduled time, it returns notFound,
// with the reason if there is one.
func (r Reader) whyNoJob(ctx context.Context, typed string, notFound error) (verdict explain.Verdict, _ error) {
	ref, err := job.ParseRef(typed)
	if err != nil || ref.Task == "" {
		return verdict, notFound
	}
	t, err := r.FindTask(ctx, ref.Task)
	if err != nil {
		return verdict, err
	}
	err = r.Store.Snapshot(ctx, func(tx store.ReadTx) error {
		now, err := tx.Now(ctx)
		if err != nil {
			return err
		}
		timelines, unreadable, err := tx.Timelines(ctx, []job.TaskID{t.ID})
		if err != nil {
			return err
		}
		if len(unreadable) > 0 {
			return notFound
		}
		times, err := explain.ScheduledTimes(ref, t, timelines[t.ID], now, notFound)
		if err != nil {
			return err
		}

		kept, err := tx.KeptResult(ctx, t.ID, times)
		if err != nil {
			return err
		}
		if kept != nil {
			if !r.caller.Sees(t.Name) && kept.Reason != "" {
				kept.Reason = access.Withheld
			}
			verdict = kept.Judge(t)
			return nil
		}
		first, err := explain.FirstWithinLife(times, timelines[t.ID], notFound)
		if err != nil {
			return err
		}
		day, err := tx.DayFacts(ctx, t.ID, tx.Zone().Day(first))
		verdict = day.JudgeUnbuilt(t, first)
		return err
	})
	return verdict, err
}
