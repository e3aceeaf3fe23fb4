package e2e_test

import (
	"cmp"
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// This file names the fields of JSON that no OpenAPI document describes, in the form path=type.
// The name path! says that a field is never left out.

// jsonTypeOf names the type of a decoded JSON value.
func jsonTypeOf(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case float64:
		return "number"
	case string:
		return "string"
	case []any:
		return "array"
	}
	return "object"
}

// topLevelNames names the fields of a JSON object that the program really sent.
func topLevelNames(n *node, text string) []string {
	n.t.Helper()
	var object map[string]any
	check(n.t, json.Unmarshal([]byte(text), &object))
	var names []string
	for key, value := range object {
		names = append(names, "."+key+"="+jsonTypeOf(value))
	}
	return names
}

// goTypeWalk names the JSON that encoding/json makes of a Go type, or takes for it.
type goTypeWalk struct {
	// reading is set for what the program takes, as opposed to what it sends.
	reading bool
	// within holds the path of each struct that the walk is inside, so that a tree's type ends it.
	within map[reflect.Type]string
}

func sentNames(path string, t reflect.Type) []string {
	return goTypeWalk{within: map[reflect.Type]string{}}.names(path, t)
}

func takenNames(path string, t reflect.Type) []string {
	return goTypeWalk{reading: true, within: map[reflect.Type]string{}}.names(path, t)
}

func (w goTypeWalk) names(path string, t reflect.Type) []string {
	if t.Kind() == reflect.Pointer {
		return w.names(path, t.Elem())
	}
	value := reflect.New(t).Interface()
	if _, decodesItself := value.(json.Unmarshaler); decodesItself && w.reading {
		return acceptedNames(path, value)
	}
	if _, isText := value.(encoding.TextMarshaler); isText {
		return []string{path + "=string"}
	}
	switch t.Kind() {
	case reflect.Struct:
		if outer, recursive := w.within[t]; recursive {
			return []string{path + "=like(" + outer + ")"}
		}
		w.within = maps.Clone(w.within)
		w.within[t] = path
		return append(w.fieldNames(path, t), path+"=object")
	case reflect.Slice:
		return append(w.names(path+"[]", t.Elem()), path+"=array")
	case reflect.Map:
		return append(w.names(path+".*", t.Elem()), path+"=object")
	case reflect.Bool:
		return []string{path + "=boolean"}
	case reflect.Int, reflect.Int32, reflect.Int64:
		return []string{path + "=integer"}
	case reflect.Float32, reflect.Float64:
		return []string{path + "=number"}
	}
	return []string{path + "=" + t.Kind().String()}
}

func (w goTypeWalk) fieldNames(path string, t reflect.Type) []string {
	var names []string
	for field := range t.Fields() {
		tag, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && tag == "" {
			names = append(names, w.fieldNames(path, field.Type)...)
			continue
		}
		if !field.IsExported() || tag == "-" {
			continue
		}
		key := cmp.Or(tag, field.Name)
		if w.reading {
			// A request's keys match in any letter case.
			key = strings.ToLower(key)
		}
		fieldPath := path + "." + key
		if slices.Contains(strings.Split(options, ","), "string") {
			names = append(names, fieldPath+"=string")
		} else {
			names = append(names, w.names(fieldPath, field.Type)...)
		}
		// A reader may count on a field that is always there, so making it optional is a loss too.
		if !w.reading && !strings.Contains(options, "omit") {
			names = append(names, fieldPath+"!")
		}
	}
	return names
}

// acceptedNames tries a type that decodes itself, such as a number that may stand in quotes.
func acceptedNames(path string, target any) []string {
	var names []string
	for jsonType, sample := range map[string]string{"integer": `1`, "string": `"1"`} {
		if json.Unmarshal([]byte(sample), target) == nil {
			names = append(names, path+"="+jsonType)
		}
	}
	return names
}
