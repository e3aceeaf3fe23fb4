package e2e_test

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"taierd/migrations"
)

var releasing = flag.Bool("release", false, "add what is new to testdata/released.txt")

// surface holds the names that each command, route, type, view and metric has.
type surface map[string][]string

// TestWhatWasReleasedIsStillThere lets the surface grow, but lose nothing.
func TestWhatWasReleasedIsStillThere(t *testing.T) {
	t.Parallel()
	const file = "testdata/released.txt"
	n, now := newNode(t, server), surface{}
	now.addCommands(n, nil)
	hook := newRecordingWebhook(t)
	n.serve(hook.settings()...)
	now.addAPI(n)
	now.addStorage(n)
	now.addWebhook(n, hook)
	now.addMetrics(n)
	now.addTaierRoutes(n)

	released, err := os.ReadFile(file)
	check(t, err)
	for line := range strings.Lines(string(released)) {
		thing, names, _ := strings.Cut(line, ":")
		if _, there := now[thing]; !there {
			t.Errorf("%s was released, and is gone", thing)
			continue
		}
		for name := range strings.FieldsSeq(names) {
			if !slices.Contains(now[thing], name) {
				t.Errorf("%s was released with %s, and now has %s", thing, name, now[thing])
			}
		}
	}
	if *releasing && !t.Failed() {
		var text strings.Builder
		for _, thing := range slices.Sorted(maps.Keys(now)) {
			fmt.Fprintln(&text, strings.Join(append([]string{thing + ":"}, slices.Sorted(slices.Values(now[thing]))...), " "))
		}
		check(t, os.WriteFile(file, []byte(text.String()), 0o644))
	}
}

// addCommands asks completion, which knows every command and flag. The flags of serve are the settings.
func (s surface) addCommands(n *node, command []string) {
	complete := func(last string) []string {
		return strings.Fields(n.run(slices.Concat([]string{"__complete"}, command, []string{last})...))
	}
	s[strings.TrimSpace("taierd "+strings.Join(command, " "))] = slices.DeleteFunc(complete("--"), func(flag string) bool {
		return slices.Contains(s["taierd"], flag)
	})
	for _, child := range complete("") {
		s.addCommands(n, append(slices.Clip(command), child))
	}
}

// schema is as much of a JSON Schema as a program can come to rely on.
type schema struct {
	Ref        string `json:"$ref"`
	Type       json.RawMessage
	Items      *schema
	Enum       []json.RawMessage
	Properties map[string]schema
}

var plain = strings.NewReplacer("#/components/schemas/", "", `"`, "", "[", "", "]", "", ",", "|")

// names gives the type of what is at path, and each value that it may have.
func (s schema) names(path string) []string {
	names := []string{path + "=" + plain.Replace(s.Ref+string(s.Type))}
	for _, value := range s.Enum {
		names = append(names, path+"=="+plain.Replace(string(value)))
	}
	if s.Items != nil {
		names = append(names, s.Items.names(path+"[]")...)
	}
	for key, property := range s.Properties {
		names = append(names, property.names(path+"."+key)...)
	}
	return names
}

// addAPI reads the OpenAPI document, which also has the keys of task files.
func (s surface) addAPI(n *node) {
	type body struct {
		Content map[string]struct{ Schema schema }
	}
	var document struct {
		Paths map[string]map[string]struct {
			Parameters  []struct{ Name string }
			RequestBody body
			Responses   map[string]body
		}
		Components struct{ Schemas map[string]schema }
	}
	check(n.t, json.Unmarshal([]byte(n.request("", "GET", "/api/v1/openapi.json", "").body), &document))
	for path, methods := range document.Paths {
		for method, operation := range methods {
			var names []string
			for _, parameter := range operation.Parameters {
				names = append(names, parameter.Name)
			}
			operation.Responses["body"] = operation.RequestBody
			for code, body := range operation.Responses {
				if content, has := body.Content["application/json"]; has {
					names = append(names, content.Schema.names(code)...)
				}
			}
			s[strings.ToUpper(method)+" "+path] = names
		}
	}
	for name, schema := range document.Components.Schemas {
		s["type "+name] = schema.names("")[1:]
	}
}

func (s surface) addStorage(n *node) {
	columns := n.Text(`SELECT table_name, column_name || '=' || udt_name FROM information_schema.columns WHERE table_schema = 'report'`)
	for row := range strings.SplitSeq(columns, "; ") {
		view, column, _ := strings.Cut(row, "|")
		s["view "+view] = append(s["view "+view], column)
	}
	files, err := fs.Glob(migrations.Files, "*.sql")
	check(n.t, err)
	for _, name := range files {
		text, err := migrations.Files.ReadFile(name)
		check(n.t, err)
		s["migration "+name] = []string{fmt.Sprintf("%x", sha256.Sum256(text))}
	}
}
