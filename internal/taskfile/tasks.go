package taskfile

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"taierd/internal/task"
)

// readTasks copies no default until all of the document is known to be within the limit.
func (d *document) readTasks(nodes []*yaml.Node) {
	f := d.files
	first := len(f.Tasks)
	f.Tasks = slices.Grow(f.Tasks, len(nodes))
	d.inheritances = make([][]*defaultKey, 0, len(nodes))
	for i := 0; i < len(nodes) && !f.stopped(); i++ {
		if values := cmp.Or(valueOf(nodes[i], forEachKey), d.defaultForEach); isNull(values) {
			d.readTask(nodes[i], d.locate(nodes[i]), d.plainDefaults())
		} else {
			d.readTemplate(nodes[i], values)
		}
		nodes[i] = nil
	}
	if len(nodes) == 0 && isNull(d.defaultForEach) { // their problems are still worth knowing
		d.plainDefaults()
	}
	if f.stopped() {
		return
	}
	for i, keys := range d.inheritances {
		giveDefaults(&f.Tasks[first+i].Spec, keys)
	}
}

// plainDefaults reads the defaults with nothing pasted into them. It waits until a task needs those, since they may be
// valid only with the values of a for_each.
func (d *document) plainDefaults() []*defaultKey {
	if d.defaultsNode != nil && d.defaults == nil {
		d.defaults = append([]*defaultKey{}, readDefaults(&d.decoder, d.defaultsNode)...)
	}
	return d.defaults
}

func (d *document) readTask(node *yaml.Node, from origin, defaults []*defaultKey) *task.Spec {
	f := d.files
	var written writtenTask
	d.read("tasks", len(f.Tasks), node, from, reflect.ValueOf(&written))
	keys, inheritedBytes := inherited(&d.decoder, defaults, node, &written.Spec)
	f.inheritedBytes += inheritedBytes
	d.charge(node, jsonSize(&written.Spec)+inheritedBytes)
	f.Tasks = append(f.Tasks, task.Task{Spec: written.Spec, Source: d.source})
	d.inheritances = append(d.inheritances, keys)
	return &f.Tasks[len(f.Tasks)-1].Spec
}

// readTemplate reads a task once for each binding of its for_each.
func (d *document) readTemplate(node, values *yaml.Node) {
	f := d.files
	d.subject = subject("tasks", node)
	d.location = "" // what it would have defined is unknown
	bindings := d.readForEach(values)
	if bindings == nil || !d.hasRoomFor(len(bindings), values) {
		return
	}
	names := bindings[0].names
	if name := cmp.Or(valueOf(node, "name"), valueOf(d.defaultsNode, "name")); name != nil && len(bindings) > 1 {
		if cutAtNames(resolve(name).Value, names).names == nil {
			d.report(name, "for_each would give all of its tasks one name; put ${%s} into that", names[0])
			return
		}
	}

	own, defaults := newTemplate(node, names), newTemplate(d.defaultsNode, names)
	defer own.restore()
	defer defaults.restore()
	from := d.locate(node)
	from.template = len(f.origins) + 1
	f.Tasks = slices.Grow(f.Tasks, len(bindings))
	reported := map[task.Problem]bool{}
	for _, b := range bindings {
		if f.stopped() || !d.chargeExpansion(node, b, own, defaults) {
			return
		}
		from.binding = b
		own.paste(b)
		defaults.paste(b)
		problemsBefore := len(f.problems)
		d.readBinding(node, from, defaults.texts != nil)
		f.dropRepeats(problemsBefore, reported)
	}
}

func (d *document) readBinding(node *yaml.Node, from origin, pastesIntoDefaults bool) {
	var defaults []*defaultKey
	if pastesIntoDefaults {
		problemsBefore := len(d.files.problems)
		defaults = readDefaults(&d.decoder, d.defaultsNode)
		for i := range d.files.problems[problemsBefore:] { // they are this task's, and not those of all
			d.files.problems[problemsBefore+i].Location = task.Locate("tasks", len(d.files.Tasks))
		}
	} else {
		defaults = d.plainDefaults()
	}
	whole := *d.readTask(node, from, defaults)
	giveDefaults(&whole, d.inheritances[len(d.inheritances)-1])
	d.checkShadowing(node, &whole, from.binding)
}

// hasRoomFor refuses more tasks than one command may have.
func (d *document) hasRoomFor(tasks int, at *yaml.Node) bool {
	count := len(d.files.Tasks) + tasks
	if count > task.MaxTasks {
		d.files.giveUp(task.Problem{File: d.file, Line: at.Line, Message: task.TooManyTasks(count).Message})
	}
	return count <= task.MaxTasks
}

// chargeExpansion counts one task of a for_each as if it were written out, and reports whether that is within the limits.
func (d *document) chargeExpansion(node *yaml.Node, b binding, own, defaults template) bool {
	bytes := own.size(b)
	if defaults.texts != nil {
		bytes += defaults.size(b)
	}
	d.files.expandedBytes += bytes
	if bytes <= MaxFileBytes && d.files.expandedBytes <= maxExpandedBytes {
		return true
	}
	const text = "with its for_each written out, one task is larger than 64 MiB or the files are larger than 256 MiB, which are the limits"
	d.files.giveUp(task.Problem{File: d.file, Line: node.Line, Message: fmt.Sprintf("%s: %s", d.subject, text)})
	return false
}

// sameness returns what a problem has in common with the same one in another task of its for_each.
func sameness(p task.Problem) task.Problem {
	_, message, _ := strings.Cut(p.Message, ": ") // after its subject
	return task.Problem{File: p.File, Line: p.Line, Message: message}
}

// dropRepeats takes back the newest problems if another task of the same for_each has had them. Their tasks still count as misread.
func (f *Files) dropRepeats(from int, reported map[task.Problem]bool) {
	kept := slices.DeleteFunc(f.problems[from:], func(p task.Problem) bool {
		f.misread[p.Location] = true
		isRepeat := reported[sameness(p)]
		reported[sameness(p)] = true
		return isRepeat
	})
	f.problems = f.problems[:from+len(kept)]
}

// withBindings has each problem in a task of a for_each name its values. Of those that differ in nothing else, it keeps the first.
func (f *Files) withBindings(problems task.Problems) (shown task.Problems) {
	type repeat struct {
		template int
		problem  task.Problem
	}
	firsts := map[repeat]int{}
	repeats := map[int]int{}
	for _, p := range problems {
		from, _ := f.originOf(p.Location)
		if from.template == 0 {
			shown = append(shown, p)
			continue
		}
		key := repeat{template: from.template, problem: sameness(p)}
		if first, isRepeat := firsts[key]; isRepeat {
			repeats[first]++
			continue
		}
		firsts[key] = len(shown)
		p.Message += " (for_each with " + from.binding.String() + ")"
		shown = append(shown, p)
	}
	for first, count := range repeats {
		shown[first].Message = fmt.Sprintf("%s, and with %d more)", strings.TrimSuffix(shown[first].Message, ")"), count)
	}
	return shown
}
