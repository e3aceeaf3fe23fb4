package plan

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

// lookahead is what an apply has found out about the coming jobs of the tasks that it gives other parents.
type lookahead struct {
	built    BuiltState
	after    map[job.TaskID]cycle.Timeline
	doubtful []Job // those with a parent that lies outside its task's life
	neverRan neverRan
	cutShort bool
	// firstBlocked holds each task's first blocked job that is not due yet.
	firstBlocked map[job.TaskID]blockedAt
	// lacking holds, for each blocked job, the task of its first parent that has no job.
	lacking map[taskSecond]job.TaskID
}

// maxLookahead bounds the jobs and edges that an apply looks at for parents with no job.
const maxLookahead = 1_000_000

// SetBuilt takes what has been built of the tasks that BuiltNeeds names. It returns the scheduled times whose results
// SetResults must be given, and the tasks whose first jobs it must be given.
func (a *Apply) SetBuilt(built BuiltState) (times []job.TaskTime, chains []job.TaskID) {
	a.history = built.Timelines
	a.lookahead = lookahead{built: built, after: maps.Clone(built.Timelines), neverRan: neverRan{}}
	for _, edit := range a.Edits {
		if edit.Retimed {
			a.lookahead.after[edit.ID] = a.timelineAfter(edit)
		}
	}
	a.warnOfRunsToday()
	a.warnOfDroppedHolds()

	search := a.newParentSearch()
	for _, edit := range a.affected() {
		if len(edit.Depends) > 0 && !edit.Removed && (edit.Replanned || edit.Version == 0) {
			search.addTask(edit)
		}
	}
	a.lookahead.cutShort = search.work > maxLookahead
	return search.toAsk, search.chains
}

// parentSearch looks for the parents that may have no job.
type parentSearch struct {
	*Apply
	edits      map[job.TaskID]TaskEdit
	backEdges  map[task.BackEdge]bool
	lastMissed time.Time // the end of the last missed day

	seen   map[taskSecond]bool
	toAsk  []job.TaskTime
	chains []job.TaskID
	work   int
}

func (a *Apply) newParentSearch() *parentSearch {
	s := &parentSearch{Apply: a, edits: map[job.TaskID]TaskEdit{}, backEdges: map[task.BackEdge]bool{}, seen: map[taskSecond]bool{}}
	for _, edit := range a.Edits {
		s.edits[edit.ID] = edit
	}
	for _, edge := range a.BackEdges {
		s.backEdges[edge] = true
	}
	for day, status := range a.lookahead.built.Days {
		if end := a.context.Zone.Start(day + 1); status == apitypes.DayMissed && end.After(s.lastMissed) {
			s.lastMissed = end
		}
	}
	return s
}

// comingTimes yields the times of a task's jobs that are overdue, and then those up to tomorrow, or else its next.
func (s *parentSearch) comingTimes(id job.TaskID) iter.Seq[time.Time] {
	now, timeline := s.context.Now, s.lookahead.after[id]
	return func(yield func(time.Time) bool) {
		for _, at := range s.lookahead.built.Unstarted[id] {
			if at.Before(now) && !yield(at) {
				return
			}
		}
		next := timeline.Next(now, 1)
		if len(next) == 0 || !yield(next[0]) {
			return
		}
		zone := s.context.Zone
		timeline.Each(cycle.Span{From: next[0].Add(time.Second), To: zone.Start(zone.Day(now) + 2)})(yield)
	}
}

func (s *parentSearch) addTask(edit TaskEdit) {
	b := &Blueprint{Task: edit.ID, Name: edit.Name, Timeline: s.lookahead.after[edit.ID]}
	for _, d := range edit.Depends {
		parent := s.Catalog.Tasks[d.Task].ID
		b.Depends = append(b.Depends, Dependency{Parent: parent, Match: d.Match, Rule: d.Rule})
		b.Upstreams = append(b.Upstreams, d.On(s.lookahead.after[parent]))
		b.LeadsBack = append(b.LeadsBack, s.backEdges[task.BackEdge{Child: edit.Name, Dependency: d}])
	}
	s.chains = append(s.chains, ChainTasks([]*Blueprint{b})...)

	for at := range s.comingTimes(edit.ID) {
		instance := &cycle.Instance{At: at}
		settled := true
		for nth, up := range b.Upstreams {
			s.work++
			if s.work > maxLookahead || s.isSure(up, up.Window(b.Timeline, at)) {
				continue
			}
			settled = false
			for _, parentAt := range up.Parents(b.Timeline, at) {
				s.work++
				if s.mayLackJob(edit.Depends[nth].Task, up.Timeline, parentAt) {
					instance.Edges = append(instance.Edges, cycle.Edge{Upstream: nth, At: parentAt})
				}
			}
		}
		if settled { // later jobs have later parents
			return
		}
		if instance.Edges != nil {
			s.lookahead.doubtful = append(s.lookahead.doubtful, Job{Blueprint: b, Instance: instance})
		}
	}
}

