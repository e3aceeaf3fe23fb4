package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
)

// blockedJobs gathers the jobs that a parent with no job will block, and works out how to catch up.
type blockedJobs struct {
	list              apitypes.Blocked
	children, parents taskRange // of those that the caller can mend by a backfill
	owned             access.Owned
	othersParents     map[string]bool
}

func newBlockedJobs(owned access.Owned) *blockedJobs {
	return &blockedJobs{owned: owned, othersParents: map[string]bool{}}
}

// taskRange is some tasks, and the first and last of some of their times.
type taskRange struct {
	names       map[string]bool
	zones       map[cycle.Zone]bool
	first, last time.Time
}

func (r *taskRange) add(name string, zone cycle.Zone, at time.Time) {
	if r.names == nil {
		*r = taskRange{names: map[string]bool{}, zones: map[cycle.Zone]bool{}, first: at, last: at}
	}
	r.names[name] = true
	r.zones[zone] = true
	r.first = slices.MinFunc([]time.Time{r.first, at}, time.Time.Compare)
	r.last = slices.MaxFunc([]time.Time{r.last, at}, time.Time.Compare)
}

// add takes a job with its parents that never ran, in order.
func (b *blockedJobs) add(child string, zone cycle.Zone, at time.Time, lacking []job.Parent) {
	const mostListed = 100
	if len(lacking) == 0 {
		return
	}
	b.list.Count++
	if first := lacking[0]; len(b.list.First) < mostListed {
		b.list.First = append(b.list.First,
			apitypes.BlockedJob{Job: job.Name(child, zone, at), Parent: first.Name(), Cause: first.Absence.Explain()})
	}
	for _, parent := range lacking {
		switch {
		case !b.owned.Has(parent.TaskName):
			b.othersParents[parent.TaskName] = true
		case parent.Absence.CanBeBackfilled():
			b.parents.add(parent.TaskName, parent.Zone, parent.At)
			if b.owned.Has(child) {
				b.children.add(child, zone, at)
			}
		}
	}
}

const mostNamesInCommand = 20

// result names the parents in its command if one range suits them all. Otherwise it names the children, for which
// --missing finds exactly the parents that they lack.
func (b *blockedJobs) result() apitypes.Blocked {
	result := b.list
	result.First = append([]apitypes.BlockedJob{}, result.First...)
	result.OtherParents = slices.Sorted(maps.Keys(b.othersParents))
	withinADay := b.parents.last.Sub(b.parents.first) <= 24*time.Hour
	switch count := len(b.parents.names); {
	case count == 0:
	case !result.More && (count == 1 || count <= mostNamesInCommand && withinADay), b.children.names == nil:
		result.CatchUp = b.parents.command()
	default:
		result.CatchUp = b.children.command()
	}
	return result
}

func (r taskRange) command() string {
	names := strings.Join(slices.Sorted(maps.Keys(r.names)), " ")
	from, to := cycle.ExactRef(r.first.UTC()), cycle.ExactRef(r.last.UTC())
	if len(r.names) > mostNamesInCommand {
		names = "'*'"
	} else if zones := slices.Collect(maps.Keys(r.zones)); len(zones) == 1 {
		from, to = cycle.TimeAsRef(zones[0], r.first), cycle.TimeAsRef(zones[0], r.last)
	}
	return fmt.Sprintf("taierd backfill %s --from %s --to %s --missing", names, from, to)
}

// neverRan holds the scheduled times that have had no job.
type neverRan map[taskSecond]job.Parent

// note takes a scheduled time that has no success.
func (n neverRan) note(parent job.Parent) {
	if parent.Status == "" && parent.Absence.NeverRan() {
		n[secondOf(parent.Task, parent.At)] = parent
	}
}

// blocking returns those of a job's parents that never ran, and that it cannot do without, the earliest first.
func (n neverRan) blocking(b *Blueprint, instance cycle.Instance, firsts job.FirstJobs) (lacking []job.Parent) {
	for _, edge := range instance.Edges {
		on := b.Depends[edge.Upstream]
		parent, absent := n[secondOf(on.Parent, edge.At)]
		parent.Rule = on.Rule
		startsChain := b.LeadsBack[edge.Upstream] && parent.Absence.CanBeBackfilled() && firsts.StartsChain(parent.TaskTime)
		if absent && !startsChain && parent.Effect() == job.Blocks {
			lacking = append(lacking, parent)
		}
	}
	slices.SortStableFunc(lacking, func(a, b job.Parent) int { return a.At.Compare(b.At) })
	return lacking
}

// ChainTasks returns the tasks that some blueprints lead back to along a loop.
func ChainTasks(blueprints []*Blueprint) (tasks []job.TaskID) {
	for _, b := range blueprints {
		for i, on := range b.Depends {
			if b.LeadsBack[i] {
				tasks = append(tasks, on.Parent)
			}
		}
	}
	return tasks
}
