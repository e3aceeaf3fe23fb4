package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/forecast"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

// A plan plays the jobs up to the end of tomorrow twice, with the stored definitions and with the new ones. It makes those
// jobs itself, since tomorrow may not be built yet. The forecast does the rest.

// NightFacts are what that needs besides the definitions.
type NightFacts struct {
	Nodes     forecast.Nodes
	Overrides map[string]*forecast.Override // by queue
	Shadow    bool
	Tasks     map[job.TaskID]TaskState
}

// TaskState is how a stored task stands now.
type TaskState struct {
	Recent, RecentWaits []forecast.Seconds
	Frozen              bool
	// Jobs are its cycle jobs that have not succeeded and are overdue or held, by time.
	Jobs []*forecast.Job
}

// These keep a plan to some seconds, and some hundred MiB.
const (
	maxPlayedJobs  = 500_000
	maxPlayedEdges = 5_000_000
)

// MayMoveDeadlines reports whether any task has a deadline, and the apply changes something that a forecast goes by.
func (a *Apply) MayMoveDeadlines() bool {
	hasDeadlines := slices.ContainsFunc(a.Catalog.Live, func(t *StoredTask) bool { return t.Deadline != "" }) ||
		slices.ContainsFunc(a.Edits, func(e TaskEdit) bool { return e.Deadline != "" })
	return hasDeadlines && (a.Queues != nil || a.Result.Teams != nil || a.Result.Moved != nil || slices.ContainsFunc(a.Edits, a.movesJobs))
}

func (a *Apply) movesJobs(edit TaskEdit) bool {
	old := a.Catalog.Tasks[edit.Name]
	return edit.Replanned || edit.FrozenChanged || edit.OverlapChanged ||
		old.NeedsWorkerSlot() != edit.NeedsWorkerSlot() || (old.Wait == nil) != (edit.Wait == nil)
}

// CompareNights adds to a preview the deadlines that the apply moves.
func (a *Apply) CompareNights(facts NightFacts, preview *apitypes.ApplyPlan) {
	const mostListed = 1_000
	before := a.nightBefore(facts)
	after := a.nightAfter(before)
	oldGraph, newGraph := before.graph(), after.graph()
	if oldGraph == nil || newGraph == nil {
		const note = "deadlines were not compared, since today and tomorrow have more than 500,000 jobs or 5,000,000 edges left"
		preview.DeadlineNotes = append(preview.DeadlineNotes, note)
		return
	}
	newForecast := forecast.Make(newGraph)
	preview.Deadlines, preview.DeadlineCount = forecast.Changes(forecast.Make(oldGraph), newForecast, mostListed)
	if count := newForecast.Counts[forecast.Unknown]; count > 0 {
		note := "there is no estimate for " + words.Count(count, "deadline") + ", for lack of history"
		preview.DeadlineNotes = append(preview.DeadlineNotes, note)
	}

	var unknown []string
	for _, t := range after.tasks {
		if t.isNew && t.NeedsWorkerSlot() && len(t.jobs) > 0 && len(facts.Tasks[t.id].Recent) == 0 {
			unknown = append(unknown, t.Name)
		}
	}
	if unknown != nil {
		slices.Sort(unknown)
		note := "these new tasks have no history, so they count as taking no time: " + words.List(unknown, 10)
		preview.DeadlineNotes = append(preview.DeadlineNotes, note)
	}
}

// night is the definitions on one side of an apply.
type night struct {
	*Apply
	facts  NightFacts
	tasks  map[job.TaskID]*nightTask
	limits map[string]*int32 // of the queues
	teams  *access.Teams
}

type nightTask struct {
	*task.Spec
	id              job.TaskID
	team            task.TeamName
	timeline        cycle.Timeline
	frozen          bool
	isEdited, isNew bool
	jobs            []*forecast.Job // by time
}

func (a *Apply) nightBefore(facts NightFacts) *night {
	n := &night{Apply: a, facts: facts, tasks: map[job.TaskID]*nightTask{}, limits: map[string]*int32{}, teams: a.teamsBefore}
	for name, queue := range a.Catalog.Queues {
		n.limits[name] = queue.Limit
	}
	// Only the tasks near the edits have had their whole timelines read. For any other, the newest schedule will do.
	shared := map[scheduleKey]cycle.Timeline{}
	for _, t := range a.Catalog.Live {
		timeline, isRead := a.history[t.ID]
		if !isRead {
			key := scheduleKey{timing: asJSON(t.Fires()), calendar: t.Calendar}
			if shared[key].IsZero() {
				shared[key] = cycle.Always(schedule(t.Fires(), t.Calendar, a.oldCalendars))
			}
			timeline = shared[key]
		}
		team := a.teamsBefore.OwnerOf(cmp.Or(t.formerName, t.Name))
		n.tasks[t.ID] = &nightTask{Spec: &t.Spec, id: t.ID, team: team, timeline: timeline, frozen: facts.Tasks[t.ID].Frozen}
	}
	return n
}

// nightAfter also tells the night before which of its tasks are edited.
func (a *Apply) nightAfter(before *night) *night {
	n := &night{Apply: a, facts: before.facts, tasks: map[job.TaskID]*nightTask{}, limits: maps.Clone(before.limits), teams: a.teamsAfter}
	for _, queue := range a.Queues {
		n.limits[queue.Name] = queue.Limit
	}
	for id, t := range before.tasks {
		n.tasks[id] = new(*t)
	}
	for _, edit := range a.Edits {
		t := &nightTask{Spec: &edit.Spec, id: edit.ID, timeline: a.lookahead.after[edit.ID], isEdited: a.movesJobs(edit), isNew: edit.Added}
		t.frozen = n.facts.Tasks[edit.ID].Frozen
		if edit.FrozenChanged {
			t.frozen = edit.Frozen
		}
		if old := before.tasks[edit.ID]; old != nil {
			old.isEdited = t.isEdited
		}
		n.tasks[edit.ID] = t
		if edit.Removed {
			delete(n.tasks, edit.ID)
		}
	}
	for _, t := range n.tasks {
		t.team = a.teamsAfter.OwnerOf(t.Name)
	}
	return n
}

