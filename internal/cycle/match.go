package cycle

import (
	"errors"
	"time"

	"taierd/internal/words"
)

// Match says which of a parent's scheduled times a child depends on.
type Match string

// The matches, for a child at time T.
const (
	Latest        Match = "latest"         // the last at or before T
	Previous      Match = "previous"       // the one before that
	SameDay       Match = "same_day"       // all within T's day, in the child's zone
	PreviousDay   Match = "previous_day"   // all within the day before
	SincePrevious Match = "since_previous" // all after the child's previous time, up to T
)

// UnmarshalText reads a match in any letter case.
func (m *Match) UnmarshalText(text []byte) error {
	return words.OneOf(m, text, Latest, Previous, SameDay, PreviousDay, SincePrevious)
}

// Parents returns the scheduled times of parent that one job of the child depends on, in order.
func (m Match) Parents(child, parent Timeline, at time.Time) []time.Time {
	justAfter := at.Add(time.Second)
	switch m {
	case SameDay, PreviousDay:
		zone := child.at(at).Schedule.Zone()
		day := zone.Day(at)
		if m == PreviousDay {
			day--
		}
		return parent.ScheduledTimes(zone.Start(day), zone.Start(day+1))
	case SincePrevious:
		if previous, ok := child.Before(at); ok {
			return parent.ScheduledTimes(previous.Add(time.Second), justAfter)
		}
		// The first job has no previous one, and matches the latest.
	case Latest, Previous:
	}
	matched, ok := parent.Before(justAfter)
	if ok && m == Previous {
		matched, ok = parent.Before(matched)
	}
	if !ok {
		return nil
	}
	return []time.Time{matched}
}

// MaxEdges is the most edges that one task may have in one day.
const MaxEdges = 1_000_000

// ErrTooManyEdges reports a day of a task past MaxEdges.
var ErrTooManyEdges = errors.New("it has more than 1,000,000 edges in a day, which is the limit")

// Upstream is one dependency of a task.
type Upstream struct {
	Timeline Timeline
	Match    Match
}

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

// Expand returns a task's jobs for one day of zone, in order.
func Expand(task Timeline, upstreams []Upstream, zone Zone, day Day) ([]Instance, error) {
	return expand(task, upstreams, zone.Start(day), zone.Start(day+1))
}

// InstanceAt returns a task's job at a time. It is nil if the task has none, or if that has more than MaxEdges.
func InstanceAt(task Timeline, upstreams []Upstream, at time.Time) *Instance {
	instances, _ := expand(task, upstreams, at, at.Add(time.Second))
	if len(instances) == 0 {
		return nil
	}
	return &instances[0]
}

func expand(task Timeline, upstreams []Upstream, from, to time.Time) ([]Instance, error) {
	var instances []Instance
	edges := 0
	for _, at := range task.ScheduledTimes(from, to) {
		if !task.Exists(at) {
			continue
		}
		instance := Instance{At: at}
		for i, up := range upstreams {
			parents := up.Match.Parents(task, up.Timeline, at)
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
	return instances, nil
}
