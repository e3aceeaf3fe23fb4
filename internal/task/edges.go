package task

import (
	"slices"
	"sort"
	"time"

	"taierd/internal/cycle"
)

// maxEdgeWork bounds checkEdges to some seconds. A unit is one fire time listed, or one cron tried on one day.
const maxEdgeWork = 100_000_000

// checkEdges tries the limit on edges over the coming week. The builder holds
// every later day to it.
func (k *checker) checkEdges(g *graph) {
	counter := newEdgeCounter(g, k.Zone)
	for i := range g.tasks {
		if g.mostEdges(i) <= cycle.MaxEdges {
			continue
		}
		for _, day := range k.daysToTry(counter, i) {
			if counter.exceeds(i, day) {
				k.task(g, i).refuse("depends", "%v", cycle.ErrTooManyEdges)
				break
			}
		}
		if counter.work > maxEdgeWork {
			k.task(g, i).warn("depends", "the limit on edges would take too long to try on it and the tasks after it; "+
				"a day's build fails for a task that passes it")
			return
		}
	}
}

// daysToTry returns the coming week. If the Set defines either end of a dependency on many days, it adds the day
// of the task's next job: a plan lists that job's parents, and a year of them can be millions.
func (k *checker) daysToTry(counter *edgeCounter, i int) (days []cycle.Day) {
	g := counter.graph
	t := g.tasks[i]
	first := k.Today
	if t.Start != nil {
		first = max(first, *t.Start)
	}
	for day := first; day < first+7; day++ {
		days = append(days, day)
	}
	isNewOnManyDays := func(d Dependency) bool {
		return d.spansManyDays() && (k.inSet(i) || k.inSet(g.index[d.Task]))
	}
	if slices.ContainsFunc(t.Depends, isNewOnManyDays) {
		if next, found := counter.nextDay(g.scheduleOf(i), first); found && !slices.Contains(days, next) {
			days = append(days, next)
		}
	}
	return days
}

// spansManyDays reports whether one job may depend on more than a day of the parent's times.
func (d Dependency) spansManyDays() bool {
	return !slices.Contains([]cycle.Match{cycle.Latest, cycle.Previous, cycle.SameDay, cycle.PreviousDay}, d.Match)
}

// mostEdges is a cheap estimate, on the high side, of the edges of task i in a day.
func (g *graph) mostEdges(i int) (most int) {
	for _, d := range g.tasks[i].Depends {
		own := g.mostPerDay(i)
		parent := g.mostPerDay(g.index[d.Task])
		switch d.Match {
		case cycle.Latest, cycle.Previous:
			most += own
		case cycle.SameDay, cycle.PreviousDay:
			most += own * parent * 2
		case cycle.SameWeek, cycle.PreviousWeek:
			most += own * parent * 8
		case cycle.SameMonth, cycle.PreviousMonth:
			most += own * parent * 32
		case cycle.SincePrevious:
			most += parent * 366
		}
	}
	return most
}

// edgeCounter counts the edges that cycle.Expand would make, without making them.
type edgeCounter struct {
	graph  *graph
	zone   cycle.Zone // whose days are counted
	counts map[dependencyDay]int
	next   map[scheduleDay][]time.Time
	work   int // once this is past maxEdgeWork, the counts are too low
}

type scheduleDay struct {
	schedule scheduleID
	day      cycle.Day
}

// dependencyDay is all that decides the edges of one dependency in one day.
type dependencyDay struct {
	child  scheduleDay
	parent scheduleID
	match  cycle.Match
	offset cycle.Offset
}

func newEdgeCounter(g *graph, zone cycle.Zone) *edgeCounter {
	return &edgeCounter{graph: g, zone: zone, counts: map[dependencyDay]int{}, next: map[scheduleDay][]time.Time{}}
}

func (c *edgeCounter) exceeds(task int, day cycle.Day) bool {
	return c.count(task, day) > cycle.MaxEdges
}

// count returns the edges of a task in a day. It stops once they are past the limit.
func (c *edgeCounter) count(task int, day cycle.Day) (edges int) {
	g := c.graph
	child := g.scheduleOf(task)
	var times []time.Time
	listed := false
	for _, d := range g.tasks[task].Depends {
		key := dependencyDay{
			child:  scheduleDay{schedule: child, day: day},
			parent: g.scheduleOf(g.index[d.Task]),
			match:  d.Match,
			offset: d.Offset,
		}
		if _, known := c.counts[key]; !known && c.work <= maxEdgeWork {
			if !listed {
				times = g.schedules.schedule(child).Fires(c.zone.Start(day), c.zone.Start(day+1))
				listed = true
				c.work += len(times)
			}
			c.counts[key] = c.countDependency(key, times)
		}
		edges += c.counts[key]
		if edges > cycle.MaxEdges {
			break
		}
	}
	return edges
}

