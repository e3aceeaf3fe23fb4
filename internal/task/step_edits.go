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
		before[step.Name] = earlier.outputSettings(step)
	}
	edited := map[string]bool{}
	for _, step := range s.Steps {
		edited[step.Name] = before[step.Name] != s.outputSettings(step)
	}
	for _, name := range s.usedUpInputs(earlier) {
		edited[name] = true
	}
	return edited
}

// usedUpInputs returns the steps that have a new reader, and whose output may be gone. A step that ran after
// another in its stage may have moved or changed that one's files, so a new reader needs them made again.
func (s *Spec) usedUpInputs(earlier *Spec) (names []string) {
	type edge struct{ reader, input string }
	oldEdges := map[edge]bool{}
	mayBeUsedUp := map[string]bool{}
	for _, step := range earlier.Steps {
		for _, name := range step.Inputs() {
			oldEdges[edge{reader: step.Name, input: name}] = true
		}
		for _, name := range step.After {
			mayBeUsedUp[name] = mayBeUsedUp[name] || step.UsesFiles()
		}
	}
	for _, step := range s.Steps {
		for _, name := range step.Inputs() {
			if mayBeUsedUp[name] && step.UsesFiles() && !oldEdges[edge{reader: step.Name, input: name}] {
				names = append(names, name)
			}
		}
	}
	return names
}

// outputSettings writes all of the task that a step's output depends on, for comparing.
func (s *Spec) outputSettings(step Step) string {
	settings := struct {
		Body           Body
		Partitions     *Partitions
		After, Shuffle []string
		Params         map[string]Param
		Zone, Calendar string
		Env            map[string]string
		Secrets        []string
		Workdir, RunAs string
		Files          FileHash
	}{
		Body:       step.Body,
		Partitions: step.Partitions,
		After:      slices.Sorted(slices.Values(step.After)),
		Shuffle:    slices.Sorted(slices.Values(step.Shuffle)),
		Params:     s.paramsNamedIn(step.text()),
		Zone:       s.Timezone.String(),
		Calendar:   s.Calendar,
	}
	if step.Strict() && len(s.Params) > 0 { // it has them all as variables
		settings.Params = s.Params
	}
	settings.Body.Resources = nil
	if step.IsProgram() {
		settings.Files = s.FilesHash
		settings.Env = s.Env
		settings.Secrets = slices.Sorted(slices.Values(s.Secrets))
		settings.Workdir = s.Workdir
		settings.RunAs = s.RunAs
	}
	text, _ := json.Marshal(settings) // definitions can always be encoded
	return string(text)
}
