package task

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"taierd/internal/cycle"
)

// In this file, a component is a strongly connected one: tasks that all lead to each other by their dependencies.

// link is one dependency: entry number nth in the depends of task from, which names task to.
type link struct {
	from, to, nth int
	// match is the dependency's, or the one that its negative offset makes it as safe as.
	match cycle.Match
	ahead bool // it has a positive offset
}

func newLink(from, to, nth int, d Dependency) link {
	l := link{from: from, to: to, nth: nth, match: d.Match, ahead: d.Offset.IsPositive()}
	endsAtChild := d.Match == cycle.Latest || d.Match == cycle.Previous || d.Match == cycle.SincePrevious
	switch {
	case d.Offset.IsADayBack() && (endsAtChild || d.Match == cycle.SameDay):
		l.match = cycle.PreviousDay
	case d.Offset.IsNegative() && endsAtChild:
		l.match = cycle.Previous
	}
	return l
}

// LeadsBack reports whether the dependency matches only times before its child's own.
func (d Dependency) LeadsBack() bool { return newLink(0, 0, 0, d).match.LeadsBack() }

func hasMatch(matches ...cycle.Match) func(link) bool {
	return func(l link) bool { return slices.Contains(matches, l.match) }
}

// loopRule describes one kind of loop that is refused.
type loopRule struct {
	// excusedBy holds the matches of which one edge makes a loop pass this rule.
	excusedBy []cycle.Match
	// through limits the rule to the loops that have such a link. It is nil for all loops.
	through func(link) bool
	why     string
	// find returns such a loop that starts with a given link, or nil.
	find func(links [][]link, first link) []link
}

// checkLoops refuses every loop that does not always lead back in time. An edge that looks ahead to the end of a day,
// a week or a month must be outweighed by one that leaves that period. Periods of two zones overlap, as do weeks and months.
func (k *checker) checkLoops(g *graph) {
	zones := zoneSearch{graph: g, budget: 2_000_000, inOneZone: map[int]bool{}}
	periodBack := []cycle.Match{cycle.PreviousDay, cycle.PreviousWeek, cycle.PreviousMonth}
	rules := []loopRule{
		{
			through: func(l link) bool { return l.ahead },
			why:     "and an edge of it has a positive offset",
			find:    shortestLoop,
		},
		{
			excusedBy: append([]cycle.Match{cycle.Previous}, periodBack...),
			why:       "and no edge of it has match previous or previous_day",
			find:      shortestLoop,
		},
		{
			excusedBy: periodBack,
			through:   hasMatch(cycle.SameDay),
			why:       "and with a same_day edge it needs a previous_day edge too",
			find:      shortestLoop,
		},
		{
			excusedBy: []cycle.Match{cycle.PreviousWeek},
			through:   hasMatch(cycle.SameWeek),
			why:       "and with a same_week edge it needs a previous_week edge too",
			find:      shortestLoop,
		},
		{
			excusedBy: []cycle.Match{cycle.PreviousMonth},
			through:   hasMatch(cycle.SameMonth),
			why:       "and with a same_month edge it needs a previous_month edge too",
			find:      shortestLoop,
		},
		{
			through: hasMatch(cycle.SameWeek),
			why:     "and it cannot have both a same_week and a same_month edge",
			find:    newMixedSearch(),
		},
		{
			through: hasMatch(cycle.SameDay, cycle.SameWeek, cycle.SameMonth),
			why:     "and with a same_day, same_week or same_month edge its tasks must share one time zone",
			find:    zones.find,
		},
	}
	if !slices.ContainsFunc(g.linksOnLoops(nil), func(links []link) bool { return len(links) > 0 }) {
		return
	}
	reported := map[int]bool{}
	for _, rule := range rules {
		k.refuseLoops(g, rule, reported)
	}
}

// refuseLoops reports one loop of each component, since mending that one may mend the others too.
// It passes over the tasks in reported, and adds to them.
func (k *checker) refuseLoops(g *graph, rule loopRule, reported map[int]bool) {
	links := g.linksOnLoops(rule.excusedBy)
	for _, first := range slices.Concat(links...) {
		if reported[first.from] || rule.through != nil && !rule.through(first) {
			continue
		}
		loop := rule.find(links, first)
		if loop == nil {
			continue
		}
		for task := range reachable(links, first.from) {
			reported[task] = true
		}
		field := g.tasks[first.from].dependsField(first.nth)
		k.task(g, first.from).refuse(field, "it is in a loop, %s: %s", rule.why, g.describeLoop(loop))
	}
}

func (g *graph) describeLoop(loop []link) string {
	var text strings.Builder
	text.WriteString(g.tasks[loop[0].from].Name)
	for _, l := range loop {
		text.WriteString(" -> " + g.tasks[l.to].Name)
		switch d := g.tasks[l.from].Depends[l.nth]; {
		case !d.Offset.IsZero():
			fmt.Fprintf(&text, " (%s, offset %s)", d.Match, d.Offset)
		case d.Match != cycle.Latest:
			fmt.Fprintf(&text, " (%s)", d.Match)
		}
		text.WriteString(g.tasks[l.from].patternNote(l.nth))
	}
	return text.String()
}

// linksOnLoops returns each task's links that lie on a loop, once the links of some matches are left out.
func (g *graph) linksOnLoops(without []cycle.Match) [][]link {
	links := make([][]link, len(g.tasks))
	for from, t := range g.tasks {
		for nth, d := range t.Depends {
			to, exists := g.index[d.Task]
			if l := newLink(from, to, nth, d); exists && !slices.Contains(without, l.match) {
				links[from] = append(links[from], l)
			}
		}
	}
	component := components(links)
	for task := range links {
		links[task] = slices.DeleteFunc(links[task], func(l link) bool { return component[l.from] != component[l.to] })
	}
	return links
}

