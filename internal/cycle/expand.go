package cycle

import (
	"errors"
	"slices"
	"time"
)

// MaxEdges is the most edges that one task may have in one day.
const MaxEdges = 1_000_000

// ErrTooManyEdges reports a day of a task past MaxEdges.
var ErrTooManyEdges = errors.New("it has more than 1,000,000 edges in a day, which is the limit")

// Edge ties a job to one scheduled time of one of its task's upstreams.
type Edge struct {
	Upstream int // an index into the upstreams given to Expand
	At       time.Time
}

// Instance is a job that is yet to be stored: a scheduled time and its edges.
type Instance struct {
	At    time.Time
	Edges []Edge
}

// Expand returns a task's jobs in some spans of one day, in order.
func Expand(task Timeline, upstreams []Upstream, spans ...Span) ([]Instance, error) {
	var instances []Instance
	edges := 0
	upstreams = slices.Clone(upstreams)
	for i := range upstreams { // once, and not for each job
		upstreams[i].Timeline = upstreams[i].Timeline.Endless()
	}
	for _, span := range spans {
		for _, at := range task.ScheduledTimes(span.From, span.To) {
			if !task.Exists(at) {
				continue
			}
			instance := Instance{At: at}
			for i, up := range upstreams {
				parents := up.Parents(task, at)
				edges += len(parents)
				if edges > MaxEdges {
					return nil, ErrTooManyEdges
				}
				for _, parent := range parents {
					instance.Edges = append(instance.Edges, Edge{Upstream: i, At: parent})
				}
			}
			instances = append(instances, instance)
		}
	}
	return instances, nil
}

// InstanceAt returns a task's job at a time. It is nil if the task has none, or if that has more than MaxEdges.
func InstanceAt(task Timeline, upstreams []Upstream, at time.Time) *Instance {
	instances, _ := Expand(task, upstreams, Through(at, at))
	if len(instances) == 0 {
		return nil
	}
	return &instances[0]
}
