package task

import (
	"encoding/json"
	"slices"
)

// EditedSteps returns the steps of a task that may give other output than they did in an earlier version.
// How a step is retried, timed or placed makes no difference to that.
func (s *Spec) EditedSteps(earlier *Spec) map[string]bool {
	before := map[string]string{}
	for _, step := range earlier.Steps {
		before[step.Name] = earlier.recipe(step)
	}
	edited := map[string]bool{}
	for _, step := range s.Steps {
		edited[step.Name] = before[step.Name] != s.recipe(step)
	}
	// A step that ran after another in its stage may have used up that one's output, so a new reader needs it made again.
	type edge struct{ reader, input string }
	known, readAfter := map[edge]bool{}, map[string]bool{}
	for _, step := range earlier.Steps {
		for _, name := range step.Inputs() {
			known[edge{step.Name, name}] = true
		}
		for _, name := range step.After {
			readAfter[name] = readAfter[name] || step.UsesFiles()
		}
	}
	for _, step := range s.Steps {
		for _, name := range step.Inputs() {
			if readAfter[name] && step.UsesFiles() && !known[edge{step.Name, name}] {
				edited[name] = true
			}
		}
	}
	return edited
}

// recipe writes all of the task that a step's output depends on.
func (s *Spec) recipe(step Step) string {
	var r struct {
		Body           Body
		Partitions     *Partitions
		After, Shuffle []string
		Params         map[string]Param
		Zone, Calendar string
		Env            map[string]string
		Secrets        []string
		Workdir, RunAs string
	}
	r.Body, r.Partitions = step.Body, step.Partitions
	r.After, r.Shuffle = slices.Sorted(slices.Values(step.After)), slices.Sorted(slices.Values(step.Shuffle))
	r.Zone, r.Calendar = s.Timezone.String(), s.Calendar
	r.Params = map[string]Param{}
	for _, found := range placeholder.FindAllString(step.text(), -1) {
		if name, p, isParam := s.param(found); isParam {
			r.Params[name] = p
		}
	}
	if step.Strict() && len(s.Params) > 0 { // it has them all as variables
		r.Params = s.Params
	}
	if step.UsesFiles() {
		r.Env, r.Secrets, r.Workdir, r.RunAs = s.Env, slices.Sorted(slices.Values(s.Secrets)), s.Workdir, s.RunAs
	}
	text, _ := json.Marshal(r) // definitions can always be encoded
	return string(text)
}