// BackEdge is a dependency by which a loop leads back in time.
type BackEdge struct {
	Child string
	Dependency
}

// BackEdges returns those of the tasks that exist once a checked Set is applied.
func (s *Set) BackEdges(stored *Set) (edges []BackEdge) {
	g := newGraph(s, stored)
	for _, l := range slices.Concat(g.linksOnLoops(nil)...) {
		if l.match.LeadsBack() {
			child := g.tasks[l.from]
			edges = append(edges, BackEdge{Child: child.Name, Dependency: child.Depends[l.nth]})
		}
	}
	return edges
}

// components gives each task the number of its component, by Tarjan's algorithm.
func components(links [][]link) []int {
	// Both count from 1, so 0 means not yet known.
	visitOrder := make([]int, len(links))
	component := make([]int, len(links))
	var stack []int
	visited := 0

	// visit returns the earliest task on the stack that a task leads to, by its place in visitOrder.
	var visit func(task int) int
	visit = func(task int) int {
		visited++
		visitOrder[task] = visited
		earliest := visited
		depth := len(stack)
		stack = append(stack, task)
		for _, l := range links[task] {
			if visitOrder[l.to] == 0 {
				earliest = min(earliest, visit(l.to))
			} else if component[l.to] == 0 {
				earliest = min(earliest, visitOrder[l.to])
			}
		}
		if earliest == visitOrder[task] {
			for _, member := range stack[depth:] {
				component[member] = earliest
			}
			stack = stack[:depth]
		}
		return earliest
	}
	for task := range links {
		if visitOrder[task] == 0 {
			visit(task)
		}
	}
	return component
}

// reachable returns every task that start leads to, with the last link of a shortest path there.
func reachable(links [][]link, start int) map[int]link {
	via := map[int]link{start: {}}
	for queue := []int{start}; len(queue) > 0; queue = queue[1:] {
		for _, l := range links[queue[0]] {
			if _, seen := via[l.to]; !seen {
				via[l.to] = l
				queue = append(queue, l.to)
			}
		}
	}
	return via
}

// shortestPath takes two tasks of one component.
func shortestPath(links [][]link, from, to int) (path []link) {
	via := reachable(links, from)
	for task := to; task != from; task = via[task].from {
		path = append(path, via[task])
	}
	slices.Reverse(path)
	return path
}

func shortestLoop(links [][]link, first link) []link {
	back := shortestPath(links, first.to, first.from)
	return append([]link{first}, back...)
}

// newMixedSearch returns a search for a loop through a given link and a same_month one. The loop may visit a task twice.
func newMixedSearch() func(links [][]link, first link) []link {
	searched := map[int]bool{}
	return func(links [][]link, first link) []link {
		if searched[first.from] {
			return nil
		}
		for _, task := range slices.Sorted(maps.Keys(reachable(links, first.from))) {
			searched[task] = true
			if i := slices.IndexFunc(links[task], hasMatch(cycle.SameMonth)); i >= 0 {
				second := links[task][i]
				there := shortestPath(links, first.to, second.from)
				return slices.Concat([]link{first}, there, []link{second}, shortestPath(links, second.to, first.from))
			}
		}
		return nil
	}
}

// zoneSearch looks for a loop through a given link and a second zone.
//
// No quick algorithm is known for that, so it has a budget of steps. A component that
// uses it up is refused, with a loop that may visit a task twice.
type zoneSearch struct {
	*graph
	budget    int
	inOneZone map[int]bool // the tasks of components that are known to have one zone
}

func (z *zoneSearch) find(links [][]link, first link) []link {
	if z.inOneZone[first.from] {
		return nil
	}
	component := reachable(links, first.from)
	inOtherZone := -1
	for task := range component {
		if z.zonesDiffer(task, first.from) {
			inOtherZone = max(inOtherZone, task) // the highest, so that a map's order does not show
		}
	}
	if inOtherZone < 0 {
		for task := range component {
			z.inOneZone[task] = true
		}
		return nil
	}
	z.budget -= len(component)
	loop := z.tryEveryLoop(links, first)
	if loop != nil || z.budget >= 0 {
		return loop
	}
	there := shortestPath(links, first.to, inOtherZone)
	back := shortestPath(links, inOtherZone, first.from)
	return slices.Concat([]link{first}, there, back)
}

func (z *zoneSearch) zonesDiffer(a, b int) bool { return z.tasks[a].Timezone != z.tasks[b].Timezone }

// tryEveryLoop follows each path that starts with first and visits no task twice, while the budget lasts.
func (z *zoneSearch) tryEveryLoop(links [][]link, first link) []link {
	onPath := map[int]bool{}
	var walk func(path []link, hasTwoZones bool) []link
	walk = func(path []link, hasTwoZones bool) []link {
		z.budget--
		here := path[len(path)-1].to
		if here == first.from && hasTwoZones {
			return path
		}
		if here == first.from || onPath[here] || z.budget < 0 {
			return nil
		}
		onPath[here] = true
		defer delete(onPath, here)
		hasTwoZones = hasTwoZones || z.zonesDiffer(here, first.from)
		for _, l := range links[here] {
			if loop := walk(append(path, l), hasTwoZones); loop != nil {
				return loop
			}
		}
		return nil
	}
	return walk([]link{first}, false)
}
