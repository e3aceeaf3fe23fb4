package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

// BuiltState is what has been built, as far as an apply's preview depends on it.
type BuiltState struct {
	Timelines map[job.TaskID]cycle.Timeline
	Days      map[cycle.Day]apitypes.BuildStatus
	// Unstarted has the scheduled times of each task's cycle jobs that have made no attempt.
	Unstarted map[job.TaskID][]time.Time
	// OtherPending has the times of its backfills' jobs, manual jobs and retries, which only a removal touches.
	OtherPending map[job.TaskID][]time.Time
}

// affected returns the edits and, with version 0, the children whose edges follow a retimed parent.
func (a *Apply) affected() []TaskEdit {
	affected := slices.Clone(a.Edits)
	retimed := map[string]bool{}
	for _, edit := range a.Edits {
		retimed[edit.Name] = edit.Retimed
	}
	for _, t := range a.Catalog.Live {
		_, edited := retimed[t.Name]
		if !edited && slices.ContainsFunc(t.Depends, func(d task.Dependency) bool { return retimed[d.Task] }) {
			affected = append(affected, TaskEdit{Task: &t.Task, ID: t.ID})
		}
	}
	return affected
}

// PreviewNeeds returns the tasks whose jobs, and those whose timelines, Preview must be given.
func (a *Apply) PreviewNeeds() (jobsOf, timelinesOf []job.TaskID) {
	for _, edit := range a.affected() {
		jobsOf = append(jobsOf, edit.ID)
		timelinesOf = append(timelinesOf, edit.ID)
		for _, dependency := range slices.Concat(edit.Depends, a.Catalog.Tasks[edit.Name].Depends) {
			timelinesOf = append(timelinesOf, a.Catalog.Tasks[dependency.Task].ID)
		}
	}
	slices.Sort(timelinesOf)
	return jobsOf, slices.Compact(timelinesOf)
}

// applyPreview works out what becomes of built jobs.
type applyPreview struct {
	*Apply
	built     BuiltState
	view      task.View
	after     map[job.TaskID]cycle.Timeline
	daysAhead []cycle.Day // the built days that are not over
}

// Preview says what the apply would do to each task and its built jobs, with the values that a view shows.
func (a *Apply) Preview(built BuiltState, view task.View) apitypes.ApplyPlan {
	p := &applyPreview{Apply: a, built: built, view: view, after: maps.Clone(built.Timelines)}
	for _, edit := range a.Edits {
		if edit.Retimed {
			p.after[edit.ID] = a.timelineAfter(edit)
		}
	}
	for _, day := range slices.Sorted(maps.Keys(built.Days)) {
		if day >= a.context.Zone.Day(a.context.Now) {
			p.daysAhead = append(p.daysAhead, day)
		}
	}

	preview := apitypes.ApplyPlan{ApplyResult: a.Result, Limits: []task.Difference{}, Tasks: []apitypes.TaskPlan{}}
	for _, queue := range a.Queues {
		from, to := limitText(a.Catalog.Queues[queue.Name].Limit), limitText(queue.Limit)
		preview.Limits = append(preview.Limits, task.Difference{Field: queue.Name, From: from, To: to})
	}
	for _, edit := range a.affected() {
		taskPlan := p.previewTask(edit)
		if taskPlan.Action != apitypes.RewireTask || taskPlan.Rewired.Count > 0 {
			preview.Tasks = append(preview.Tasks, taskPlan)
		}
	}
	slices.SortFunc(preview.Tasks, func(a, b apitypes.TaskPlan) int { return strings.Compare(a.Name, b.Name) })
	return preview
}

func limitText(limit *int32) *string {
	if limit == nil {
		return nil
	}
	return new(fmt.Sprint(*limit))
}

func (p *applyPreview) previewTask(edit TaskEdit) apitypes.TaskPlan {
	none := apitypes.FireTimes{First: []time.Time{}}
	result := apitypes.TaskPlan{
		Name: edit.Name, Timezone: edit.Timezone, Added: none, Rewired: none, Dropped: none,
		Changes: []task.Difference{}, Next: []time.Time{}, Notes: []string{},
	}
	switch old := p.Catalog.Tasks[edit.Name]; {
	case edit.Version == 0:
		result.Action = apitypes.RewireTask
	case edit.Removed:
		result.Action = apitypes.RemoveTask
	case old.Removed:
		result.Action = apitypes.AddTask
	default:
		result.Action = apitypes.ChangeTask
		result.Changes = p.view.Diff(&old.Spec, &edit.Spec)
	}

	p.countBuiltJobs(edit, &result)
	if edit.Removed {
		return result
	}
	if edit.Retimed {
		p.countNewJobs(edit, &result)
	}
	after := p.after[edit.ID]
	result.Next = append(result.Next, after[len(after)-1].Schedule.Next(p.context.Now, 3)...)
	if len(result.Next) > 0 && (edit.Replanned || result.Rewired.Count > 0) {
		result.Notes = append(result.Notes, p.absentParents(edit, result.Next[0])...)
	}
	return result
}

