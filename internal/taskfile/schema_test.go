package taskfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

func TestTheSchemaAgreesWithTheReader(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	document, _ := jsonschema.UnmarshalJSON(strings.NewReader(asJSON(t, FileSchema())))
	if err := compiler.AddResource("tasks.json", document); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("tasks.json")
	files := map[string]bool{
		"x-base: &b {retries: 2}\ntasks: {<<: *b, name: 2027, schedule: '@daily', env: {ZIP: 1234}, meta: {a: b}, frozen: true, shell: true}": true,
		"tasks: [{name: a, virtual: yes, depends: {task: a, match: previous}}, {name: b, virtual: true, depends: [a]}]":                       true,
		"defaults: {shell: x}\nqueues: {name: q, limit: 1}\ncalendars: {name: c, weekdays: mon}\ntasks: []":                                   true,
		"tasks: {name: a, steps: [{name: s, partitions: [1, x], shell: x}, {name: t, partitions: {from: s}, shell: x}]}":                      true,
		"tasks: {name: a, catchup: None, retries: '3', frozen: 'True', steps: {name: s, partitions: '3', shell: x}}":                          true,
		"tasks: {name: a, shell: x, retires: 2}":              false,
		"tasks: {name: a, shell: x, retries: many}":           false,
		"tasks: {name: a, shell: x, catchup: some}":           false,
		"tasks: {name: a, shell: x, source: here}":            false,
		"tasks: {name: a, shell: x, env: {A: [1]}}":           false,
		"tasks: {name: a, shell: x, depends: {rule: ended}}":  false,
		"tasks: {name: a, steps: {name: s, shell: x, on: b}}": false,
		"tasks: {shell: x}":                                   false,
		"task: []":                                            false,
	}
	examples, _ := filepath.Glob("../../configs/tasks/*.yaml")
	for _, name := range append(examples, "../../configs/engines/tasks.yaml") {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		files[string(text)] = true
	}
	for text, good := range files {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		value, _ = jsonschema.UnmarshalJSON(strings.NewReader(asJSON(t, value)))
		if _, _, err := read(text); (err == nil) != good || (schema.Validate(value) == nil) != good {
			t.Errorf("%s\nthe reader: %v\nthe schema: %v", text, err, schema.Validate(value))
		}
	}
}
