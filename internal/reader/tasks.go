package reader

import (
	"context"
	"strings"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/taskfile"
)

// Tasks returns a page of the tasks that exist, in the order of their names. An empty pattern fits all.
func (r Reader) Tasks(ctx context.Context, pattern, after string, limit int) ([]apitypes.StoredTask, error) {
	tasks, err := r.Store.Tasks(ctx, pattern, after, limit)
	for i := range tasks {
		tasks[i].Spec = *r.view.Show(&tasks[i].Spec)
		tasks[i].Stages = stage.Shapes(&tasks[i].Spec)
	}
	return tasks, err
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

	shown := task.Task{Spec: *r.view.Show(&version.Spec), Source: version.Source}
	detail.StoredTask = apitypes.StoredTask{Task: shown, Version: version.Number, Frozen: t.Frozen, Stages: stage.Shapes(&shown.Spec)}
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
	if err := taskfile.WriteYAML(&file, task.Set{Tasks: []task.Task{shown}}); err != nil {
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
	for i, record := range records {
		versions[i] = record.Version
		versions[i].Changes = r.view.Diff(&record.Earlier, &record.Spec)
		versions[i].Spec = *r.view.Show(&record.Spec)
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
	comparison := apitypes.Comparison{From: older.Number, To: newer.Number, Changes: r.view.Diff(&older.Spec, &newer.Spec)}
	files := FileComparer{Store: r.Store.Reader, View: r.view}
	comparison.Files, err = files.Compare(ctx, older.FilesHash, newer.FilesHash)
	return comparison, err
}

// Export returns some tasks with the queues and calendars that they use, as those are now. With no names, it returns
// everything. A version other than 0 needs one task.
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
		tasks = append(tasks, task.Task{Spec: *r.view.Show(new(old.ToApply().Spec))})
	} else {
		named, err := r.FindLiveTasks(ctx, typed...)
		if err != nil {
			return set, err
		}
		for _, t := range named {
			wanted[t.ID] = true
		}
	}

	everything := len(typed) == 0
	err := r.Store.Snapshot(ctx, func(tx store.ReadTx) error {
		catalog, err := tx.Catalog(ctx)
		if err != nil {
			return err
		}
		for _, t := range catalog.Live {
			if everything || wanted[t.ID] {
				tasks = append(tasks, task.Task{Spec: *r.view.Show(&t.Spec), Source: t.Source})
			}
		}
		set = catalog.Export(tasks, everything)
		return nil
	})
	return set, err
}
