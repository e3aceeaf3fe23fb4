package taskfile

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"taierd/internal/task"
)

// A task with for_each is read once for each binding of its names to values. This file reads those bindings.

const (
	forEachKey = "for_each"
	maxForEach = 10_000 // tasks from one for_each
)

// writtenTask is a task as a file may have it.
type writtenTask struct {
	task.Spec
	ForEach forEach `json:"for_each,omitempty" doc:"Makes one task for each value, with that pasted in at ${NAME}."`
}

// forEach keeps the key's place. readForEach reads its value, before the rest of the task.
type forEach struct{}

// binding gives each name of a for_each one value.
type binding struct {
	names, values []string
}

func (b binding) String() string {
	pairs := make([]string, len(b.names))
	for i, name := range b.names {
		pairs[i] = fmt.Sprintf("%s: %.128q", name, b.values[i])
	}
	return strings.Join(pairs, ", ")
}

// valueOf returns the value of a key in a task or in defaults, or nil if it has no such key.
func valueOf(item *yaml.Node, key string) *yaml.Node {
	if item == nil {
		return nil
	}
	for _, e := range entries(resolve(item)) {
		if e.key.Value == key {
			return e.value
		}
	}
	return nil
}

// readForEach returns no bindings if it has reported a problem.
func (d *decoder) readForEach(node *yaml.Node) (bindings []binding) {
	problemsBefore := len(*d.problems)
	switch resolve(node).Kind {
	case yaml.MappingNode:
		bindings = d.readCombinations(node)
	case yaml.SequenceNode:
		bindings = d.readRows(node)
	default:
		d.report(node, "for_each: expected names with their values, as in {table: [orders, customers]}, found %s", describe(node))
	}
	if len(*d.problems) > problemsBefore {
		return nil
	}
	if len(bindings) == 0 || len(bindings[0].names) == 0 {
		d.report(node, "for_each is empty, so the task would be left out; give it values, or remove the task")
		return nil
	}
	return bindings
}

func (d *decoder) refuseTooMany(node *yaml.Node) {
	d.report(node, "for_each makes more than 10,000 tasks, which is the limit")
}

// readCombinations reads {table: [a, b], region: [eu, us]}. The last name varies fastest.
func (d *decoder) readCombinations(node *yaml.Node) []binding {
	var names []string
	var lists [][]string
	count := 1
	for _, e := range d.entries(node, "for_each: ") {
		list := items(e.value)
		if count *= len(list); count > maxForEach {
			d.refuseTooMany(node)
			return nil
		}
		if len(list) == 0 {
			d.report(e.key, "for_each: %.128s has no values, so the task would be left out; give it some, or remove the task", e.key.Value)
			return nil
		}
		values := make([]string, len(list))
		for i, item := range list {
			values[i] = d.readValue(e.key.Value, item)
		}
		names = append(names, d.readName(e.key, len(names)))
		lists = append(lists, values)
		if len(names) > maxForEachNames {
			return nil
		}
	}

	bindings := make([]binding, count)
	for i := range bindings {
		values := make([]string, len(names))
		rest := i
		for nth, list := range slices.Backward(lists) {
			values[nth] = list[rest%len(list)]
			rest /= len(list)
		}
		bindings[i] = binding{names: names, values: values}
	}
	return bindings
}

// readRows reads [{table: a, key: id}, {table: b, key: uid}].
func (d *decoder) readRows(node *yaml.Node) (bindings []binding) {
	rows := items(node)
	if len(rows) > maxForEach {
		d.refuseTooMany(node)
		return nil
	}
	var names []string
	for i, row := range rows {
		if resolve(row).Kind != yaml.MappingNode {
			d.report(row, "for_each: expected names and values, found %s; name a list of values, as in {table: [a, b]}", describe(row))
			return nil
		}
		byName := map[string]string{}
		for nth, e := range d.entries(row, "for_each: ") {
			byName[e.key.Value] = d.readValue(e.key.Value, e.value)
			if i == 0 {
				names = append(names, d.readName(e.key, nth))
			}
		}
		if given, wanted := slices.Sorted(maps.Keys(byName)), slices.Sorted(slices.Values(names)); !slices.Equal(given, wanted) {
			const text = `for_each: this entry has %.400s, and the first has %.400s; give each the same names, with "" for none`
			d.report(row, text, strings.Join(given, ", "), strings.Join(wanted, ", "))
		}
		values := make([]string, min(len(names), maxForEachNames))
		for nth := range values {
			values[nth] = byName[names[nth]]
		}
		bindings = append(bindings, binding{names: names, values: values})
		if d.problems.Overflowed() || len(names) > maxForEachNames {
			return nil
		}
	}
	return bindings
}

const maxForEachNames = 100

var forEachName = regexp.MustCompile(`^[\pL_][\pL\pM\pN_]*$`)

func (d *decoder) readName(key *yaml.Node, nth int) string {
	name := key.Value
	switch {
	case nth == maxForEachNames:
		d.report(key, "for_each has more than 100 names, which is the limit")
	case !forEachName.MatchString(name):
		d.report(key, "for_each: the name %.128q may hold only letters, digits and _", name)
	case task.IsSystemParam(name) || strings.HasPrefix(name, "TAIER_"):
		d.report(key, "for_each: every task has ${%s} already; choose another name", name)
	}
	return name
}

func (d *decoder) readValue(name string, node *yaml.Node) (value string) {
	if isNull(node) {
		d.report(node, `for_each: %.128s has an empty value; write "" for empty text, and put quotes around null or ~`, name)
		return ""
	}
	d.scalar(node, reflect.ValueOf(&value).Elem(), "for_each: "+name+": ")
	return value
}

// checkShadowing refuses a parameter or a variable that has a name of the for_each, and another value.
// A reader could not tell which of the two ${NAME} stands for.
func (d *decoder) checkShadowing(node *yaml.Node, spec *task.Spec, b binding) {
	const text = "%s is in both for_each and %s, so ${%[1]s} could mean either; rename one of them"
	for i, name := range b.names {
		if param, isParam := spec.Params[name]; isParam {
			if written, _ := param.MarshalText(); string(written) != b.values[i] {
				d.report(node, text, name, "params")
			}
		}
		if value, isSet := spec.Env[name]; isSet && value != b.values[i] {
			d.report(node, text, name, "env")
		}
		if _, isVar := spec.Vars[name]; isVar {
			d.report(node, text, name, "vars")
		}
		if slices.Contains(spec.Secrets, name) {
			d.report(node, text, name, "secrets")
		}
	}
}
