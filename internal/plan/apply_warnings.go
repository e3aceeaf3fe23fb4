package plan

import (
	"fmt"
	"slices"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

func (a *Apply) warn(format string, args ...any) {
	a.Result.Warnings = append(a.Result.Warnings, task.Problem{Message: fmt.Sprintf(format, args...)})
}

// warnOfReplacedTasks warns of the changed tasks that came from another source which stays, since two files with
// one name would undo each other at every apply.
func (a *Apply) warnOfReplacedTasks() {
	for i, t := range a.given.Tasks {
		oldSource := a.Catalog.Tasks[t.Name].Source
		_, changed := slices.BinarySearch(a.Result.Changed, t.Name)
		if changed && oldSource != t.Source && oldSource != "" && !a.given.TakeOver && !prunes(a.given, oldSource) {
			a.Result.Warnings = append(a.Result.Warnings, task.Problem{
				Location: task.Location(fmt.Sprintf("tasks.%d.name", i)),
				Message:  fmt.Sprintf("task %q: it replaces a task of that name from %s", t.Name, oldSource),
			})
		}
	}
}

// warnOfRunsToday warns of the edits that make a task run more often today than either of its schedules would,
// or not at all.
func (a *Apply) warnOfRunsToday() {
	positions := map[*task.Task]int{}
	for i := range a.given.Tasks {
		positions[&a.given.Tasks[i]] = i
	}
	for _, edit := range a.Edits {
		if !edit.Retimed || edit.Removed || edit.Added || a.history[edit.ID].IsZero() || a.handover(edit, a.context.Now) != nil {
			continue
		}
		message := a.runsTodayWarning(edit)
		if message == "" {
			continue
		}
		warning := task.Problem{Message: fmt.Sprintf("task %q: %s", edit.Name, message)}
		if i, given := positions[edit.Task]; given {
			warning.Location = task.Location(fmt.Sprintf("tasks.%d.schedule", i))
		}
		a.Result.Warnings = append(a.Result.Warnings, warning)
	}
}

// runsTodayWarning is empty if the edit needs no warning.
func (a *Apply) runsTodayWarning(edit TaskEdit) string {
	today := edit.Timezone.Day(a.context.Now)
	runs := func(timeline cycle.Timeline) int {
		count := 0
		for _, span := range (cycle.Range{From: cycle.DayAsRef(today), To: cycle.DayAsRef(today)}).Of(timeline) {
			instances, _ := cycle.Expand(timeline, nil, span) // it fails only on edges
			count += len(instances)
		}
		return count
	}
	before, after := a.history[edit.ID], a.lookahead.after[edit.ID]
	usual := max(runs(cycle.Always(before.Newest())), runs(cycle.Always(after.Newest())))

	switch total := runs(after); {
	case total == 0 && runs(before) > 0:
		return "with this edit it does not run at all today"
	case total > usual:
		return fmt.Sprintf("with this edit it runs %d times today, which is more than either schedule says", total)
	}
	return ""
}

// warnOfDroppedHolds warns of the held jobs that a new schedule or a removal drops, since a job that takes their place is not held.
func (a *Apply) warnOfDroppedHolds() {
	retimed := map[job.TaskID]TaskEdit{}
	for _, edit := range a.Edits {
		if edit.Retimed && a.lookahead.built.Held != nil {
			retimed[edit.ID] = edit
		}
	}
	var dropped []string
	for _, held := range a.lookahead.built.Held {
		if edit, isRetimed := retimed[held.Task]; isRetimed && (edit.Removed || !firesAt(a.lookahead.after[held.Task], held.At)) {
			dropped = append(dropped, job.Name(edit.Name, edit.Timezone, held.At))
		}
	}
	if dropped != nil {
		a.warn("it drops these held jobs, and any that take their place will not be held: %s", words.List(dropped, 10))
	}
}
