package reader

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/explain"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/refusal"
	"taierd/internal/store"
	"taierd/internal/task"
)

// Names finds what people name. For a name that nothing has, the error is a refusal that suggests a near one.
type Names struct{ Store *store.Store }

// FindDay takes a date, or a word such as today, in the cluster's zone.
func (n Names) FindDay(ctx context.Context, ref cycle.DayRef) (cycle.Day, error) {
	today, err := n.Store.Today(ctx)
	return ref.On(today), err
}

// FindTasks takes names and patterns, and returns their tasks by id. It also finds removed tasks, since their jobs remain.
func (n Names) FindTasks(ctx context.Context, typed ...string) (tasks []job.TaskInfo, _ error) {
	for _, pattern := range typed {
		matching, err := n.Store.MatchingTasks(ctx, pattern)
		if err != nil {
			return nil, err
		}
		if len(matching) == 0 {
			known, err := n.Store.TaskNames(ctx)
			return nil, cmp.Or(err, explain.UnknownName("task", pattern, known))
		}
		tasks = append(tasks, matching...)
	}
	slices.SortFunc(tasks, func(a, b job.TaskInfo) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(tasks), nil
}

// FindLiveTasks leaves out the removed tasks that a pattern fits, and refuses one that is named.
func (n Names) FindLiveTasks(ctx context.Context, typed ...string) ([]job.TaskInfo, error) {
	tasks, err := n.FindTasks(ctx, typed...)
	if err != nil {
		return nil, err
	}
	for _, t := range tasks {
		if t.Removed && (len(tasks) == 1 || slices.Contains(typed, t.Name)) {
			return nil, explain.TaskRemoved(t.Name)
		}
	}
	return slices.DeleteFunc(tasks, func(t job.TaskInfo) bool { return t.Removed }), nil
}

// FindTask takes one name, and no pattern. The task may be removed.
func (n Names) FindTask(ctx context.Context, name string) (job.TaskInfo, error) {
	if strings.ContainsAny(name, "*?") {
		return job.TaskInfo{}, refusal.Invalid(fmt.Sprintf("%.128q is a pattern; name one task", name))
	}
	tasks, err := n.FindTasks(ctx, name)
	if err != nil {
		return job.TaskInfo{}, err
	}
	return tasks[0], nil
}

// FindVersion takes 0 for a task's newest version. What it returns has nothing hidden.
func (n Names) FindVersion(ctx context.Context, name string, number int) (store.TaskVersion, error) {
	t, err := n.FindTask(ctx, name)
	if err != nil {
		return store.TaskVersion{}, err
	}
	newest, err := n.Store.TaskVersion(ctx, t.Name, 0)
	switch {
	case err != nil || number == 0:
		return newest, err
	case number < 0 || number > newest.Number:
		return store.TaskVersion{}, refusal.NotFound(fmt.Sprintf("task %q has no version %d; it has 1 to %d", name, number, newest.Number))
	}
	return n.Store.TaskVersion(ctx, t.Name, number)
}

// FindBackfillID takes a backfill's name.
func (n Names) FindBackfillID(ctx context.Context, name string) (job.BackfillID, error) {
	id, err := n.Store.BackfillID(ctx, task.Name(name))
	if err != nil || id != 0 {
		return id, err
	}
	entries, err := n.Store.BackfillIndex(ctx)
	var known []string
	for _, entry := range entries {
		known = append(known, entry.Name)
	}
	return 0, cmp.Or(err, explain.UnknownName("backfill", name, known))
}

// FindBackfill returns a backfill with its progress.
func (n Names) FindBackfill(ctx context.Context, name string) (apitypes.Backfill, error) {
	id, err := n.FindBackfillID(ctx, name)
	if err != nil {
		return apitypes.Backfill{}, err
	}
	page, err := n.Store.Backfills(ctx, id+1, 1)
	if err != nil {
		return apitypes.Backfill{}, err
	}
	return page[0], nil
}

// FindBuild says how far a day is built.
func (n Names) FindBuild(ctx context.Context, day cycle.Day) (apitypes.Build, error) {
	page, err := n.Store.Builds(ctx, new(day+1), 1)
	if err != nil {
		return apitypes.Build{}, err
	}
	if len(page) == 0 || page[0].Day != day {
		return apitypes.Build{}, refusal.NotFound(fmt.Sprintf("%s has not been built", day))
	}
	return page[0], nil
}

// ResolvedFilter is a filter with ids in place of its names.
type ResolvedFilter struct {
	store.JobFilter
	// Unmendable holds the stale jobs that lie only below tasks with backfill: false.
	Unmendable map[job.ID]bool
}

// ResolveFilter turns the names in a filter into ids.
func (n Names) ResolveFilter(ctx context.Context, f apitypes.Filter) (ResolvedFilter, error) {
	return n.ResolveSearch(ctx, f, "")
}

// ResolveSearch is ResolveFilter for a list, which may also ask for a part of the tasks' names.
func (n Names) ResolveSearch(ctx context.Context, f apitypes.Filter, text string) (resolved ResolvedFilter, err error) {
	resolved.Held = f.Held
	if f.From != nil || f.To != nil {
		if resolved.Ranges, err = n.findRanges(ctx, f.From, f.To); err != nil {
			return resolved, err
		}
		if resolved.Pushed, err = n.findPushed(ctx, f, resolved.Ranges); err != nil {
			return resolved, err
		}
	}
	if f.Stale {
		if err := n.addStaleJobs(ctx, &resolved); err != nil {
			return resolved, err
		}
	}
	if f.Day != nil {
		day, err := n.FindDay(ctx, *f.Day)
		if err != nil {
			return resolved, err
		}
		resolved.Day = &day
	}
	if f.Status != "" {
		resolved.Statuses = []job.Status{f.Status}
	}
	if f.Task != "" {
		tasks, err := n.FindTasks(ctx, f.Task)
		if err != nil {
			return resolved, err
		}
		resolved.Tasks = job.TaskIDs(tasks)
	}
	searched, err := n.SearchTasks(ctx, apitypes.TaskSearch{Task: f.Task, Text: text, Labels: f.Labels})
	if err != nil {
		return resolved, err
	}
	if searched != nil {
		resolved.Tasks = searched
	}
	if f.Run != 0 {
		if resolved.Run, err = n.findRun(ctx, f.Run); err != nil {
			return resolved, err
		}
	}
	if f.Backfill != "" {
		resolved.Backfill, err = n.FindBackfillID(ctx, f.Backfill)
	}
	return resolved, err
}

// findRun takes any job of a run, and returns its first.
func (n Names) findRun(ctx context.Context, id job.ID) (job.Key, error) {
	j, err := n.FindJob(ctx, fmt.Sprint(id))
	if err != nil {
		return job.Key{}, err
	}
	if j.Run == nil {
		return job.Key{}, refusal.NotFound(fmt.Sprintf("job %d is in no run; only `taierd run --downstream` makes one", id))
	}
	return job.Key{ID: *j.Run, Day: j.Day}, nil
}

// findRanges reads a range in each zone that a job may have. An end that is not given is open.
func (n Names) findRanges(ctx context.Context, from, to *cycle.TimeRef) (map[cycle.Zone]cycle.Span, error) {
	now, err := n.Store.Now(ctx)
	if err != nil {
		return nil, err
	}
	zones, err := n.Store.Zones(ctx)
	if err != nil {
		return nil, err
	}
	ranges := map[cycle.Zone]cycle.Span{}
	for _, zone := range append(zones, n.Store.Zone()) {
		times := cycle.OpenRange(from, to, zone.Day(now))
		if err := times.Check(); err != nil {
			return nil, refusal.Invalid(err.Error())
		}
		ranges[zone] = times.In(zone)
	}
	return ranges, nil
}

// findPushed returns the times at the ends of a range of days that a clock change has pushed over midnight.
func (n Names) findPushed(ctx context.Context, f apitypes.Filter, ranges map[cycle.Zone]cycle.Span) (pushed []job.TaskTime, _ error) {
	for zone, span := range ranges {
		for end, ref := range map[time.Time]*cycle.TimeRef{span.From: f.From, span.To: f.To} {
			if ref == nil || !ref.IsDay() || !zone.SkipsTo(end) {
				continue
			}
			tasks, err := n.Store.TasksWithJobsAt(ctx, end)
			if err != nil {
				return nil, err
			}
			timelines, _, err := n.Store.Timelines(ctx, tasks)
			if err != nil {
				return nil, err
			}
			for id, timeline := range timelines {
				if timeline.ZoneAt(end) == zone && timeline.DayOf(end) < zone.Day(end) {
					pushed = append(pushed, job.TaskTime{Task: id, At: end})
				}
			}
		}
	}
	return pushed, nil
}

func (n Names) addStaleJobs(ctx context.Context, resolved *ResolvedFilter) error {
	return n.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) error {
		stale, err := tx.StaleJobs(ctx, plan.MaxTargets+1)
		resolved.IDs = []job.ID{}
		resolved.Unmendable = map[job.ID]bool{}
		for _, j := range stale {
			resolved.IDs = append(resolved.IDs, j.ID)
			resolved.Unmendable[j.ID] = !j.Mendable
		}
		return err
	})
}

