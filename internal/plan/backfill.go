package plan

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/task"
	"taierd/internal/words"
)

const (
	maxBackfillDays = 36_600
	defaultParallel = 4
)

var defaultBackfillName = regexp.MustCompile(`^backfill-\d+$`)

// ErrBackfillNameTaken refuses a second backfill of one name.
const ErrBackfillNameTaken = refusal.Conflict("a backfill has that name already; choose another")

// CheckBackfillName allows an empty name, for which the backfill gets one of the form backfill-N.
func CheckBackfillName(name string) error {
	if name != "" && (!task.IsName(name) || defaultBackfillName.MatchString(name)) {
		return refusal.Invalid("a backfill's name is up to 128 letters, digits, _ . and -, and is not of the form backfill-N")
	}
	return nil
}

// BackfillPlanner works out a backfill. Its steps, after NewBackfillPlanner, are:
//
//  1. ChooseTimes;
//  2. for a backfill of what is missing, NextToCheck and AddIfMissing, until nothing is left to check;
//  3. CountJobs, AddOutsideParent for each of OutsideParents, and AddJobBelow for each job below it;
//  4. Finish.
type BackfillPlanner struct {
	BackfillScope
	Plan    apitypes.BackfillPlan
	Request apitypes.BackfillRequest

	zone     cycle.Zone          // the cluster's
	named    map[job.TaskID]bool // by name, and not only by a pattern
	excluded map[job.TaskID]bool
	until    *cycle.Day
	owned    access.Owned
	others   map[string]bool // the tasks that it has come to, and that are not the caller's

	tasks  map[job.TaskID]*backfillTask // all that it may come to
	firsts job.FirstJobs
	days   map[cycle.Day]bool
	chosen int // how many times have been listed

	unchecked     []job.TaskTime
	outside       map[job.TaskTime]bool // the parents that it has no job for
	neverRan      neverRan
	standIns      []StandIn
	brokenParents []string
}

// backfillTask is a task that a backfill may take times of.
type backfillTask struct {
	*Blueprint
	choices cycle.Timeline
	// times holds those that have been looked at one by one, and whether each is taken. It is nil for a plain range.
	times map[int64]bool
	// carried says that a loop has led the backfill on to later times of it.
	carried bool
}

// NewBackfillPlanner takes the live tasks that the request's names and patterns fit, by id, and those that it excludes.
// Of the tasks that it comes to from those, it takes only the ones that the caller owns.
func NewBackfillPlanner(
	r apitypes.BackfillRequest, tasks, excluded []job.TaskInfo, owned access.Owned, zone cycle.Zone, now time.Time,
) (*BackfillPlanner, error) {
	if len(tasks) == 0 {
		return nil, refusal.Conflict("those tasks were removed")
	}
	today := tasks[0].Zone.Day(now)
	p := &BackfillPlanner{
		Request: r, zone: zone, named: map[job.TaskID]bool{}, excluded: map[job.TaskID]bool{},
		tasks: map[job.TaskID]*backfillTask{}, days: map[cycle.Day]bool{}, outside: map[job.TaskTime]bool{}, neverRan: neverRan{},
		owned: owned, others: map[string]bool{},
	}
	p.Fill = cycle.Fill{At: now, AsScheduled: r.Missing}
	p.Range = cycle.Range{From: r.From, To: r.To, Today: today}
	if r.Until != nil {
		p.until = new(r.Until.On(today))
	}
	p.Plan = apitypes.BackfillPlan{
		Name: task.Name(r.Name), From: r.From.Day.On(today), To: r.To.Day.On(today),
		Parallel: cmp.Or(r.Parallel, defaultParallel), NewestFirst: r.NewestFirst, Tasks: map[string]int{},
		Ranges: []apitypes.TaskRange{}, Missing: []string{}, Frozen: []string{}, NotRedone: []string{}, Notes: []string{},
	}
	for _, t := range excluded {
		p.excluded[t.ID] = true
	}
	typed := map[string]bool{}
	for _, text := range r.Tasks {
		typed[task.Name(text)] = true
	}
	for _, t := range tasks {
		p.named[t.ID] = typed[t.Name]
		if p.mayTake(t.ID, t.Name, t.Frozen, t.Redoable) {
			p.Tasks = append(p.Tasks, t.ID)
		}
	}
	if err := p.checkRequest(tasks); err != nil {
		return nil, err
	}
	if p.Range.In(tasks[0].Zone).To.After(now) && !r.Missing {
		p.note("slots whose time has not come are left to their cycle jobs")
	}
	return p, nil
}

