package task

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// maxStepNameBytes leaves room in a folder's name for a number before it.
const maxStepNameBytes = 200

// stepIndex holds the position of each of a task's steps, by name.
type stepIndex map[string]int

// step returns the item for one of a task's steps.
func (it item) step(t *Task, i int) item {
	it.subject = fmt.Sprintf("%s: step %.128q", it.subject, t.Steps[i].Name)
	it.prefix = "steps." + strconv.Itoa(i) + "."
	return it
}

func (it item) checkSteps(t *Task) {
	if len(t.Steps) > maxSteps {
		it.refuse("steps", "it has %d steps; the limit is 1,000", len(t.Steps))
		return
	}
	problemsBefore := it.problems.count
	index := stepIndex{}
	defined := map[string]Location{}
	for i, step := range t.Steps {
		it.step(t, i).checkName(step.Name, defined)
		index[step.Name] = i
	}
	for i := range t.Steps {
		it.step(t, i).checkStep(t, &t.Steps[i], index)
	}
	order, loop := OrderSteps(t.Steps)
	if loop != nil {
		first := it.step(t, index[loop[0]])
		first.refuse("name", "the steps form a loop, each needing the next: %s", strings.Join(loop, " -> "))
	}
	if it.problems.count == problemsBefore && !it.misread() {
		it.checkAfterEdges(t, order, index)
	}
}

// checkAfterEdges refuses an after between steps whose partitions differ.
// A step that gives no partitions has those of the first step that it comes after.
func (it item) checkAfterEdges(t *Task, order []*Step, index stepIndex) {
	partitions := map[string]*Partitions{}
	var sets keySets
	for _, step := range order {
		own := step.Partitions
		whose := "it"
		for _, name := range step.After {
			if own == nil {
				own = partitions[name]
				whose = name
			} else if !sets.same(own, partitions[name]) {
				it.step(t, index[step.Name]).refuse("after",
					"after joins steps with the same partitions, but %s has %s and %s has %s; use shuffle",
					whose, own, name, partitions[name])
			}
		}
		partitions[step.Name] = own
	}
}

func (it item) checkStep(t *Task, step *Step, index stepIndex) {
	if step.Name == "." || step.Name == ".." || len(step.Name) > maxStepNameBytes {
		it.refuse("name", "a step's name is a folder's too, so it may not be . or .., or longer than %d bytes",
			maxStepNameBytes)
	}
	it.checkBody(&t.Spec, &step.Body, step.kinds())
	it.checkRetries(*step.Retries)
	if step.Speculate && step.Spark != nil {
		it.refuse("speculate", "a spark step is never submitted twice; set spark.speculation in its conf")
	}
	isBadLabel := func(label string) bool { return label == "" || strings.ContainsAny(label, " ,\x00") }
	if slices.ContainsFunc(step.Prefer, isBadLabel) {
		it.refuse("prefer", "prefer is a list of labels, each one word, as in [ssd, gpu]")
	}
	named := map[string]bool{}
	it.checkInputs("after", step.After, index, named)
	it.checkInputs("shuffle", step.Shuffle, index, named)
	if step.Partitions != nil {
		it.checkPartitions(t, step.Partitions, index)
	}
}

// checkInputs checks the names in after or in shuffle, and adds them to named.
func (it item) checkInputs(field string, names []string, index stepIndex, named map[string]bool) {
	for _, name := range names {
		exists := it.checkStepExists(field, name, index)
		if exists && named[name] {
			it.refuse(field, "it names %q twice in after and shuffle; once is enough", name)
		}
		named[name] = true
	}
}

func (it item) checkStepExists(field, name string, index stepIndex) (exists bool) {
	_, exists = index[name]
	if !exists && !it.misread() {
		it.refuse(field, "%s: unknown step %.128q%s", field, name, it.suggest(name, maps.Keys(index)))
	}
	return exists
}

func (it item) checkPartitions(t *Task, p *Partitions, index stepIndex) {
	switch {
	case p.From != "":
		exists := it.checkStepExists("partitions", p.From, index)
		if exists && !t.Steps[index[p.From]].UsesFiles() {
			it.refuse("partitions", "step %q cannot write the file keys: only shell and spark steps with no image have outputs", p.From)
		}
	case p.Count < 0:
		it.refuse("partitions", "partitions: %d is negative", p.Count)
	case p.Len() > MaxPartitions:
		it.refuse("partitions", "partitions: %v", errTooManyPartitions)
	case it.misread():
	case p.Len() == 0:
		it.warn("partitions", "it has no partitions, so it does nothing")
	default:
		if err := CheckKeys(p.List); err != nil {
			it.refuse("partitions", "partitions: %v", err)
		}
	}
}