// countDependency counts the edges of one dependency. times are the child's scheduled times in the day.
func (c *edgeCounter) countDependency(d dependencyDay, times []time.Time) int {
	const workOfACount = 100 // this bounds the memory of those that are remembered
	c.work += workOfACount
	if len(times) == 0 {
		return 0
	}
	child := c.graph.schedules.timeline(d.child.schedule)
	up := cycle.Upstream{Timeline: c.graph.schedules.timeline(d.parent), Match: d.match, Offset: d.offset}
	window := func(at time.Time) cycle.Span { return up.Window(child, at) }
	switch {
	case d.match.Period() != nil:
		return c.edgesToPeriods(d, window, times)
	case d.match == cycle.SincePrevious:
		return c.edgesSincePrevious(d, window, times)
	default:
		return c.edgesToOne(d, window, times)
	}
}

// windowAt gives the span in which the parents of a child's job lie.
type windowAt func(time.Time) cycle.Span

// edgesToOne counts the child's jobs that have a parent. Once one has, every later one has.
func (c *edgeCounter) edgesToOne(d dependencyDay, window windowAt, times []time.Time) int {
	hasParent := func(i int) bool {
		found := window(times[i])
		c.chargeSearchBack(d.parent, times[i], found.From)
		return !found.IsEmpty()
	}
	if hasParent(0) {
		return len(times)
	}
	if !hasParent(len(times) - 1) {
		return 0
	}
	return len(times) - sort.Search(len(times), hasParent)
}

// edgesToPeriods takes together the jobs that share a day, a week or a month, since they have the same parents.
func (c *edgeCounter) edgesToPeriods(d dependencyDay, window windowAt, times []time.Time) (edges int) {
	for len(times) > 0 {
		shared := window(times[0])
		together := sort.Search(len(times), func(i int) bool { return window(times[i]).From.After(shared.From) })
		edges += together * c.countFires(d.parent, shared.From, shared.To)
		times = times[together:]
	}
	return edges
}

// edgesSincePrevious counts one stretch of the parent's scheduled times, since each job takes over where the last one ended.
func (c *edgeCounter) edgesSincePrevious(d dependencyDay, window windowAt, times []time.Time) (edges int) {
	previous, found := c.graph.schedules.timeline(d.child.schedule).Before(times[0])
	c.chargeSearchBack(d.child.schedule, times[0], previous)
	if !found {
		edges = c.edgesToOne(d, window, times[:1])
		times = times[1:]
	}
	if len(times) == 0 {
		return edges
	}
	return edges + c.countFires(d.parent, window(times[0]).From, window(times[len(times)-1]).To)
}

// countFires counts a schedule's fires in [from, to). It stops once they are past the limit on edges.
func (c *edgeCounter) countFires(id scheduleID, from, to time.Time) (count int) {
	for batch := range c.graph.schedules.fires(id, from, to) {
		count += len(batch)
		if count > cycle.MaxEdges {
			break
		}
	}
	c.work += count
	c.chargeDays(id, c.zone.Day(from), c.zone.Day(to))
	return count
}

// nextDay returns the first day, from a given one on, on which a schedule fires.
func (c *edgeCounter) nextDay(id scheduleID, from cycle.Day) (_ cycle.Day, found bool) {
	key := scheduleDay{schedule: id, day: from}
	next, known := c.next[key]
	if !known {
		next = c.graph.schedules.schedule(id).Next(c.zone.Start(from), 1)
		c.next[key] = next
		searchedTo := cycle.Date(2199, time.December, 31) // no schedule fires later
		if end := c.graph.schedules.all[id].timing.End; end != nil {
			searchedTo = *end
		}
		if len(next) > 0 {
			searchedTo = c.zone.Day(next[0])
		}
		c.chargeDays(id, from, searchedTo)
	}
	if len(next) == 0 {
		return 0, false
	}
	return c.zone.Day(next[0]), true
}

// chargeSearchBack adds the work of a search for the last fire before a time, which found one fire, or the zero time for none.
func (c *edgeCounter) chargeSearchBack(id scheduleID, before, found time.Time) {
	s := c.graph.schedules.all[id]
	var searchedTo cycle.Day // 1970-01-01
	if !found.IsZero() {
		searchedTo = c.zone.Day(found)
	} else if s.timing.Start != nil {
		searchedTo = *s.timing.Start
	}
	c.work += s.mostPerDay
	c.chargeDays(id, searchedTo, c.zone.Day(before))
}

// chargeDays adds the work of trying each cron of a schedule on each of some days.
func (c *edgeCounter) chargeDays(id scheduleID, first, last cycle.Day) {
	days := max(int(last-first), 0) + 1
	c.work += days * len(c.graph.schedules.all[id].timing.Schedule)
}
