package task

import "taierd/internal/cycle"

// MaxSchedules is for the tests, which are outside the package so that they can use taskfile.
const MaxSchedules = maxSchedules

// CountAndExpandEdges returns the edges of a task in a day twice: as the check counts them, and as a build makes them.
func CountAndExpandEdges(set *Set) func(task int, day cycle.Day) (counted, expanded int, err error) {
	g := newGraph(set, &Set{})
	counter := newEdgeCounter(g, cycle.UTC)
	return func(task int, day cycle.Day) (counted, expanded int, err error) {
		instances, err := cycle.Expand(g.timeline(task), g.upstreams(task), cycle.UTC.Span(day))
		for _, instance := range instances {
			expanded += len(instance.Edges)
		}
		return counter.count(task, day), expanded, err
	}
}