func (p *BackfillPlanner) checkRequest(tasks []job.TaskInfo) error {
	r := p.Request
	meansOtherDays := func(t job.TaskInfo) bool {
		today := t.Zone.Day(p.At)
		return r.From.Day.On(today) != p.Plan.From || r.To.Day.On(today) != p.Plan.To
	}
	switch wrongRange := p.Range.Check(); {
	case len(p.Tasks) == 0 && len(p.Plan.Frozen) > 0:
		return refusal.Conflict("only frozen tasks match; name them, or unfreeze them: " + words.List(p.Plan.Frozen, 10))
	case len(p.Tasks) == 0 && len(p.Plan.NotRedone) > 0:
		return refusal.Conflict("only tasks with backfill: false match; name them: " + words.List(p.Plan.NotRedone, 10))
	case len(p.Tasks) == 0:
		return refusal.Invalid("all of those tasks are excluded")
	case wrongRange != nil:
		return refusal.Invalid(wrongRange.Error())
	case p.Plan.To-p.Plan.From >= maxBackfillDays:
		return refusal.Invalid("the range is longer than 36,600 days, which is the limit")
	case slices.ContainsFunc(tasks, meansOtherDays):
		return refusal.Invalid("it is not the same day in all of these tasks' zones now; give the days as dates")
	case p.until != nil && !r.Downstream:
		return refusal.Invalid("until says how far downstream is followed, so give downstream too")
	case p.until != nil && *p.until < p.Plan.To:
		return refusal.Invalid(fmt.Sprintf("until is %s, which is before the range ends on %s", p.until, p.Plan.To))
	case r.Missing && (r.Downstream || r.AssumeDone):
		return refusal.Invalid("missing runs the parents that have no job, and what they block then goes on by itself; " +
			"give it without downstream and assume_done")
	}
	return nil
}

func (p *BackfillPlanner) note(text string) { p.Plan.Notes = append(p.Plan.Notes, text) }

// mayTake lists a task that it refuses. It takes one that is frozen, or has backfill: false, only if that was named.
func (p *BackfillPlanner) mayTake(id job.TaskID, name string, frozen, redoable bool) bool {
	switch {
	case p.excluded[id]:
		return false
	case !p.owned.Has(name):
		p.others[name] = true
		return false
	case p.named[id]:
		return true
	case frozen:
		p.Plan.Frozen = append(p.Plan.Frozen, name)
	case !redoable:
		p.Plan.NotRedone = append(p.Plan.NotRedone, name)
	}
	return !frozen && redoable
}

// Others returns the tasks that it leaves out since they are not the caller's.
func (p *BackfillPlanner) Others() []string { return slices.Collect(maps.Keys(p.others)) }

func (p *BackfillPlanner) noteLeftOutTasks() {
	p.Plan.Frozen = slices.Compact(slices.Sorted(slices.Values(p.Plan.Frozen)))
	p.Plan.Frozen = append([]string{}, p.Plan.Frozen...)
	p.Plan.NotRedone = slices.Compact(slices.Sorted(slices.Values(p.Plan.NotRedone)))
	p.Plan.NotRedone = append([]string{}, p.Plan.NotRedone...)
	if len(p.Plan.Frozen) > 0 {
		p.note("these tasks are frozen, and are left out unless they are named: " + words.List(p.Plan.Frozen, 20))
	}
	if len(p.Plan.NotRedone) > 0 {
		p.note("these tasks have backfill: false, and are left out unless they are named: " + words.List(p.Plan.NotRedone, 20))
	}
}

