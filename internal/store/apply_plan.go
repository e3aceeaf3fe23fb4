package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

// ApplyPlan is what an apply would do now. Its revision is the present one.
type ApplyPlan struct {
	Applied
	Limits []task.Difference `json:"limits" doc:"Of the queues that change, each named as the field."`
	Tasks  []TaskPlan        `json:"tasks" doc:"Those that change, and those whose jobs change with a parent."`
}

// TaskPlan is what an apply would do to one task and its built jobs.
type TaskPlan struct {
	Name     string            `json:"name"`
	Action   string            `json:"action" enum:"add,change,remove,rewire"`
	Timezone cycle.Zone        `json:"timezone"`
	Changes  []task.Difference `json:"changes"`
	Next     []time.Time       `json:"next" doc:"Its next three fire times."`
	Added    Slots             `json:"added"`
	Rewired  Slots             `json:"rewired" doc:"Unstarted jobs that get other parents."`
	Dropped  Slots             `json:"dropped" doc:"Unstarted jobs that are deleted or, if overdue, killed."`
	Notes    []string          `json:"notes" doc:"The parents of its next job that have no job themselves, and what follows from it."`
}

// Slots counts some of a task's jobs.
type Slots struct {
	Count int         `json:"count"`
	First []time.Time `json:"first" doc:"The scheduled times of up to five."`
}

func (s *Slots) add(at time.Time) {
	if s.Count++; len(s.First) < 5 {
		s.First = append(s.First, at)
	}
}

// timeline returns a retimed task's timeline after its edit.
func (r *draft) timeline(e edit) cycle.Timeline {
	var calendar *cycle.Calendar
	if stored, named := r.calendars[e.Calendar]; named {
		calendar = &stored.days
	}
	return append(slices.Clone(r.history[e.id]), cycle.Era{From: r.now, Schedule: cycle.NewSchedule(e.Timing, calendar), Removed: e.removed})
}

