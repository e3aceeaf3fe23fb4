package taskfile

import (
	"os"
	"path/filepath"
	"slices"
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
	valid := []string{
		"x-base: &b {retries: 2}\n" +
			"tasks: {<<: *b, name: 2027, schedule: '@daily', env: {ZIP: 1234}, meta: {a: b}, frozen: true, shell: true}",
		"tasks: [{name: a, virtual: yes, depends: {task: a, match: previous}}, {name: b, virtual: true, depends: [a]}]",
		"defaults: {shell: x}\nqueues: {name: q, limit: 1}\ncalendars: {name: c, weekdays: mon}\ntasks: []",
		"tasks: {name: a, steps: [{name: s, partitions: [1, x], shell: x}, {name: t, partitions: {from: s}, shell: x}]}",
		"tasks: {name: a, catchup: None, retries: '3', frozen: 'True', steps: {name: s, partitions: '3', shell: x}}",
		"tasks: {name: a, wait: {file: x, every: 5s}, vars: {A: , B: {default: 1, choices: [1, 2]}}, sql: x, connection: c, expect: true}",
		"tasks: {name: a, wait: [{event: e}, {s3: {connection: c, key: k}}], results: rows, skip_on_exit_code: 99, shell: x}",
		"tasks: {name: 't${n}', for_each: {n: [1, 2], c: all}, retries: '${n}', catchup: '${c}', tags: a, runbook: b, shell: x}",
		"tasks: {name: 't${n}', for_each: [{n: 1}, {n: 2}], shell: x}",
	}
	invalid := []string{
		"tasks: {name: a, shell: x, for_each: [a, b]}",
		"tasks: {name: a, shell: x, retires: 2}",
		"tasks: {name: a, shell: x, retries: many}",
		"tasks: {name: a, shell: x, catchup: some}",
		"tasks: {name: a, shell: x, source: here}",
		"tasks: {name: a, shell: x, env: {A: [1]}}",
		"tasks: {name: a, shell: x, depends: {rule: ended}}",
		"tasks: {name: a, steps: {name: s, shell: x, on: b}}",
		"tasks: {shell: x}",
		"tasks: {name: a, shell: x, vars: {A: 1}}",
		"tasks: {name: a, wait: {file: x, on_timeout: retry}}",
		"tasks: {name: a, sql: x, connection: c, expect: false}",
		"task: []",
	}
	examples, _ := filepath.Glob("../../configs/tasks/*.yaml")
	for _, name := range append(examples, "../../configs/engines/tasks.yaml") {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		valid = append(valid, string(text))
	}
	for _, text := range slices.Concat(valid, invalid) {
		good := slices.Contains(valid, text)
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		value, _ = jsonschema.UnmarshalJSON(strings.NewReader(asJSON(t, value)))
		_, _, readErr := read(text)
		schemaErr := schema.Validate(value)
		if (readErr == nil) != good || (schemaErr == nil) != good {
			t.Errorf("%s\nthe reader: %v\nthe schema: %v", text, readErr, schemaErr)
		}
	}
}
