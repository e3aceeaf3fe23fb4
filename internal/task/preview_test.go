package task_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"taierd/internal/cycle"
	"taierd/internal/task"
	"taierd/internal/taskfile"
)

func line(p task.Preview) string {
	var parents []string
	for _, parent := range p.Parents {
		parents = append(parents, fmt.Sprint(parent.Task, parent.ScheduledAt, parent.Rule))
	}
	slices.Sort(parents)
	return fmt.Sprint(p.Task, p.ScheduledAt, parents)
}

func TestPreviewAgainstASeparateImplementation(t *testing.T) {
	f := taskfile.Load("testdata/dependencies.tasks.json")
	if _, err := f.Check(testContext); err != nil {
		t.Fatal(err)
	}
	jobs, err := f.Preview(cycle.Date(2027, 3, 13), cycle.Date(2027, 3, 15))
	if err != nil {
		t.Fatal(err)
	}
	var got, want []string
	for p, err := range jobs {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, line(p))
	}
	expected, err := os.ReadFile("testdata/dependencies.expected.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for text := range bytes.Lines(expected) {
		var p task.Preview
		if err := json.Unmarshal(text, &p); err != nil {
			t.Fatal(err)
		}
		want = append(want, line(p))
	}
	slices.Sort(got)
	slices.Sort(want)
	if len(want) == 0 || len(got) != len(want) {
		t.Fatalf("got %d jobs, want %d", len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("got  %s\nwant %s", got[i], want[i])
		}
	}
}

func TestPreviewPastTheLimitIsRefused(t *testing.T) {
	f := mustRead(t, `tasks: [{name: a, virtual: true, schedule: "* * * * * ?"}]`)
	if _, err := f.Preview(cycle.Date(2027, 1, 1), cycle.Date(2127, 1, 1)); !strings.Contains(fmt.Sprint(err), "5,000,000") {
		t.Errorf("got %v", err)
	}
}
