package taskfile

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"taierd/internal/cycle"
	"taierd/internal/task"
	"taierd/internal/words"
)

// decoder fills structs from YAML by their JSON names. Unlike the YAML
// library's, it keeps a scalar as it was typed (01234 is not a number, nor no a
// boolean), and goes on after a problem, so that all are reported together.
type decoder struct {
	file     string
	subject  string
	location task.Location
	problems *task.Problems
	folded   foldedValues
}

func (d *decoder) report(at *yaml.Node, format string, args ...any) {
	d.reportLine(at.Line, format, args...)
}

func (d *decoder) reportLine(line int, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if d.subject != "" {
		message = d.subject + ": " + message
	}
	d.problems.Add(task.Problem{Location: d.location, File: d.file, Line: line, Message: message})
}

func (d *decoder) unknownKey(key *yaml.Node, known []string) {
	hint := words.Suggest(key.Value, slices.Values(known))
	if hint == "" {
		hint = "; the keys here are " + strings.Join(known, ", ")
	}
	d.report(key, "unknown key %.128q%s", key.Value, hint)
}

// decode fills to from node. field starts its messages, as in "env: ".
func (d *decoder) decode(node *yaml.Node, to reflect.Value, field string) {
	if isNull(node) || d.problems.Overflowed() {
		to.SetZero()
		return
	}
	if to.Kind() == reflect.Pointer {
		to.Set(reflect.New(to.Type().Elem()))
		to = to.Elem()
	}
	found := resolve(node).Kind
	_, readsText := to.Addr().Interface().(encoding.TextUnmarshaler)
	hasKeys := to.Kind() == reflect.Struct || to.Kind() == reflect.Map
	switch {
	case to.Type() == reflect.TypeFor[forEach]():
	case to.Type() == reflect.TypeFor[task.Partitions]():
		d.partitions(node, to.Addr().Interface().(*task.Partitions), field)
	case to.Kind() == reflect.Slice:
		d.list(node, to, field)
	case readsText || !hasKeys || isTemplate(node):
		d.scalar(node, to, field)
	case found == yaml.ScalarNode && to.Type() == reflect.TypeFor[task.Dependency](): // a parent's name alone
		d.scalar(node, to.FieldByName("Task"), field)
	case found != yaml.MappingNode:
		d.report(node, "%sexpected keys and values, found %s", field, describe(node))
	case to.Kind() == reflect.Map:
		d.mapping(node, to, field)
	default:
		d.structure(node, to, field)
	}
}

func (d *decoder) list(node *yaml.Node, to reflect.Value, field string) {
	list := items(node)
	if len(list) > maxEntries {
		d.report(node, "%s%v", field, errTooManyEntries)
		return
	}
	to.Set(reflect.MakeSlice(to.Type(), len(list), len(list)))
	for i, item := range list {
		if isNull(item) {
			d.report(item, "%san entry is empty", field)
		}
		d.decode(item, to.Index(i), field)
	}
}

func (d *decoder) structure(node *yaml.Node, to reflect.Value, field string) {
	fields := fieldsOf(to.Type())
	for _, e := range d.entries(node, field) {
		index, known := fields[e.key.Value]
		switch {
		case !known:
			d.unknownKey(e.key, slices.Sorted(maps.Keys(fields)))
		case isLeftEmpty(e.value):
			d.report(e.key, "%s", noValue(e.key.Value, "none"))
		default:
			d.decode(e.value, to.FieldByIndex(index), e.key.Value+": ")
			d.checkFolds(e)
		}
	}
}

func (d *decoder) partitions(node *yaml.Node, to *task.Partitions, field string) {
	switch resolve(node).Kind {
	case yaml.SequenceNode:
		d.decode(node, reflect.ValueOf(&to.List).Elem(), field)
	case yaml.MappingNode:
		var source task.KeySource
		d.decode(node, reflect.ValueOf(&source).Elem(), field)
		if source.From == "" {
			d.report(node, "%sfrom names no step", field)
		}
		to.From = source.From
	default:
		count := reflect.ValueOf(&to.Count).Elem()
		if err := setScalar(count, resolve(node).Value); err != nil {
			d.report(node, "%sexpected a count of at most 100,000, a list of keys or {from: STEP}, found %s",
				field, describe(node))
		}
	}
}

