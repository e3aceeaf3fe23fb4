package reader

import (
	"context"
	"slices"
	"strings"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/taskgraph"
)

// Tasks returns a page of the tasks that exist, in the order of their names.
func (r Reader) Tasks(ctx context.Context, search apitypes.TaskSearch, after string, limit int) ([]apitypes.StoredTask, error) {
	ids, err := r.SearchTasks(ctx, search)
	if err != nil {
		return nil, err
	}
	tasks, err := r.Store.Tasks(ctx, search.Task, ids, after, limit)
	for i := range tasks {
		r.show(tasks[i].Name, &tasks[i])
	}
	return tasks, err
}

// show hides what the caller may not see of the task with some present name, and adds its stages.
func (r Reader) show(name string, t *apitypes.StoredTask) {
	view := r.viewOf(name)
	t.Spec = *view.Show(&t.Spec)
	t.Outline = view.Outline
	if !view.Outline {
		t.Stages = stage.Shapes(&t.Spec)
	}
}

// TaskDetail also finds a task that was removed.
func (r Reader) TaskDetail(ctx context.Context, name string) (detail apitypes.TaskDetail, _ error) {
	const nextTimes, recentDays = 5, 35
	t, err := r.FindTask(ctx, name)
	if err != nil {
		return detail, err
	}
	version, err := r.Store.TaskVersion(ctx, t.Name, 0)
	if err != nil {
		return detail, err
	}
	now, err := r.Store.Now(ctx)
	if err != nil {
		return detail, err
	}

	detail.StoredTask = apitypes.StoredTask{Task: version.Task, Version: version.Number, Frozen: t.Frozen, Team: version.Team}
	r.show(t.Name, &detail.StoredTask)
	detail.RunbookLink = detail.Notes.RunbookLink()
	detail.Removed = version.Removed
	detail.Next = []time.Time{}
	if !version.Removed {
		timeline, err := r.Store.Timeline(ctx, t.ID)
		if err != nil {
			return detail, err
		}
		detail.Next = append(detail.Next, timeline.Next(now, nextTimes)...)
	}
	var file strings.Builder
	if err := taskfile.WriteYAML(&file, task.Set{Tasks: []task.Task{detail.Task}}); err != nil {
		return detail, err
	}
	detail.File = file.String()

	today := r.Store.Zone().Day(now)
	detail.Days, err = r.Store.TaskDays(ctx, t.ID, today-recentDays+1, today)
	return detail, err
}

// Versions returns a page of a task's versions, the newest first. before is 0 for the first page.
func (r Reader) Versions(ctx context.Context, name string, before, limit int) ([]apitypes.Version, error) {
	t, err := r.FindTask(ctx, name)
	if err != nil {
		return nil, err
	}
	records, err := r.Store.Versions(ctx, t.ID, before, limit)
	versions := make([]apitypes.Version, len(records))
	view := r.viewOf(t.Name)
	for i, record := range records {
		versions[i] = record.Version
		versions[i].Changes = view.Diff(&record.Earlier, &record.Spec)
		versions[i].Spec = *view.Show(&record.Spec)
		if view.Outline {
			versions[i].Commit = ""
		}
	}
	return versions, err
}

// Compare takes 0 for the newest as to, and for the one before to as from.
func (r Reader) Compare(ctx context.Context, name string, from, to int) (apitypes.Comparison, error) {
	newer, err := r.FindVersion(ctx, name, to)
	if err != nil {
		return apitypes.Comparison{}, err
	}
	if from == 0 {
		from = max(newer.Number-1, 1)
	}
	older, err := r.FindVersion(ctx, name, from)
	if err != nil {
		return apitypes.Comparison{}, err
	}
	view := r.viewOf(task.Name(name))
	comparison := apitypes.Comparison{From: older.Number, To: newer.Number, Changes: view.Diff(&older.Spec, &newer.Spec)}
	comparison.Outline = view.Outline
	files := FileComparer{Store: r.Store.Reader}
	comparison.Files, err = files.Compare(ctx, view, older.FilesHash, newer.FilesHash)
	return comparison, err
}

// Export returns some tasks with the queues and calendars that they use, as those are now. With no names, it returns
// all that the caller sees. A version other than 0 needs one task.
func (r Reader) Export(ctx context.Context, typed []string, version int) (set task.Set, _ error) {
	var tasks []task.Task
	wanted := map[job.TaskID]bool{}
	if version != 0 {
		if len(typed) != 1 {
			return set, refusal.Invalid("a version needs exactly one task")
		}
		old, err := r.FindVersion(ctx, typed[0], version)
		if err != nil {
			return set, err
		}
		spec := old.ToApply().Spec
		if err := r.caller.AuthorizeOn(access.Read, spec.Name); err != nil {
			return set, err
		}
		tasks = append(tasks, task.Task{Spec: *r.viewOf(spec.Name).Show(&spec)})
	} else {
		found, err := r.FindLiveTasks(ctx, typed...)
		if err != nil {
			return set, err
		}
		named, _, err := r.caller.NarrowTasks(access.Read, typed, found)
		if err != nil {
			return set, err
		}
		for _, t := range named {
			wanted[t.ID] = true
		}
	}

	isAmongAll := func(name string) bool { return len(typed) == 0 && r.caller.Sees(name) }
	err := r.Store.Snapshot(ctx, func(tx store.ReadTx) error {
		catalog, err := tx.Catalog(ctx)
		if err != nil {
			return err
		}
		for _, t := range catalog.Live {
			if isAmongAll(t.Name) || wanted[t.ID] {
				tasks = append(tasks, task.Task{Spec: *r.viewOf(t.Name).Show(&t.Spec), Source: t.Source})
			}
		}
		set = catalog.Export(tasks, isAmongAll)
		set.RestoreSafePatterns()
		// A copy of another team's would be refused once that team had changed it.
		set.Queues = slices.DeleteFunc(set.Queues, func(q task.Queue) bool { return !r.caller.Sees(q.Name) })
		set.Calendars = slices.DeleteFunc(set.Calendars, func(c task.Calendar) bool { return !r.caller.Sees(c.Name) })
		if len(typed) == 0 && r.caller.MayOnAll(access.Read) {
			set.Teams = catalog.AllTeams()
		}
		return nil
	})
	return set, err
}

// Revisions returns a page of the applies, the newest first. before is 0 for the first page.
func (r Reader) Revisions(ctx context.Context, before apitypes.Revision, limit int) ([]apitypes.RevisionRecord, error) {
	entries, err := r.Store.Revisions(ctx, before, limit)
	records := make([]apitypes.RevisionRecord, len(entries))
	isOthers := func(name string) bool { return !r.caller.Sees(name) }
	for i, entry := range entries {
		records[i] = entry.RevisionRecord
		names := slices.Concat(entry.Tasks, entry.Queues, entry.Calendars)
		isOwn := entry.TeamsOfTasks <= 1 && len(entry.Teams) == 0 && !slices.ContainsFunc(names, isOthers)
		if !isOwn && !r.caller.MayOnAll(access.Read) {
			records[i].Commit = ""
		}
	}
	return records, err
}

// TaskGraph has only what any team may see.
func (r Reader) TaskGraph(ctx context.Context, q apitypes.GraphQuery) (apitypes.TaskGraph, error) {
	var whole apitypes.TaskGraph
	err := r.Store.Snapshot(ctx, func(tx store.ReadTx) (err error) {
		whole, err = tx.TaskGraph(ctx)
		return err
	})
	if err != nil {
		return whole, err
	}
	return taskgraph.Cut(whole, q)
}
