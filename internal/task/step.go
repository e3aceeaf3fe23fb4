package task

import (
	"slices"

	"taierd/internal/cycle"
	"taierd/internal/words"
)

// The limits on steps.
const (
	MaxPartitions = 100_000
	maxSteps      = 1_000
)

// Step is one body of a staged task, run once for each partition.
type Step struct {
	Name       string      `json:"name"`
	After      []string    `json:"after,omitempty" doc:"Narrow edges: each partition needs only the same partition of these."`
	Shuffle    []string    `json:"shuffle,omitempty" doc:"Wide edges: each partition needs every partition of these."`
	Partitions *Partitions `json:"partitions,omitempty"`
	Retries    *int32      `json:"retries,omitempty" doc:"Of each partition. The default is the task's."`

	Checkpoint bool `json:"checkpoint,omitempty" since:"2" doc:"Ends its stage, so that no retry of a step after it repeats it."`

	Timeout       cycle.Duration `json:"timeout,omitempty" doc:"Of one try at one partition."`
	Prefer        []string       `json:"prefer,omitempty" doc:"Labels of nodes."`
	Speculate     bool           `json:"speculate,omitempty"`
	Deterministic *bool          `json:"deterministic,omitempty" doc:"The default is true."`
	Body
}

// Wide returns the steps that this one needs every partition of.
func (s *Step) Wide() []string {
	if s.Partitions == nil || s.Partitions.From == "" || slices.Contains(s.Shuffle, s.Partitions.From) {
		return s.Shuffle
	}
	return append(slices.Clip(s.Shuffle), s.Partitions.From)
}

// Inputs returns the steps that this one needs anything of.
func (s *Step) Inputs() []string { return slices.Concat(s.After, s.Wide()) }

// Placement says where a job's stage tasks run.
type Placement string

// The placements.
const (
	OneNode Placement = "node"
	Cluster Placement = "cluster"
)

// UnmarshalText reads a placement in any letter case.
func (p *Placement) UnmarshalText(text []byte) error { return words.OneOf(p, text, OneNode, Cluster) }

func stepsByName(steps []Step) map[string]*Step {
	byName := map[string]*Step{}
	for i := range steps {
		byName[steps[i].Name] = &steps[i]
	}
	return byName
}

// OrderSteps returns the steps, each after its inputs and otherwise as written.
// If they hold a loop, it returns that instead.
func OrderSteps(steps []Step) (order []*Step, loop []string) {
	byName := stepsByName(steps)
	placed := map[string]bool{}
	var place func(name string, path []string) (loop []string)
	place = func(name string, path []string) (loop []string) {
		step := byName[name]
		if step == nil || placed[name] {
			return nil
		}
		if i := slices.Index(path, name); i >= 0 {
			return slices.Concat(path[i:], []string{name})
		}
		path = append(path, name)
		for _, input := range step.Inputs() {
			if loop := place(input, path); loop != nil {
				return loop
			}
		}
		order = append(order, step)
		placed[name] = true
		return nil
	}
	for i := range steps {
		if loop := place(steps[i].Name, nil); loop != nil {
			return nil, loop
		}
	}
	return order, nil
}

// ReadsCopy reports whether a step gets its own copy of what it reads after another. That is so if the step
// may be retried and the other may not, since an input that the step has used up could then not be made again.
func (s *Spec) ReadsCopy(step *Step, input string) bool {
	mayBeRetried := *step.Retries != 0 || s.Retries != 0
	if !s.ChecksInputs() || !mayBeRetried {
		return false
	}
	return slices.ContainsFunc(s.Steps, func(before Step) bool {
		return before.Name == input && before.Checkpoint && *before.Retries == 0
	})
}