// FindJob returns the one job that a name or an id fits. Of the jobs of one scheduled time, a name fits the one that
// gives its result.
func (n Names) FindJob(ctx context.Context, typed string) (apitypes.Job, error) {
	ref, err := job.ParseRef(typed)
	if err != nil {
		return apitypes.Job{}, refusal.Invalid(err.Error())
	}
	fits, err := n.fittingJobs(ctx, ref)
	switch {
	case err != nil:
		return apitypes.Job{}, err
	case len(fits) == 0:
		return apitypes.Job{}, n.noSuchJob(ctx, ref)
	case len(fits) > 1:
		return apitypes.Job{}, explain.AmbiguousJob(ref, fits)
	}
	return fits[0], nil
}

func (n Names) fittingJobs(ctx context.Context, ref job.Ref) ([]apitypes.Job, error) {
	if ref.Task == "" {
		return n.Store.Jobs(ctx, store.JobQuery{JobFilter: store.JobFilter{IDs: []job.ID{ref.ID}}})
	}
	t, err := n.FindTask(ctx, ref.Task)
	if err != nil {
		return nil, err
	}
	now, err := n.Store.Now(ctx)
	if err != nil {
		return nil, err
	}
	day := ref.Day.On(t.Zone.Day(now))
	jobs, err := n.jobsOfDay(ctx, t, day, ref.Clock == "")
	if err != nil {
		return nil, err
	}
	fits := explain.FittingJobs(ref, jobs)
	if len(fits) < 2 || !explain.ShareOneTime(fits) {
		return fits, nil
	}
	result, err := n.Store.ResultOf(ctx, job.TaskTime{Task: t.ID, At: fits[0].ScheduledAt})
	return []apitypes.Job{explain.ResultAmong(fits, result.ID)}, err
}

