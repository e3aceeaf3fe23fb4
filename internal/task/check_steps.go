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

// step returns the item for one of a task's steps.
func (it item) step(t *Task, i int) item {
	it.subject, it.prefix = fmt.Sprintf("%s: step %.128q", it.subject, t.Steps[i].Name), "steps."+strconv.Itoa(i)+"."
	return it
}

func (it item) checkSteps(t *Task) {
	if len(t.Steps) > maxSteps {
		it.refuse("steps", "it has %d steps; the limit is 1,000", len(t.Steps))
		return
	}
	before, index, first := it.problems.count, map[string]int{}, map[string]Location{}
	for i, step := range t.Steps {
		it.step(t, i).checkName(step.Name, first)
		index[step.Name] = i
	}
	for i := range t.Steps {
		it.step(t, i).checkStep(t, &t.Steps[i], index)
	}
	order, loop := OrderSteps(t.Steps)
	if loop != nil {
		it.step(t, index[loop[0]]).refuse("name", "the steps form a loop, each needing the next: %s", strings.Join(loop, " -> "))
	}
	if it.problems.count > before || it.Misread[it.location] {
		return
	}
	partitions := map[string]*Partitions{}
	var sets keySets
	for _, step := range order {
		own, whose := step.Partitions, "it"
		for _, name := range step.After {
			if own == nil {
				own, whose = partitions[name], name
			} else if !sets.same(own, partitions[name]) {
				it.step(t, index[step.Name]).refuse("after", "after joins steps with the same partitions, but %s has %s and %s has %s; use shuffle",
					whose, own, name, partitions[name])
			}
		}
		partitions[step.Name] = own
	}
}

func (it item) checkStep(t *Task, step *Step, index map[string]int) {
	if step.Name == "." || step.Name == ".." || len(step.Name) > maxStepNameBytes {
		it.refuse("name", "a step's name is a folder's too, so it may not be . or .., or longer than %d bytes", maxStepNameBytes)
	}
	it.checkBody(&t.Spec, &step.Body, step.kinds())
	if *step.Retries < 0 || *step.Retries > maxRetries {
		it.refuse("retries", "retries must be from 0 to 10,000")
	}
	if step.Speculate && step.Spark != nil {
		it.refuse("speculate", "a spark step is never submitted twice; set spark.speculation in its conf")
	}
	if slices.ContainsFunc(step.Prefer, func(label string) bool { return label == "" || strings.ContainsAny(label, " ,\x00") }) {
		it.refuse("prefer", "prefer is a list of labels, each one word, as in [ssd, gpu]")
	}
	known := func(field, name string) bool {
		_, found := index[name]
		if !found && !it.Misread[it.location] {
			it.refuse(field, "%s: unknown step %.128q%s", field, name, it.suggest(name, maps.Keys(index)))
		}
		return found
	}
	named := map[string]bool{}
	for i, name := range slices.Concat(step.After, step.Shuffle) {
		field := map[bool]string{true: "after", false: "shuffle"}[i < len(step.After)]
		if known(field, name) && named[name] {
			it.refuse(field, "it names %q twice in after and shuffle; once is enough", name)
		}
		named[name] = true
	}
	switch p := step.Partitions; {
	case p == nil:
	case p.From != "":
		if known("partitions", p.From) && !t.Steps[index[p.From]].UsesFiles() {
			it.refuse("partitions", "step %q cannot write the file keys: only shell and spark steps have outputs", p.From)
		}
	case p.Count < 0:
		it.refuse("partitions", "partitions: %d is negative", p.Count)
	case p.Len() > MaxPartitions:
		it.refuse("partitions", "partitions: %v", errTooManyPartitions)
	case it.Misread[it.location]:
	case p.Len() == 0:
		it.warn("partitions", "it has no partitions, so it does nothing")
	default:
		if err := CheckKeys(p.List); err != nil {
			it.refuse("partitions", "partitions: %v", err)
		}
	}
}