func secondsOf(at time.Time) forecast.Seconds { return forecast.Seconds(at.Unix()) }

// graph returns nil if it would pass the limits. Ties go by the jobs' ids, so those are in the same order on both sides.
func (n *night) graph() *forecast.Graph {
	g := &forecast.Graph{Now: secondsOf(n.context.Now), Slots: n.facts.Nodes.Slots()}
	queues := map[string]*forecast.Queue{}
	teams := map[task.TeamName]*forecast.Team{}
	ids := slices.Sorted(maps.Keys(n.tasks))
	for _, id := range ids {
		t := n.tasks[id]
		if queues[t.Queue] == nil {
			queues[t.Queue] = n.facts.Nodes.NewQueue(t.Queue, n.limits[t.Queue], n.facts.Overrides[t.Queue])
		}
		if team := n.teams.Find(t.team); team != nil && team.MaxRunning != nil && teams[t.team] == nil {
			teams[t.team] = &forecast.Team{Name: string(t.team), Limit: int(*team.MaxRunning)}
		}
		played := n.playedTask(t, teams[t.team])
		t.jobs = n.jobsOf(t)
		for _, j := range t.jobs {
			j.ID = job.ID(len(g.Jobs) + 1)
			j.Task = played
			j.Queue = queues[t.Queue]
			g.Jobs = append(g.Jobs, j)
		}
		if len(g.Jobs) > maxPlayedJobs {
			return nil
		}
	}
	edges := 0
	for _, id := range ids {
		if !n.link(n.tasks[id], &edges) {
			return nil
		}
	}
	return g
}

func (n *night) playedTask(t *nightTask, team *forecast.Team) *forecast.Task {
	state := n.facts.Tasks[t.id]
	played := &forecast.Task{
		Name: t.Name, Owner: t.Owner, Zone: t.Timezone, Virtual: !t.NeedsWorkerSlot(), Serial: t.Overlap == job.OverlapWait,
		OnFailure: t.RunsOnFailure(), Waits: t.Wait != nil && !n.facts.Shadow, Recent: state.Recent, RecentWaits: state.RecentWaits,
		Edited: t.isEdited, New: t.isNew,
	}
	if t.NeedsWorkerSlot() {
		played.Team = team
	}
	return played
}

// jobsOf returns a task's overdue jobs as they stand, and then those that its schedule has up to the end of tomorrow.
func (n *night) jobsOf(t *nightTask) (jobs []*forecast.Job) {
	now, zone := n.context.Now, n.context.Zone
	held := map[forecast.Seconds]bool{}
	for _, stored := range n.facts.Tasks[t.id].Jobs {
		held[stored.At] = stored.Held
		if stored.At.Time().Before(now) {
			jobs = append(jobs, new(*stored))
		}
	}
	// It takes whole days of its own zone, so that a job whose time moves is there on both sides.
	lastDay := t.Timezone.Day(zone.Start(zone.Day(now) + 2).Add(-time.Second))
	for _, at := range t.timeline.ScheduledTimes(now, t.Timezone.Start(lastDay+1)) {
		if t.timeline.Exists(at) {
			jobs = append(jobs, &forecast.Job{At: secondsOf(at), Status: job.Waiting, Lane: job.LaneUsual, Held: held[secondsOf(at)]})
		}
	}
	for _, j := range jobs {
		j.Priority = t.Priority
		j.Deadline = forecast.Never
		j.LacksParent = n.lacksParent(t, j.At.Time())
		if t.frozen {
			j.ExpectFreeze()
		}
		if t.Deadline == "" {
			continue
		}
		if due := t.Deadline.For(j.At.Time(), t.Timezone); due.After(now) {
			j.SetDeadline(secondsOf(due))
		}
	}
	return jobs
}

// lacksParent reports whether a parent with no job blocks one. Before the apply, that holds if it had that parent already.
func (n *night) lacksParent(t *nightTask, at time.Time) bool {
	parent, isBlocked := n.lookahead.lacking[secondOf(t.id, at)]
	return isBlocked && slices.ContainsFunc(t.Depends, func(d task.Dependency) bool { return n.stored(d.Task).ID == parent })
}

// link gives a task's jobs their parents, and reports whether the edges are still within their limit.
// A parent that the night does not hold has succeeded, unless lacksParent has said otherwise.
func (n *night) link(t *nightTask, edges *int) bool {
	byTime := func(j *forecast.Job, at forecast.Seconds) int { return cmp.Compare(j.At, at) }
	for _, d := range t.Depends {
		parent := n.tasks[n.stored(d.Task).ID]
		upstream := d.On(parent.timeline)
		for _, j := range t.jobs {
			if !j.DependsOnParents() {
				continue
			}
			times := upstream.Parents(t.timeline, j.At.Time())
			if *edges += len(times); *edges > maxPlayedEdges {
				return false
			}
			for _, at := range times {
				if i, isPlayed := slices.BinarySearchFunc(parent.jobs, secondsOf(at), byTime); isPlayed {
					j.AddParent(parent.jobs[i], d.Rule)
				}
			}
		}
	}
	return true
}
