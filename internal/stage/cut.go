// Package stage holds the rules for staged jobs, after Spark's DAGScheduler: how
// steps are cut into stages, which partitions are missing, and where they run.
// It does no I/O and never reads the clock.
package stage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"taierd/internal/task"
)

// Stage is steps that run one after the other, once for each partition.
type Stage struct {
	ID         int
	Steps      []*task.Step
	Partitions *task.Partitions
	Parents    []*Stage
	// Result is set when no stage needs this one. The others are map stages.
	Result bool
	// Indeterminate is set when running it again may give other outputs.
	Indeterminate bool
	// Reads holds the steps of other stages whose files it may read, and whether it reads them all.
	Reads map[string]bool
	// Read holds its steps whose files another stage may read.
	Read map[string]bool
	// Lists holds its steps that another takes its keys from.
	Lists map[string]bool
	// Shared holds the steps, of any stage, whose files several steps may read.
	Shared map[string]bool
}

// Names lists the stage's steps.
func (s *Stage) Names() []string {
	names := make([]string, len(s.Steps))
	for i, step := range s.Steps {
		names[i] = step.Name
	}
	return names
}

func (s *Stage) String() string {
	return fmt.Sprintf("stage %d (%s)", s.ID, strings.Join(s.Names(), ", "))
}

// Speculates reports whether a partition may run twice at once, which every step must allow.
func (s *Stage) Speculates() bool {
	return !slices.ContainsFunc(s.Steps, func(step *task.Step) bool { return !step.Speculate && !step.Virtual })
}

// Cut returns the stages of a checked task, each after its parents. A plain body
// is one stage of one partition.
func Cut(spec *task.Spec) []*Stage {
	if spec.Steps == nil {
		return []*Stage{{Steps: []*task.Step{{Body: spec.Body}}, Partitions: &task.Partitions{Count: 1}, Result: true}}
	}
	order, _ := task.OrderSteps(spec.Steps)
	depth := depths(order)
	leader := map[string]string{} // leads to the step that stands for a stage
	find := func(name string) string {
		for leader[name] != "" {
			name = leader[name]
		}
		return name
	}
	for _, step := range order {
		for _, name := range step.After {
			if a, b := find(name), find(step.Name); a != b && depth[name] == depth[step.Name] {
				leader[b] = a
			}
		}
	}
	slices.SortStableFunc(order, func(a, b *task.Step) int { return cmp.Compare(depth[b.Name], depth[a.Name]) })
	var stages []*Stage
	shared := sharedSteps(order)
	led, of, steps := map[string]*Stage{}, map[string]*Stage{}, map[string]*task.Step{}
	for _, step := range order {
		s := led[find(step.Name)]
		if s == nil {
			s = &Stage{ID: len(stages), Result: true, Shared: shared}
			s.Reads, s.Read, s.Lists = map[string]bool{}, map[string]bool{}, map[string]bool{}
			stages, led[find(step.Name)] = append(stages, s), s
		}
		of[step.Name], steps[step.Name] = s, step
		s.add(step, of, steps)
	}
	return stages
}

func sharedSteps(order []*task.Step) map[string]bool {
	writes, read, shared := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, step := range order {
		writes[step.Name] = step.UsesFiles()
		for _, name := range slices.Compact(slices.Sorted(slices.Values(step.Inputs()))) {
			if step.UsesFiles() && writes[name] {
				shared[name], read[name] = read[name], true
			}
		}
	}
	return shared
}

// depths counts the wide edges and the checkpoints between each step and the job's end. Narrow
// neighbours at one depth are one stage.
func depths(order []*task.Step) map[string]int {
	checkpoints := map[string]bool{}
	for _, step := range order {
		checkpoints[step.Name] = step.Checkpoint
	}
	// inEarlierStages returns the inputs of a step that cannot share its stage.
	inEarlierStages := func(step *task.Step) []string {
		kept := slices.DeleteFunc(slices.Clone(step.After), func(name string) bool { return !checkpoints[name] })
		return append(kept, step.Wide()...)
	}
	depth := map[string]int{}
	for _, step := range slices.Backward(order) {
		for _, name := range step.After {
			depth[name] = max(depth[name], depth[step.Name])
		}
		for _, name := range inEarlierStages(step) {
			depth[name] = max(depth[name], depth[step.Name]+1)
		}
	}
	// A side branch joins the stage that feeds it, rather than waiting for the end.
	for _, step := range order {
		if len(step.After) > 0 && len(inEarlierStages(step)) == 0 {
			depth[step.Name] = depth[slices.MinFunc(step.After, func(a, b string) int { return cmp.Compare(depth[a], depth[b]) })]
		}
	}
	return depth
}

func (s *Stage) add(step *task.Step, of map[string]*Stage, steps map[string]*task.Step) {
	if s.Steps = append(s.Steps, step); s.Partitions == nil {
		if s.Partitions = step.Partitions; s.Partitions == nil {
			s.Partitions = of[step.After[0]].Partitions
		}
	}
	if s.Partitions.From != "" {
		of[s.Partitions.From].Lists[s.Partitions.From] = true
	}
	s.Indeterminate = s.Indeterminate || !*step.Deterministic
	for i, name := range step.Inputs() {
		parent := of[name]
		if parent == s {
			continue
		}
		if !slices.Contains(s.Parents, parent) {
			s.Parents = append(s.Parents, parent)
		}
		parent.Result, s.Indeterminate = false, s.Indeterminate || parent.Indeterminate
		if step.UsesFiles() && steps[name].UsesFiles() {
			s.Reads[name], parent.Read[name] = s.Reads[name] || i >= len(step.After), true
		}
	}
}

// Shape is a stage as users see it.
type Shape struct {
	Stage      int      `json:"stage"`
	Kind       string   `json:"kind" enum:"map,result"`
	Steps      []string `json:"steps"`
	Parents    []int    `json:"parents"`
	Partitions *int     `json:"partitions" doc:"Null until the step that lists them has run."`
	From       string   `json:"from,omitempty" doc:"That step."`
}

// Shapes describes the stages of a task that has steps.
func Shapes(spec *task.Spec) (shapes []Shape) {
	if spec.Steps == nil {
		return nil
	}
	for _, s := range Cut(spec) {
		shapes = append(shapes, s.Shape())
	}
	return shapes
}

// Shape describes the stage.
func (s *Stage) Shape() Shape {
	shape := Shape{Stage: s.ID, Kind: "map", Steps: s.Names(), Parents: []int{}, From: s.Partitions.From}
	if s.Result {
		shape.Kind = "result"
	}
	if shape.From == "" {
		shape.Partitions = new(s.Partitions.Len())
	}
	for _, parent := range s.Parents {
		shape.Parents = append(shape.Parents, parent.ID)
	}
	slices.Sort(shape.Parents)
	return shape
}
