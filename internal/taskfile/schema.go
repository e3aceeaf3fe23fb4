package taskfile

import (
	"encoding"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/task"
)

// Schema is as much of JSON Schema as task files need.
type Schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Const       bool               `json:"const,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	AnyOf       []*Schema          `json:"anyOf,omitempty"`
	AllOf       []*Schema          `json:"allOf,omitempty"`
	Items       *Schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	Patterns    map[string]*Schema `json:"patternProperties,omitempty"`
	Open        *bool              `json:"additionalProperties,omitempty"`
	Definitions map[string]*Schema `json:"definitions,omitempty"`
}

// FileSchema describes a document of a task file, from the types and by the rules that decoder follows.
// Draft 7 is the one that editors know best.
func FileSchema() *Schema {
	spec := &Schema{Ref: "#/definitions/task"}
	file := schemaOf(reflect.TypeFor[task.Set]())
	file.Dialect = "http://json-schema.org/draft-07/schema#"
	file.Type = []string{"object", "null"}
	file.Definitions = map[string]*Schema{"task": schemaOf(reflect.TypeFor[writtenTask]())}
	file.Definitions["task"].Required = nil // defaults need no name
	file.Properties["defaults"] = &Schema{Description: "Keys for every task of this document.", AllOf: []*Schema{spec}}
	file.Properties["tasks"] = listOf(&Schema{AllOf: []*Schema{spec}, Required: []string{"name"}})
	file.Patterns["^x-"] = &Schema{Description: "Ignored, to hold anchors."}
	return file
}

// listOf also takes a lone value, or none.
func listOf(item *Schema) *Schema {
	return &Schema{AnyOf: []*Schema{{Type: []string{"array", "null"}, Items: item}, item}}
}

func schemaOf(t reflect.Type) *Schema {
	// An editor takes 2027 or true for no string, though they are text here.
	text := &Schema{Type: []string{"string", "number", "boolean", "null"}}
	readsText := reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return schemaOf(t.Elem())
	case t == reflect.TypeFor[task.Partitions]():
		count := schemaOf(reflect.TypeFor[int]())
		keys := &Schema{Type: []string{"array"}, Items: text}
		fromStep := schemaOf(reflect.TypeFor[task.KeySource]())
		return &Schema{AnyOf: []*Schema{count, keys, fromStep}}
	case t == reflect.TypeFor[forEach]():
		combinations := schemaOf(reflect.TypeFor[map[string][]string]())
		rows := &Schema{Type: []string{"array"}, Items: schemaOf(reflect.TypeFor[map[string]string]())}
		return &Schema{AnyOf: []*Schema{combinations, rows}}
	case t == reflect.TypeFor[task.Dependency]():
		return &Schema{AnyOf: []*Schema{text, objectSchema(t)}}
	case t == reflect.TypeFor[task.Var]():
		return &Schema{AnyOf: []*Schema{objectSchema(t), {Type: []string{"null"}}}}
	case kind == reflect.String || readsText:
		return text
	case kind == reflect.Slice:
		return listOf(schemaOf(t.Elem()))
	case kind == reflect.Map:
		return &Schema{Type: []string{"object", "null"}, Patterns: map[string]*Schema{"": schemaOf(t.Elem())}}
	case kind == reflect.Struct:
		return objectSchema(t)
	case kind == reflect.Bool:
		return &Schema{AnyOf: []*Schema{{Type: []string{"boolean"}}, inAnyCase("true", "false", "yes", "no")}}
	}
	return &Schema{Type: []string{"integer", "string", "null"}, Pattern: `^\s*[+-]?\d+\s*$` + orPasted}
}

// orPasted ends a pattern, so that it also takes what for_each will paste a value into.
const orPasted = `|\$\{`

var smallLetter = regexp.MustCompile(`[a-z]`)

// inAnyCase takes one of some words. JSON Schema's patterns have no flags, so each letter becomes such as [aA].
func inAnyCase(words ...string) *Schema {
	pattern := smallLetter.ReplaceAllStringFunc(strings.Join(words, "|"), func(letter string) string {
		return "[" + letter + strings.ToUpper(letter) + "]"
	})
	return &Schema{Type: []string{"string", "null"}, Pattern: "^(" + pattern + ")$" + orPasted}
}

func objectSchema(t reflect.Type) *Schema {
	s := &Schema{
		Type:       []string{"object"},
		Properties: map[string]*Schema{},
		Patterns:   map[string]*Schema{"^<<$": {}}, // YAML's merge key
		Open:       new(false),
	}
	for name, index := range fieldsOf(t) {
		field := t.FieldByIndex(index)
		property := schemaOf(field.Type)
		if enum := field.Tag.Get("enum"); enum != "" {
			// An editor offers the values of the first form, and accepts those of the second.
			values := strings.Split(enum, ",")
			property = &Schema{AnyOf: []*Schema{{Enum: values}, inAnyCase(values...)}}
			if slices.Contains(values, "true") { // which an editor takes for no string
				property.AnyOf = append(property.AnyOf, &Schema{Const: true})
			}
		}
		property.Description = field.Tag.Get("doc")
		s.Properties[name] = property
		if field.Tag.Get("json") == name { // it has no omitempty
			s.Required = append(s.Required, name)
		}
	}
	return s
}