// isSure reports whether the parent gets a job for every time from the start of a window on.
func (s *parentSearch) isSure(up cycle.Upstream, window cycle.Span) bool {
	return up.Timeline.LivesFrom(window.From) && !window.From.Before(s.lastMissed)
}

// mayLackJob notes a time that its task's schedule gives no job. Only the database knows whether a backfill has given it one.
func (s *parentSearch) mayLackJob(name string, timeline cycle.Timeline, at time.Time) bool {
	id := s.Catalog.Tasks[name].ID
	parent := job.Parent{TaskTime: job.TaskTime{Task: id, At: at}, TaskName: name, Zone: timeline.ZoneAt(at), Absence: job.Missing}
	edit, edited := s.edits[id]
	switch {
	case edited && s.assumesDone(edit) && at.Before(s.context.Now):
		return false
	case !timeline.Has(at) && timeline.Newest().HasTimes():
		parent.Absence = job.PastEnd
	case !timeline.Has(at):
		parent.Absence = job.Unscheduled
	case s.lookahead.built.Days[s.context.Zone.Day(at)] == apitypes.DayMissed:
		parent.Absence = job.Missed
	case timeline.Exists(at):
		return false
	}
	if key := secondOf(id, at); !s.seen[key] {
		s.seen[key] = true
		if parent.Absence.CanBeBackfilled() && (!edited || edit.Version > 1) {
			s.toAsk = append(s.toAsk, parent.TaskTime)
		} else {
			s.lookahead.neverRan.note(parent)
		}
	}
	return true
}

// SetResults takes those of the times that SetBuilt returned which have no success, and lists the jobs that will be blocked.
func (a *Apply) SetResults(unsuccessful []job.Parent, firsts job.FirstJobs) {
	names := map[job.TaskID]string{}
	for _, change := range a.NameChanges {
		names[change.ID] = change.Name
	}
	for _, parent := range unsuccessful {
		parent.TaskName = cmp.Or(names[parent.Task], parent.TaskName)
		if parent.Absence == job.Unscheduled || parent.Absence == job.PastEnd { // as it stood before this apply
			parent.Absence = job.Missing
		}
		a.lookahead.neverRan.note(parent)
	}
	blocked := newBlockedJobs(a.context.Owned)
	blocked.list.More = a.lookahead.cutShort
	a.lookahead.firstBlocked = map[job.TaskID]blockedAt{}
	a.lookahead.lacking = map[taskSecond]job.TaskID{}
	for _, j := range a.lookahead.doubtful {
		lacking := a.lookahead.neverRan.blocking(j.Blueprint, *j.Instance, firsts)
		blocked.add(j.Name, j.Timeline.ZoneAt(j.At), j.At, lacking)
		if lacking != nil {
			a.lookahead.lacking[secondOf(j.Task, j.At)] = lacking[0].Task
		}
		if _, noted := a.lookahead.firstBlocked[j.Task]; !noted && lacking != nil && !j.At.Before(a.context.Now) {
			a.lookahead.firstBlocked[j.Task] = blockedAt{at: j.At, lacking: lacking}
		}
	}
	a.lookahead.doubtful = nil // a large apply needs the memory for writing
	a.lookahead.neverRan = nil
	a.Result.Blocked = blocked.result()
	a.warnOfUnrepeatable(slices.Sorted(maps.Keys(blocked.parents.names)))
}

// warnOfUnrepeatable warns of the missing parents that another scheduler may have run, and that must not run twice.
func (a *Apply) warnOfUnrepeatable(missing []string) {
	mayBeRedone := map[string]bool{}
	for _, name := range missing {
		mayBeRedone[name] = a.Catalog.Tasks[name].MayBeRedone()
	}
	for _, edit := range a.Edits {
		mayBeRedone[edit.Name] = edit.MayBeRedone()
	}
	if names := slices.DeleteFunc(missing, func(name string) bool { return mayBeRedone[name] }); len(names) > 0 {
		const text = "these missing parents have backfill: false, so make sure that they did not run elsewhere before you catch up: %s"
		a.warn(text, words.List(names, 10))
	}
}

// blockedAt is a job that will be blocked.
type blockedAt struct {
	at      time.Time
	lacking []job.Parent
}