// jobsOfDay returns a task's jobs of one day, each by its own zone. With asAsked, a time that a clock change has
// pushed over midnight counts for the day that asked for it.
func (n Names) jobsOfDay(ctx context.Context, t job.TaskInfo, day cycle.Day, asAsked bool) ([]apitypes.Job, error) {
	span := cycle.Through(t.Zone.Start(day), t.Zone.Start(day+1))
	if t.Rezoned {
		span = cycle.Span{From: t.Zone.Start(day - 2), To: t.Zone.Start(day + 3)}
	}
	jobs, err := n.Store.Jobs(ctx, store.JobQuery{JobFilter: store.JobFilter{Tasks: []job.TaskID{t.ID}}, From: &span.From, To: &span.To})
	if err != nil {
		return nil, err
	}
	var timeline cycle.Timeline
	if asAsked && slices.ContainsFunc(jobs, func(j apitypes.Job) bool { return j.Timezone.SkipsTo(j.ScheduledAt) }) {
		if timeline, err = n.Store.Timeline(ctx, t.ID); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(jobs, func(j apitypes.Job) bool {
		return task.Times{Scheduled: j.ScheduledAt, Timeline: timeline}.DayIn(j.Timezone) != day
	}), nil
}

func (n Names) noSuchJob(ctx context.Context, ref job.Ref) error {
	if ref.Task == "" {
		return explain.NoSuchJob(ref, false)
	}
	day, err := n.FindDay(ctx, ref.Day)
	if err != nil {
		return err
	}
	purged, err := n.Store.IsPurged(ctx, day)
	return cmp.Or(err, explain.NoSuchJob(ref, purged))
}
