package taskfile

import (
	"reflect"
	"slices"

	"taierd/internal/task"

	"go.yaml.in/yaml/v3"
)

// defaultKey is one key of a document's defaults. It is measured once, so that what it adds to
// a task is known without copying it.
type defaultKey struct {
	name       string
	line       int
	field      []int // its index in Spec
	value      reflect.Value
	bytes      int            // what it adds to a request for each task that takes all of it
	entryBytes map[string]int // the same for each entry, if it is a map
	givenBytes int            // what it has added for all tasks so far
}

// readDefaults decodes and measures the defaults of a document.
func readDefaults(d *decoder, node *yaml.Node) (keys []*defaultKey) {
	var written writtenTask
	d.subject = "defaults"
	d.location = "defaults"
	d.decode(node, reflect.ValueOf(&written).Elem(), "")
	all := reflect.ValueOf(&written.Spec).Elem()
	for _, e := range entries(resolve(node)) {
		field, known := fieldsOf(all.Type())[e.key.Value]
		isRead := func(key *defaultKey) bool { return key.name == e.key.Value }
		if !known || slices.ContainsFunc(keys, isRead) {
			continue // the decoder has reported it, unless it is for_each
		}
		key := &defaultKey{name: e.key.Value, line: e.key.Line, field: field, value: all.FieldByIndex(field)}
		key.measure()
		keys = append(keys, key)
	}
	return keys
}

func (k *defaultKey) measure() {
	var alone task.Spec
	k.in(&alone).Set(k.value)
	k.bytes = jsonSize(&alone) - jsonSize(&task.Spec{})
	if k.value.Kind() != reflect.Map {
		return
	}
	k.entryBytes = map[string]int{}
	for name, value := range k.value.Seq2() {
		k.entryBytes[name.String()] = jsonSize(name.String()) + jsonSize(value.Interface())
	}
}

// in returns the field of a task that the key stands for.
func (k *defaultKey) in(spec *task.Spec) reflect.Value {
	return reflect.ValueOf(spec).Elem().FieldByIndex(k.field)
}

// keysOfParent are those that a task with the schedule @parent takes from its parent, and so not from defaults.
var keysOfParent = []string{"timezone", "between", "start", "end", "calendar"}

func (k *defaultKey) saysFollowParent() bool {
	var alone task.Spec
	k.in(&alone).Set(k.value)
	return alone.FollowsParent()
}

// inherited returns the defaults that reach a task, and how many bytes they add to a request.
// own holds only what the task's node says.
func inherited(d *decoder, defaults []*defaultKey, node *yaml.Node, own *task.Spec) (keys []*defaultKey, bytes int) {
	if len(defaults) == 0 {
		return nil, 0
	}
	written := entries(resolve(node))
	followsParent := own.FollowsParent() || own.Schedule == nil && slices.ContainsFunc(defaults, (*defaultKey).saysFollowParent)
	for _, key := range defaults {
		field := key.in(own)
		isWritten := slices.ContainsFunc(written, func(e entry) bool { return e.key.Value == key.name })
		isMerged := field.Kind() == reflect.Map && !field.IsNil()
		if isWritten && !isMerged || followsParent && slices.Contains(keysOfParent, key.name) {
			continue
		}
		added := key.bytes
		if isMerged && field.Len() > 0 {
			var count int
			added, count = key.mergedInto(field)
			if count > maxEntries {
				d.report(node, "%s: with those of defaults, %v", key.name, errTooManyEntries)
			}
		}
		key.givenBytes += added
		bytes += added
		keys = append(keys, key)
	}
	return keys, bytes
}

// mergedInto returns the bytes that the key adds to a task's own map, and the entries that the two make.
func (k *defaultKey) mergedInto(own reflect.Value) (bytes, entries int) {
	if k.value.Len() == 0 {
		return 0, own.Len()
	}
	bytes = k.bytes - len(`,"":{`) - len(k.name) // the task's own map is charged for these already
	entries = k.value.Len() + own.Len()
	for name := range own.Seq() {
		if size, overridden := k.entryBytes[name.String()]; overridden {
			bytes -= size
			entries--
		}
	}
	return bytes, entries
}

// giveDefaults copies some defaults into a task, but for those that it turns out to have no use for.
func giveDefaults(spec *task.Spec, keys []*defaultKey) {
	for _, key := range keys {
		key.giveTo(spec)
	}
	for _, key := range keys {
		if !spec.HasUseFor(key.name) {
			key.in(spec).SetZero()
		}
	}
}

// giveTo copies the default into a task. In a map, the task's own entries win.
func (k *defaultKey) giveTo(spec *task.Spec) {
	field := k.in(spec)
	switch {
	case k.value.IsZero():
	case field.Kind() == reflect.Map:
		merged := reflect.MakeMapWithSize(field.Type(), max(k.value.Len(), field.Len()))
		copyMap(merged, k.value)
		copyMap(merged, field)
		field.Set(merged)
	case k.name == "depends": // Check completes these in place, so each task needs its own
		spec.Depends = slices.Clone(k.value.Interface().([]task.Dependency))
	default:
		field.Set(k.value)
	}
}

func copyMap(to, from reflect.Value) {
	name := reflect.New(from.Type().Key()).Elem()
	value := reflect.New(from.Type().Elem()).Elem()
	for entry := from.MapRange(); entry.Next(); {
		name.SetIterKey(entry)
		value.SetIterValue(entry)
		to.SetMapIndex(name, value)
	}
}
