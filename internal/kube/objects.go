package kube

import (
	"slices"
	"time"
)

// Object holds the fields that we read of a Job, a pod or an event.
type Object struct {
	Metadata Metadata
	Spec     struct {
		Suspend                    bool       // of a Job
		Containers, InitContainers []struct{} // of a pod
	}
	Status Status

	// These are an event's.
	InvolvedObject  struct{ Name string }
	Reason, Message string
}

// Metadata is that of an object or of a list.
type Metadata struct {
	Name, UID, ResourceVersion string
	Labels                     map[string]string
	// DeletionTimestamp is when the grace of a deletion ends.
	DeletionTimestamp          time.Time
	DeletionGracePeriodSeconds int
}

// DeletedBy reports whether someone had asked for the object's deletion by some time.
func (m Metadata) DeletedBy(at time.Time) bool {
	asked := m.DeletionTimestamp.Add(-time.Duration(m.DeletionGracePeriodSeconds) * time.Second)
	return !m.DeletionTimestamp.IsZero() && !asked.After(at)
}

// Status is that of a Job or of a pod.
type Status struct {
	Conditions []Condition

	// The rest are a pod's.
	Phase, Reason, Message                   string
	ContainerStatuses, InitContainerStatuses []Container
}

// Condition is one of a Status.
type Condition struct {
	Type, Status, Reason, Message string
	LastTransitionTime            time.Time
}

// Condition returns the one of a type, if it has some status: "True" or "False".
func (s Status) Condition(conditionType, status string) (_ Condition, holds bool) {
	i := slices.IndexFunc(s.Conditions, func(c Condition) bool { return c.Type == conditionType && c.Status == status })
	if i < 0 {
		return Condition{}, false
	}
	return s.Conditions[i], true
}

// Container is the status of one.
type Container struct {
	Name  string
	State ContainerState
}

// ContainerState has at most one field set.
type ContainerState struct {
	Waiting    *struct{ Reason, Message string }
	Running    *struct{}
	Terminated *Termination
}

// Termination is the end of a container.
type Termination struct {
	ExitCode        int
	Reason, Message string
	FinishedAt      time.Time
}

// Container returns the state of the one with a name, which is zero until the pod is on a node.
func (s Status) Container(name string) ContainerState {
	for _, container := range s.ContainerStatuses {
		if container.Name == name {
			return container.State
		}
	}
	return ContainerState{}
}
