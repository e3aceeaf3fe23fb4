// Package importtest reads the files of an import back, and shows what their jobs would do.
package importtest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer/workflow"
	"taierd/internal/task"
	"taierd/internal/taskfile"
)

// Now is the time of the tests' imports.
var Now = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// Night is the tasks of a valid file.
type Night struct {
	// Import is nil if only the text is known.
	Import *workflow.Import
	Text   string
	t      testing.TB
	files  *taskfile.Files
}

// Load fails the test unless the text validates.
func Load(t testing.TB, text string) Night {
	t.Helper()
	files := taskfile.Parse("imported.yaml", []byte(text))
	if _, err := files.Check(task.Context{Zone: cycle.UTC, Today: cycle.UTC.Day(Now)}); err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	return Night{Text: text, t: t, files: files}
}

// Of loads the files of an import.
func Of(t testing.TB, im *workflow.Import) Night {
	t.Helper()
	files, err := im.Files()
	if err != nil {
		t.Fatal(err)
	}
	var texts [][]byte
	for _, file := range files {
		texts = append(texts, file.Text)
	}
	night := Load(t, string(bytes.Join(texts, []byte("---\n"))))
	night.Import = im
	return night
}

// Task fails the test if there is none of that name.
func (n Night) Task(name string) *task.Spec {
	n.t.Helper()
	at := slices.IndexFunc(n.files.Tasks, func(t task.Task) bool { return t.Name == name })
	if at < 0 {
		n.t.Fatalf("no task %s in:\n%s", name, n.Text)
	}
	return &n.files.Tasks[at].Spec
}

// Job is one that a task would have, with its values filled in.
type Job struct {
	task.Preview
	Body task.Body
}

// Jobs returns those of some days, as in 2027-03-01.
func (n Night) Jobs(from, to string) (jobs []Job) {
	n.t.Helper()
	first, _ := cycle.ParseDay(from)
	last, _ := cycle.ParseDay(to)
	previews, err := n.files.Preview(first, last)
	if err != nil {
		n.t.Fatal(err)
	}
	for preview, err := range previews {
		if err != nil {
			n.t.Fatal(err)
		}
		spec := *n.Task(preview.Task)
		spec.Params = map[string]task.Param{}
		for name, text := range preview.Params {
			var param task.Param
			if err := param.UnmarshalText([]byte(text)); err != nil {
				n.t.Fatal(err)
			}
			spec.Params[name] = param
		}
		jobs = append(jobs, Job{Preview: preview, Body: spec.RenderBody(spec.Body, task.Times{Scheduled: preview.ScheduledAt})})
	}
	return jobs
}

// Job returns a task's first on a day.
func (n Night) Job(name, day string) Job {
	n.t.Helper()
	for _, j := range n.Jobs(day, day) {
		if j.Task == name {
			return j
		}
	}
	n.t.Fatalf("%s has no job on %s, in:\n%s", name, day, n.Text)
	return Job{}
}

// Script returns the job's, without the line that picks bash.
func (j Job) Script() string { return strings.TrimPrefix(j.Body.Shell, "#!/bin/bash\n") }

// ParentTimes writes them in their own zones, and a long list as its ends.
func (j Job) ParentTimes() string {
	var times []string
	for _, parent := range j.Parents {
		times = append(times, parent.Zone.In(parent.ScheduledAt).Format("01-02T15:04"))
	}
	slices.Sort(times)
	if len(times) > 3 {
		return fmt.Sprintf("%d from %s to %s", len(times), times[0], times[len(times)-1])
	}
	return strings.Join(times, " ")
}

// Graph has a line for each task, with a * if it is frozen, and its parents with their rules and matches.
func (n Night) Graph() string {
	var lines []string
	for _, t := range n.files.Tasks {
		line := t.Name
		if t.Frozen {
			line += "*"
		}
		for _, d := range t.Depends {
			line += strings.NewReplacer(",latest", "", ",success", "").Replace(fmt.Sprint(" <", d.Task, ",", d.Match, ",", d.Rule))
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// Findings has a line for each cause in the summary, with its places, and one for each problem.
func (n Night) Findings() string {
	summary := n.Import.Summarize()
	var lines []string
	for _, cause := range slices.Concat(summary.Obstacles, summary.Differences) {
		lines = append(lines, cause.Text+": "+strings.Join(cause.Places, "; "))
	}
	return strings.Join(append(lines, n.Import.Problems...), "\n")
}

// Equal compares texts but for the space around them.
func (n Night) Equal(got, want string) {
	n.t.Helper()
	if strings.TrimSpace(got) != strings.TrimSpace(want) {
		n.t.Errorf("\n got: %s\nwant: %s\n  in: %s", got, want, n.Text)
	}
}

// Contains demands some parts of a text.
func (n Night) Contains(text string, parts ...string) {
	n.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			n.t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