// Format returns the task format that a node must read in order to build the backfill. The first release knows only
// whole days of some tasks.
func (p *BackfillPlanner) Format() task.Format {
	if r := p.Request; r.Downstream || r.Missing || !r.From.IsDay() || !r.To.IsDay() {
		return task.SecondFormat
	}
	return task.FirstFormat
}

// CheckBuilders refuses the backfill if there are nodes that do not read its Format.
func CheckBuilders(olderNodes []string) error {
	const problem = "an older taierd would build this backfill wrongly; give only tasks and whole days, or"
	return refuseForOlderNodes(problem, olderNodes)
}

// Days returns the cluster's days that have a job of the backfill.
func (p *BackfillPlanner) Days() []cycle.Day { return slices.Sorted(maps.Keys(p.days)) }

// TaskSpans returns the times that the backfill covers.
func (p *BackfillPlanner) TaskSpans() (spans []job.TaskSpan) {
	for _, id := range p.Tasks {
		spans = append(spans, job.SpansOf(id, p.Spans[id])...)
	}
	return spans
}

// StandIn is a time of the backfill that does the work of times which its task had before an edit.
type StandIn struct {
	Task job.TaskID
	cycle.StandIn
}

// StandIns returns all of them, once the times are chosen.
func (p *BackfillPlanner) StandIns() []StandIn {
	if p.standIns == nil {
		p.standIns = []StandIn{}
		for _, id := range p.Tasks {
			for s := range p.tasks[id].Timeline.StandIns(p.tasks[id].choices, p.Spans[id]) {
				p.standIns = append(p.standIns, StandIn{Task: id, StandIn: s})
			}
		}
	}
	return p.standIns
}

// RemadeSpans returns the times whose output the backfill makes again.
func (p *BackfillPlanner) RemadeSpans() []job.TaskSpan {
	spans := p.TaskSpans()
	for _, s := range p.StandIns() {
		last := len(spans) - 1
		if spans[last].Task == s.Task && spans[last].Holds(s.For.From.Add(-time.Second)) {
			spans[last].To = slices.MaxFunc([]time.Time{spans[last].To, s.For.To}, time.Time.Compare)
		} else {
			spans = append(spans, job.TaskSpan{Task: s.Task, Span: s.For})
		}
	}
	return spans
}

// NotePurged takes the last day that has been purged.
func (p *BackfillPlanner) NotePurged(last cycle.Day) {
	if !p.Request.Downstream && !p.Request.Missing && p.Plan.From <= last {
		p.note(fmt.Sprintf("jobs up to %s have been purged, so it cannot tell what it leaves stale through those; "+
			"--downstream redoes all that depends on it", last))
	}
}

// TaskFill is the days of one task that a backfill covers.
type TaskFill struct {
	Task job.TaskID
	cycle.PastFill
}

// Fills returns the first and last day of each task that has a job.
func (p *BackfillPlanner) Fills() (fills []TaskFill) {
	for _, id := range p.Tasks {
		if past, found := p.Past(p.tasks[id].choices, p.Spans[id]); found {
			fills = append(fills, TaskFill{Task: id, PastFill: past})
		}
	}
	return fills
}

func (p *BackfillPlanner) firstAndLast(id job.TaskID) (first, last time.Time, found bool) {
	hull, choices := p.Spans[id].Hull(), p.tasks[id].choices
	for first := range choices.Each(hull) {
		last, _ = choices.Before(hull.To)
		return first, last, true
	}
	return first, last, false
}

// FreezeExceptions returns an exception for each frozen task that was named, given the id that the backfill has got.
func (p *BackfillPlanner) FreezeExceptions(id job.BackfillID) (exceptions []FreezeException) {
	for _, taken := range p.Tasks {
		if p.tasks[taken].Frozen {
			exceptions = append(exceptions, FreezeException{Task: taken, Backfill: id})
		}
	}
	return exceptions
}
