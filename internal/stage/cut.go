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
		only := &Stage{Steps: []*task.Step{{Body: spec.Body}}, Partitions: &task.Partitions{Count: 1}, Result: true}
		return []*Stage{only}
	}
	order, _ := task.OrderSteps(spec.Steps)
	depth := depths(order)
	groups := groupSteps(order, depth)
	slices.SortStableFunc(order, func(a, b *task.Step) int { return cmp.Compare(depth[b.Name], depth[a.Name]) })
	shared := sharedSteps(order)
	var stages []*Stage
	byGroup := map[string]*Stage{}
	stageOf := map[string]*Stage{}
	steps := map[string]*task.Step{}
	for _, step := range order {
		group := groups.find(step.Name)
		s := byGroup[group]
		if s == nil {
			s = &Stage{
				ID:     len(stages),
				Result: true,
				Reads:  map[string]bool{},
				Read:   map[string]bool{},
				Lists:  map[string]bool{},
				Shared: shared,
			}
			stages = append(stages, s)
			byGroup[group] = s
		}
		stageOf[step.Name] = s
		steps[step.Name] = step
		s.add(step, stageOf, steps)
	}
	return stages
}

// stepGroups is a union-find of steps: each leads to another of its stage, and at last to the one that stands for it.
type stepGroups map[string]string

func (g stepGroups) find(step string) string {
	for g[step] != "" {
		step = g[step]
	}
	return step
}

// groupSteps joins the steps that a narrow edge ties together at one depth.
func groupSteps(order []*task.Step, depth map[string]int) stepGroups {
	groups := stepGroups{}
	for _, step := range order {
		for _, name := range step.After {
			inputGroup := groups.find(name)
			ownGroup := groups.find(step.Name)
			if inputGroup != ownGroup && depth[name] == depth[step.Name] {
				groups[ownGroup] = inputGroup
			}
		}
	}
	return groups
}

// sharedSteps returns the steps whose files more than one other step may read.
func sharedSteps(order []*task.Step) map[string]bool {
	writes := map[string]bool{}
	hasReader := map[string]bool{}
	shared := map[string]bool{}
	for _, step := range order {
		writes[step.Name] = step.UsesFiles()
		inputs := slices.Sorted(slices.Values(step.Inputs()))
		for _, name := range slices.Compact(inputs) {
			if step.UsesFiles() && writes[name] {
				shared[name] = hasReader[name]
				hasReader[name] = true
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
			latest := slices.MinFunc(step.After, func(a, b string) int { return cmp.Compare(depth[a], depth[b]) })
			depth[step.Name] = depth[latest]
		}
	}
	return depth
}

// add appends a step, and ties the stage to those of the step's inputs.
func (s *Stage) add(step *task.Step, stageOf map[string]*Stage, steps map[string]*task.Step) {
	s.Steps = append(s.Steps, step)
	s.Partitions = cmp.Or(s.Partitions, step.Partitions)
	if s.Partitions == nil {
		s.Partitions = stageOf[step.After[0]].Partitions
	}
	if s.Partitions.From != "" {
		stageOf[s.Partitions.From].Lists[s.Partitions.From] = true
	}
	s.Indeterminate = s.Indeterminate || !*step.Deterministic
	for i, name := range step.Inputs() {
		parent := stageOf[name]
		if parent == s {
			continue
		}
		if !slices.Contains(s.Parents, parent) {
			s.Parents = append(s.Parents, parent)
		}
		parent.Result = false
		s.Indeterminate = s.Indeterminate || parent.Indeterminate
		if step.UsesFiles() && steps[name].UsesFiles() {
			isWide := i >= len(step.After)
			s.Reads[name] = s.Reads[name] || isWide
			parent.Read[name] = true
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