func (d *decoder) mapping(node *yaml.Node, to reflect.Value, field string) {
	all := d.entries(node, field)
	to.Set(reflect.MakeMapWithSize(to.Type(), len(all)))
	for _, e := range all {
		if to.Type().Elem() == reflect.TypeFor[task.Var]() {
			var declared task.Var
			d.decode(e.value, reflect.ValueOf(&declared).Elem(), field+e.key.Value+": ")
			to.SetMapIndex(reflect.ValueOf(e.key.Value), reflect.ValueOf(declared))
			continue
		}
		if slip := entrySlip(e.value); slip != "" && field != "meta: " {
			d.report(e.key, "%s%.128s %s", field, e.key.Value, slip)
		}
		value := reflect.New(to.Type().Elem()).Elem()
		d.scalar(e.value, value, field+e.key.Value+": ")
		to.SetMapIndex(reflect.ValueOf(e.key.Value), value)
	}
}

func (d *decoder) scalar(node *yaml.Node, to reflect.Value, field string) {
	if isTemplate(node) {
		d.report(node, "%s%s", field, task.NoTemplates)
		return
	}
	if resolve(node).Kind != yaml.ScalarNode {
		d.report(node, "%sexpected one value, found %s", field, describe(node))
		return
	}
	slip := tagSlip(resolve(node))
	if slip == "" && keepsText(to) {
		slip = edgeSlip(resolve(node))
	}
	if slip != "" {
		d.report(node, "%s%s", field, slip)
		return
	}
	if err := setScalar(to, resolve(node).Value); err != nil {
		d.report(node, "%s%.400v", field, err)
	}
}

// keepsText reports whether a value is stored as it was typed. Any other is parsed, with no heed to spaces around it.
func keepsText(to reflect.Value) bool {
	_, isParsed := to.Addr().Interface().(encoding.TextUnmarshaler)
	return to.Kind() == reflect.String && !isParsed || to.Type() == reflect.TypeFor[task.Param]()
}

var booleans = map[string]bool{"true": true, "yes": true, "false": false, "no": false}

func setScalar(to reflect.Value, text string) error {
	if err := checkLength(to.Type(), text); err != nil {
		return err
	}
	if u, ok := to.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return u.UnmarshalText([]byte(text))
	}
	switch {
	case to.Kind() == reflect.Bool:
		value, ok := booleans[strings.ToLower(strings.TrimSpace(text))]
		if !ok {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		to.SetBool(value)
	case to.CanInt():
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, to.Type().Bits())
		if err != nil {
			return fmt.Errorf("%q is not a whole number of at most 9 digits", text)
		}
		to.SetInt(n)
	default:
		to.SetString(text)
	}
	return nil
}

func checkLength(of reflect.Type, text string) error {
	switch of {
	case reflect.TypeFor[cycle.Cron]():
		return checkScheduleLength(text)
	case reflect.TypeFor[task.Param]():
		return checkParamLength(text)
	}
	return nil
}

var fieldCache sync.Map

// fieldsOf indexes a struct's fields by their JSON names. It leaves out those that only the server sets.
func fieldsOf(t reflect.Type) map[string][]int {
	if known, ok := fieldCache.Load(t); ok {
		return known.(map[string][]int)
	}
	fields := map[string][]int{}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && f.Tag.Get("file") != "-" {
			fields[name] = f.Index
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

// entries returns the entries of a mapping. It reports too many of them, duplicate keys, and a << of anything
// but mappings.
func (d *decoder) entries(node *yaml.Node, field string) []entry {
	node = resolve(node)
	all := entries(node)
	if len(all) > maxEntries {
		d.report(node, "%s%v", field, errTooManyEntries)
		return nil
	}
	firstLines := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key := resolve(node.Content[i])
		if line, seen := firstLines[key.Value]; seen {
			d.report(node.Content[i], "duplicate key %.128q; the first is on line %d", key.Value, line)
		} else {
			firstLines[key.Value] = node.Content[i].Line
		}
		if key.Tag == mergeTag && !allMappings(items(node.Content[i+1])) {
			d.report(key, "<< takes an alias of a mapping, as in <<: *base")
		}
	}
	return all
}
