package plan

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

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

// BackfillPlanner works out a backfill. After NewBackfillPlanner come AddDownstream if that was asked for,
// then CountJobs, AddOutsideParent and Finish.
type BackfillPlanner struct {
	BackfillScope
	Plan    apitypes.BackfillPlan
	Overlap bool

	zone          cycle.Zone // the cluster's
	days          map[cycle.Day]bool
	outside       map[job.TaskTime]bool // the parents that it has no job for
	cutOff        []string              // the tasks that only frozen ones lead to
	namedFrozen   []job.TaskID          // the frozen tasks that were named, and so run all the same
	brokenParents []string
}

// NewBackfillPlanner takes the live tasks that the request's names and patterns fit, by id.
func NewBackfillPlanner(
	r apitypes.BackfillRequest, tasks []job.TaskInfo, zone cycle.Zone, now time.Time,
) (*BackfillPlanner, error) {
	if len(tasks) == 0 {
		return nil, refusal.Conflict("those tasks were removed")
	}
	today := tasks[0].Zone.Day(now)
	p := &BackfillPlanner{Overlap: r.Overlap, zone: zone, days: map[cycle.Day]bool{}, outside: map[job.TaskTime]bool{}}
	p.Fill = cycle.Fill{From: r.From.On(today), To: r.To.On(today), At: now}
	p.Plan = apitypes.BackfillPlan{
		Name: task.Name(r.Name), From: p.From, To: p.To,
		Parallel: cmp.Or(r.Parallel, defaultParallel), NewestFirst: r.NewestFirst,
		Tasks: map[string]int{}, Missing: []string{}, Frozen: []string{}, Notes: []string{},
	}
	p.chooseTasks(tasks, r.Tasks)

	meansOtherDays := func(t job.TaskInfo) bool {
		return r.From.On(t.Zone.Day(now)) != p.From || r.To.On(t.Zone.Day(now)) != p.To
	}
	switch {
	case len(p.Tasks) == 0:
		return nil, refusal.Conflict("only frozen tasks match; name them, or unfreeze them: " + words.List(p.Plan.Frozen, 10))
	case p.To < p.From:
		return nil, refusal.Invalid(fmt.Sprintf("the range ends on %s, before it starts on %s", p.To, p.From))
	case p.To-p.From >= maxBackfillDays:
		return nil, refusal.Invalid("the range is longer than 36,600 days, which is the limit")
	case slices.ContainsFunc(tasks, meansOtherDays):
		return nil, refusal.Invalid("it is not the same day in all of these tasks' zones now; give the days as dates")
	case p.To >= today:
		p.note("slots whose time has not come are left to their cycle jobs")
	}
	return p, nil
}

func (p *BackfillPlanner) note(text string) { p.Plan.Notes = append(p.Plan.Notes, text) }

// chooseTasks takes a frozen task only if it was named.
func (p *BackfillPlanner) chooseTasks(tasks []job.TaskInfo, typed []string) {
	for _, t := range tasks {
		switch {
		case !t.Frozen:
			p.Tasks = append(p.Tasks, t.ID)
		case slices.ContainsFunc(typed, func(text string) bool { return task.Name(text) == t.Name }):
			p.Tasks = append(p.Tasks, t.ID)
			p.namedFrozen = append(p.namedFrozen, t.ID)
		default:
			p.Plan.Frozen = append(p.Plan.Frozen, t.Name)
		}
	}
}

// ChildTask is a task below those that were chosen.
type ChildTask struct {
	ID      job.TaskID
	Name    string
	Frozen  bool
	Parents []job.TaskID
}

// AddDownstream takes every task below the chosen ones. It stops at a frozen task, since what lies only below that
// would run on its old output.
func (p *BackfillPlanner) AddDownstream(below []ChildTask) {
	children := map[job.TaskID][]job.TaskID{} // without the frozen ones
	for _, child := range below {
		if child.Frozen && !slices.Contains(p.namedFrozen, child.ID) {
			p.Plan.Frozen = append(p.Plan.Frozen, child.Name)
			continue
		}
		for _, parent := range child.Parents {
			children[parent] = append(children[parent], child.ID)
		}
	}

	included := map[job.TaskID]bool{}
	for next := slices.Clone(p.Tasks); len(next) > 0; next = next[1:] {
		if id := next[0]; !included[id] {
			included[id] = true
			next = append(next, children[id]...)
		}
	}
	p.Tasks = slices.Sorted(maps.Keys(included))

	for _, child := range below {
		if !included[child.ID] && !child.Frozen {
			p.cutOff = append(p.cutOff, child.Name)
		}
	}
	slices.Sort(p.cutOff)
}

func (p *BackfillPlanner) noteLeftOutTasks() {
	slices.Sort(p.Plan.Frozen)
	p.Plan.Frozen = slices.Compact(p.Plan.Frozen)
	if len(p.Plan.Frozen) > 0 {
		p.note("these tasks are frozen, and are left out unless they are named: " + words.List(p.Plan.Frozen, 20))
	}
	if len(p.cutOff) > 0 {
		p.note("these are left out with them, since they lie only below those: " + words.List(p.cutOff, 20))
	}
}

// Days returns the cluster's days that have a job of the backfill.
func (p *BackfillPlanner) Days() []cycle.Day { return slices.Sorted(maps.Keys(p.days)) }

// OutsideParents returns the parents that the backfill has no job for, the earliest first.
func (p *BackfillPlanner) OutsideParents() []job.TaskTime {
	return slices.SortedFunc(maps.Keys(p.outside), func(a, b job.TaskTime) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Task, b.Task))
	})
}

// AddOutsideParent takes one of OutsideParents, and notes it if it has no job or is broken.
func (p *BackfillPlanner) AddOutsideParent(parent job.Parent) {
	const mostListed = 100
	switch {
	case parent.Status.Broken():
		p.brokenParents = append(p.brokenParents, parent.Name())
	case parent.Status == "":
		p.Plan.MissingCount++
		if len(p.Plan.Missing) < mostListed {
			p.Plan.Missing = append(p.Plan.Missing, parent.Name())
		}
	}
}

// Finish completes the plan.
func (p *BackfillPlanner) Finish() {
	if p.brokenParents != nil {
		const text = "these parents outside it did not succeed, and block the jobs that need them to: "
		p.note(text + words.List(p.brokenParents, 5))
	}
}

// FreezeExceptions returns an exception for each frozen task that was named, given the id that the backfill has got.
func (p *BackfillPlanner) FreezeExceptions(id job.BackfillID) (exceptions []FreezeException) {
	for _, named := range p.namedFrozen {
		exceptions = append(exceptions, FreezeException{Task: named, Backfill: id})
	}
	return exceptions
}