// firesAt reports whether a task has a job at some time. The timeline is nil for a task that is new.
func firesAt(timeline cycle.Timeline, at time.Time) bool {
	return timeline != nil && timeline.Exists(at) && len(timeline.ScheduledTimes(at, at.Add(time.Second))) > 0
}

func (p *applyPreview) countBuiltJobs(edit TaskEdit, result *apitypes.TaskPlan) {
	oldDepends := p.Catalog.Tasks[edit.Name].Depends
	for _, at := range p.built.Unstarted[edit.ID] {
		if edit.Removed || edit.Retimed && !firesAt(p.after[edit.ID], at) {
			result.Dropped.Add(at)
			continue
		}
		oldEdges := p.edges(p.built.Timelines, edit.ID, oldDepends, at)
		newEdges := p.edges(p.after, edit.ID, edit.Depends, at)
		if !maps.Equal(oldEdges, newEdges) {
			result.Rewired.Add(at)
		}
	}
	if edit.Removed {
		for _, at := range p.built.OtherPending[edit.ID] {
			result.Dropped.Add(at)
		}
	}
}

func (p *applyPreview) countNewJobs(edit TaskEdit, result *apitypes.TaskPlan) {
	zone := p.context.Zone
	for _, day := range p.daysAhead {
		for _, at := range p.after[edit.ID].ScheduledTimes(zone.Start(day), zone.Start(day+1)) {
			if !at.Before(p.context.Now) && !firesAt(p.built.Timelines[edit.ID], at) {
				result.Added.Add(at)
			}
		}
	}
}

type previewEdge struct {
	parent string
	at     time.Time
	rule   job.Rule
}

// edges returns the edges that a task's job at one scheduled time has under some timelines.
func (p *applyPreview) edges(
	timelines map[job.TaskID]cycle.Timeline, child job.TaskID, depends []task.Dependency, at time.Time,
) map[previewEdge]bool {
	edges := map[previewEdge]bool{}
	for _, dependency := range depends {
		parent := p.Catalog.Tasks[dependency.Task].ID
		for _, parentAt := range dependency.Match.Parents(timelines[child], timelines[parent], at) {
			edges[previewEdge{parent: dependency.Task, at: parentAt, rule: dependency.Rule}] = true
		}
	}
	return edges
}

// absentParents says, once for each parent task, why a scheduled time that a job needs has no job.
func (p *applyPreview) absentParents(edit TaskEdit, at time.Time) (notes []string) {
	edges := slices.Collect(maps.Keys(p.edges(p.after, edit.ID, edit.Depends, at)))
	slices.SortFunc(edges, func(a, b previewEdge) int {
		return cmp.Or(strings.Compare(a.parent, b.parent), a.at.Compare(b.at))
	})
	noted := ""
	for _, edge := range edges {
		timeline := p.after[p.Catalog.Tasks[edge.parent].ID]
		absence := p.absence(timeline, edge.at, at)
		if absence == "" || edge.parent == noted {
			continue
		}
		noted = edge.parent
		parentZone := timeline[len(timeline)-1].Schedule.Zone()
		notes = append(notes, "parent "+job.Name(edge.parent, parentZone, edge.at)+" "+absence.Explain())
	}
	return notes
}

// absence is empty if the parent has a job, or will be built together with its child.
func (p *applyPreview) absence(parent cycle.Timeline, parentAt, childAt time.Time) job.Absence {
	day := p.context.Zone.Day(parentAt)
	status, begun := p.built.Days[day]
	switch {
	case !parent.Exists(parentAt):
		return job.Never
	case status == apitypes.DayMissed:
		return job.Missed
	case !begun && day != p.context.Zone.Day(childAt):
		return job.Unbuilt
	}
	return ""
}
