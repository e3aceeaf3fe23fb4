// Package importer holds what importers share. Nothing in the core knows of it, or of the packages below it.
package importer

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/task"
	"taierd/internal/taskfile"
)

// Import is a task file, and all that its user must know.
type Import struct {
	task.Set
	// Problems are the rows or lines that could not be read.
	Problems []string
	// Notes lists under each heading the tasks that behave differently.
	Notes map[Heading][]string
}

// File is one of the task files that an import writes.
type File struct {
	Name string
	Text []byte
}

// Heading says how some tasks differ. A summary gives them by rank.
type Heading struct {
	Rank int
	Text string
}

// Note lists something under a heading.
func (im *Import) Note(h Heading, format string, args ...any) {
	if im.Notes == nil {
		im.Notes = map[Heading][]string{}
	}
	im.Notes[h] = append(im.Notes[h], fmt.Sprintf(format, args...))
}

// Refuse reports a row or a line.
func (im *Import) Refuse(where string, err error) {
	im.Problems = append(im.Problems, where+": "+err.Error())
}

// TaskProblem is what validate would refuse in one task.
type TaskProblem struct {
	Task    int      // an index into Tasks
	Field   []string // the path within the task, such as depends, 0
	Message string
}

// Cause is the message without the task's name.
func (p TaskProblem) Cause() string {
	_, cause, _ := strings.Cut(p.Message, `": `)
	return cause
}

// LeaveOut returns a task's dependencies without those that the problem is about, and a message that says so.
func (p TaskProblem) LeaveOut(depends []task.Dependency) (_ []task.Dependency, message string) {
	nth, _ := strconv.Atoi(p.Field[len(p.Field)-1])
	if len(p.Field) == 1 || nth >= len(depends) {
		return nil, p.Cause() + "; its dependencies are left out"
	}
	message = p.Cause() + "; its dependency on " + depends[nth].Task + " is left out"
	return slices.Delete(depends, nth, nth+1), message
}

// Validate checks the tasks as validate does. It works on a copy, since checking spells out every default.
func (im *Import) Validate() ([]TaskProblem, error) {
	set, err := im.copySet()
	if err != nil {
		return nil, err
	}
	_, problems := set.Check(task.Context{Zone: cycle.UTC, Today: cycle.UTC.Day(time.Now())})
	var found []TaskProblem
	for _, p := range problems {
		path := strings.Split(string(p.Location), ".")
		if len(path) < 3 || path[0] != "tasks" { // no one task is at fault
			return nil, problems
		}
		index, _ := strconv.Atoi(path[1])
		found = append(found, TaskProblem{Task: index, Field: path[2:], Message: p.Message})
	}
	return found, nil
}

// copySet reads each task back by itself, since the text of them all would double the memory.
func (im *Import) copySet() (task.Set, error) {
	set := task.Set{Queues: slices.Clone(im.Queues)}
	for i := range im.Tasks {
		text, err := taskfile.JSON(task.Set{Tasks: im.Tasks[i : i+1]})
		if err != nil {
			return set, err
		}
		var one task.Set
		if err := json.Unmarshal(text, &one); err != nil {
			return set, err
		}
		set.Tasks = append(set.Tasks, one.Tasks...)
	}
	return set, nil
}

var notInNames = regexp.MustCompile(`[^\pL\pM\pN_.-]+`)

// Name returns text if it can be a name. Otherwise it puts _ for what cannot stand there, and leaves room for a suffix.
func Name(text string) string {
	text = task.Name(text)
	if task.IsName(text) {
		return text
	}
	text = notInNames.ReplaceAllString(text, "_")
	runes := []rune(strings.Trim(text, "_"))
	if len(runes) == 0 {
		return "task"
	}
	return string(runes[:min(len(runes), 100)])
}

// Names hands out each name once. It holds the last suffix that each name was given, or 1 if none was.
type Names map[string]int

// Take returns name or, if that is taken, name-2, name-3 and so on.
func (n Names) Take(name string) string {
	candidate := name
	for n[candidate] > 0 {
		n[name]++
		candidate = fmt.Sprint(name, "-", n[name])
	}
	n[candidate] = 1
	return candidate
}

// HereDocument returns a redirection, which ends a line of shell, that gives text as it stands to standard input.
func HereDocument(text string) string {
	text = strings.TrimSuffix(text, "\n")
	lines := strings.Split(text, "\n")
	end := "END"
	for slices.Contains(lines, end) {
		end += "_"
	}
	return fmt.Sprintf("<<'%s'\n%s\n%[1]s\n", end, text)
}

var asComment = strings.NewReplacer("\r\n", "\n# ", "\n", "\n# ", "\x00", `\0`)

// FailingScript returns one that says why a task is not ready. It keeps what the other scheduler held, as comments.
func FailingScript(why, original string) string {
	message := fmt.Sprintf("This task is not ready: %s. Then take frozen out of its task file.", strings.ReplaceAll(why, "\x00", ""))
	script := "#!/bin/sh\ncat >&2 " + HereDocument(message) + "exit 1\n"
	comments := asComment.Replace(strings.ToValidUTF8(strings.TrimSpace(original), "\uFFFD"))
	if len(comments) > task.MaxBodyBytes/2 {
		firstLine, _, _ := strings.Cut(comments, "\n")
		comments = firstLine + "\n# It is too long to keep here."
	}
	if comments == "" {
		return script
	}
	return script + "\n# " + trailingSpace.ReplaceAllString(comments, "") + "\n"
}

// trailingSpace would keep a script from being written as a block.
var trailingSpace = regexp.MustCompile(`(?m)[ \t\r]+$`)