// oddDays warns of the edits that make a task run more often today than either
// of its schedules would, or not at all.
func (r *draft) oddDays(d *Definitions) (warnings task.Problems) {
	index := map[*task.Task]int{}
	for i := range d.Tasks {
		index[&d.Tasks[i]] = i
	}
	for _, e := range r.edits {
		if !e.retimed || e.removed || r.tasks[e.Name].removed {
			continue
		}
		today, after := e.Timezone.Day(r.now), r.timeline(e)
		runs := func(tl cycle.Timeline) int {
			instances, _ := cycle.Expand(tl, nil, e.Timezone, today) // it fails only on edges
			return len(instances)
		}
		usual := max(runs(cycle.Always(after[len(after)-1].Schedule)), runs(cycle.Always(after[len(after)-2].Schedule)))
		var message string
		switch total := runs(after); {
		case total == 0 && runs(after[:len(after)-1]) > 0:
			message = "with this edit it does not run at all today"
		case total == 2 && usual == 1:
			message = "with this edit it runs twice today, at its old time and at its new one"
		case total > usual:
			message = fmt.Sprintf("with this edit it runs %d times today, which is more than either schedule says", total)
		default:
			continue
		}
		warning := task.Problem{Message: fmt.Sprintf("task %q: %s", e.Name, message)}
		if i, given := index[e.Task]; given {
			warning.Location = task.Location(fmt.Sprintf("tasks.%d.schedule", i))
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

// PlanApply works out what Apply would do, and changes nothing.
func (s *Store) PlanApply(ctx context.Context, d Definitions) (plan ApplyPlan, err error) {
	err = s.snapshot(ctx, func(tx pgx.Tx) error {
		r, err := s.draft(ctx, tx, &d)
		if err != nil {
			return err
		}
		plan = ApplyPlan{Applied: r.Applied, Limits: []task.Difference{}, Tasks: []TaskPlan{}}
		for _, q := range r.newQueues {
			plan.Limits = append(plan.Limits, task.Difference{Field: q.Name, From: limitText(r.queues[q.Name].limit), To: limitText(q.Limit)})
		}
		f := newForesight(r, s.zone)
		f.view = s.view
		if err := f.load(ctx, tx); err != nil {
			return err
		}
		for _, e := range f.affected {
			if p := f.plan(e); p.Action != "rewire" || p.Rewired.Count > 0 {
				plan.Tasks = append(plan.Tasks, p)
			}
		}
		slices.SortFunc(plan.Tasks, func(a, b TaskPlan) int { return strings.Compare(a.Name, b.Name) })
		return nil
	})
	return plan, err
}

func limitText(limit *int32) *string {
	if limit == nil {
		return nil
	}
	return new(fmt.Sprint(*limit))
}

// foresight is all that is needed to tell what becomes of built jobs.
type foresight struct {
	*draft
	zone          cycle.Zone
	view          task.View
	affected      []edit // with version 0 for a child that only follows its parent
	before, after map[job.TaskID]cycle.Timeline
	days          map[cycle.Day]BuildStatus
	ahead         []cycle.Day // the built days that are not over
	unstarted     map[job.TaskID][]time.Time
	others        map[job.TaskID][]time.Time // the jobs of backfills, manual jobs and retries, which only a removal touches
}

func newForesight(r *draft, zone cycle.Zone) *foresight {
	f := &foresight{draft: r, zone: zone, affected: slices.Clone(r.edits), days: map[cycle.Day]BuildStatus{}, unstarted: map[job.TaskID][]time.Time{}, others: map[job.TaskID][]time.Time{}}
	retimed := map[string]bool{}
	for _, e := range r.edits {
		retimed[e.Name] = e.retimed
	}
	for _, t := range r.live {
		_, edited := retimed[t.Name]
		if !edited && slices.ContainsFunc(t.Depends, func(d task.Dependency) bool { return retimed[d.Task] }) {
			f.affected = append(f.affected, edit{Task: &t.Task, id: t.id})
		}
	}
	return f
}

func (f *foresight) load(ctx context.Context, tx pgx.Tx) (err error) {
	ids := column(f.affected, func(e edit) job.TaskID { return e.id })
	needed := slices.Clone(ids)
	for _, e := range f.affected {
		for _, d := range slices.Concat(e.Depends, f.tasks[e.Name].Depends) {
			needed = append(needed, f.tasks[d.Task].id)
		}
	}
	slices.Sort(needed)
	var unreadable map[job.TaskID]error
	if f.before, unreadable, err = loadTimelines(ctx, tx, slices.Compact(needed)); err != nil {
		return err
	}
	for id, err := range unreadable {
		return fmt.Errorf("task %d: %w", id, err)
	}
	f.after = maps.Clone(f.before)
	for _, e := range f.edits {
		if e.retimed {
			f.after[e.id] = f.timeline(e)
		}
	}
	var day cycle.Day
	var status BuildStatus
	rows, _ := tx.Query(ctx, `SELECT day, status FROM schedule_job_graph_trigger ORDER BY day`)
	if _, err := pgx.ForEachRow(rows, []any{(*date)(&day), &status}, func() error {
		if f.days[day] = status; day >= f.zone.Day(f.now) {
			f.ahead = append(f.ahead, day)
		}
		return nil
	}); err != nil {
		return err
	}
	var slot job.Slot
	var planned bool
	rows, _ = tx.Query(ctx, `
		SELECT task_id, scheduled_at, (attempt = 0 AND backfill_id = 0) IS TRUE FROM schedule_job
		WHERE (due_at IS NOT NULL OR status IN ('waiting', 'queued') AND due_at IS NULL) AND task_id = ANY($1)
		ORDER BY scheduled_at`, pgx.QueryExecModeDescribeExec, ids)
	_, err = pgx.ForEachRow(rows, []any{&slot.Task, &slot.At, &planned}, func() error {
		if planned {
			f.unstarted[slot.Task] = append(f.unstarted[slot.Task], slot.At)
		} else {
			f.others[slot.Task] = append(f.others[slot.Task], slot.At)
		}
		return nil
	})
	return err
}

func (f *foresight) plan(e edit) TaskPlan {
	old, before, after := f.tasks[e.Name], f.before[e.id], f.after[e.id]
	none := Slots{First: []time.Time{}}
	p := TaskPlan{Name: e.Name, Timezone: e.Timezone, Changes: []task.Difference{}, Next: []time.Time{}, Notes: []string{}, Added: none, Rewired: none, Dropped: none}
	switch {
	case e.version == 0:
		p.Action = "rewire"
	case e.removed:
		p.Action = "remove"
	case old.removed:
		p.Action = "add"
	default:
		p.Action, p.Changes = "change", f.view.Diff(&old.Spec, &e.Spec)
	}
	fires := func(tl cycle.Timeline, at time.Time) bool {
		return tl != nil && tl.Exists(at) && len(tl.ScheduledTimes(at, at.Add(time.Second))) > 0
	}
	for _, at := range f.unstarted[e.id] {
		if e.removed || e.retimed && !fires(after, at) {
			p.Dropped.add(at)
		} else if !maps.Equal(f.parents(f.before, e.id, old.Depends, at), f.parents(f.after, e.id, e.Depends, at)) {
			p.Rewired.add(at)
		}
	}
	if e.removed {
		for _, at := range f.others[e.id] {
			p.Dropped.add(at)
		}
		return p
	}
	for _, day := range f.ahead {
		if !e.retimed {
			break
		}
		for _, at := range after.ScheduledTimes(f.zone.Start(day), f.zone.Start(day+1)) {
			if !at.Before(f.now) && !fires(before, at) {
				p.Added.add(at)
			}
		}
	}
	if p.Next = append(p.Next, after[len(after)-1].Schedule.Next(f.now, 3)...); len(p.Next) > 0 && (e.replanned || p.Rewired.Count > 0) {
		p.Notes = append(p.Notes, f.absences(e, p.Next[0])...)
	}
	return p
}

type plannedEdge struct {
	parent string
	at     time.Time
	rule   job.Rule
}

func (f *foresight) parents(timelines map[job.TaskID]cycle.Timeline, child job.TaskID, depends []task.Dependency, at time.Time) map[plannedEdge]bool {
	edges := map[plannedEdge]bool{}
	for _, d := range depends {
		for _, slot := range d.Match.Parents(timelines[child], timelines[f.tasks[d.Task].id], at) {
			edges[plannedEdge{d.Task, slot, d.Rule}] = true
		}
	}
	return edges
}

// absences says, once for each parent task, why a slot that a job needs has no job.
func (f *foresight) absences(e edit, at time.Time) (notes []string) {
	edges := slices.SortedFunc(maps.Keys(f.parents(f.after, e.id, e.Depends, at)), func(a, b plannedEdge) int {
		return cmp.Or(strings.Compare(a.parent, b.parent), a.at.Compare(b.at))
	})
	noted := ""
	for _, edge := range edges {
		timeline, day := f.after[f.tasks[edge.parent].id], f.zone.Day(edge.at)
		var absence job.Absence
		switch status, begun := f.days[day]; {
		case !timeline.Exists(edge.at):
			absence = job.Never
		case status == Missed:
			absence = job.Missed
		case !begun && day != f.zone.Day(at):
			absence = job.Unbuilt
		}
		if absence != "" && edge.parent != noted {
			noted = edge.parent
			notes = append(notes, "parent "+job.Name(edge.parent, timeline[len(timeline)-1].Schedule.Zone(), edge.at)+" "+absence.Explain())
		}
	}
	return notes
}
