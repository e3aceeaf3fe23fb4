// Package taskfile reads and writes task files, describes them as a JSON Schema, and bounds the text of a file or a
// request before it is decoded. What the text means, and whether that is valid, is for package task.
// The settings file is parsed here too, since people make the same slips in it.
package taskfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"

	"taierd/internal/task"
)

// Files is a Set as read from task files. It remembers where everything stood.
type Files struct {
	task.Set
	Code     Code
	origins  map[task.Location]origin
	oddLines map[string]oddLines // by file
	problems task.Problems
	misread  map[task.Location]bool // the items whose problems were left out, as repeats

	prunedLists int      // the lists of tasks or teams that were written, even as []
	blankFiles  []string // those that define nothing, and do not say so

	expandedBytes  int  // of the YAML so far, with its aliases written out
	requestBytes   int  // of the request that would apply what has been read
	inheritedBytes int  // the part of that which defaults gave
	gaveUp         bool // a limit on all of the files together was passed
}

// origin is where one queue, calendar or task was written.
type origin struct {
	file          string
	line          int
	own, defaults []keyLine
	// template is the same for the tasks of one for_each, and 0 for any other item.
	template int
	binding  binding
}

func newFiles() *Files {
	return &Files{
		Code: newCode(), origins: map[task.Location]origin{}, oddLines: map[string]oddLines{}, misread: map[task.Location]bool{},
	}
}

// Load reads the files, and the .yaml, .yml and .json files in the folders, that paths name, and the code that their
// tasks name. What is wrong with them is reported by Check or Err.
func Load(paths ...string) *Files {
	f := newFiles()
	seen := map[string]bool{}
	var doubtful []string
	for _, path := range paths {
		names, err := find(path)
		if err != nil {
			f.refuse(path, err)
		}
		for _, name := range names {
			source := Source(name)
			if seen[source] || f.stopped() {
				continue
			}
			seen[source] = true
			if loaded := f.load(name, name == path); !loaded {
				doubtful = append(doubtful, name)
			}
		}
	}
	// A folder of task files may also hold their code, such as a dbt project.
	for _, name := range doubtful {
		if !f.Code.holds(name) && !f.stopped() {
			f.load(name, true)
		}
	}
	return f
}

// Parse reads one task file that is already in memory. Its problems are reported under the given name.
// It reads none of the files that its tasks name.
func Parse(name string, content []byte) *Files {
	f := newFiles()
	f.parse(name, content)
	return f
}

// load reports whether it has dealt with a file. Unless it must, it leaves one that does not look like a task file.
func (f *Files) load(name string, must bool) (loaded bool) {
	content, err := readTaskFile(name)
	if err != nil {
		f.refuse(name, err)
		return true
	}
	if !must && !mayBeTaskFile(content) {
		return false
	}
	first := len(f.Tasks)
	f.parse(name, content)
	f.readCode(first)
	return true
}

// refuse reports a problem of a whole file.
func (f *Files) refuse(name string, err error) {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		name = cause.Path
		err = cause.Err
	}
	f.problems.Add(task.Problem{File: name, Message: err.Error()})
}

// giveUp reports a limit that was passed, after which nothing more is read.
func (f *Files) giveUp(p task.Problem) {
	f.problems.Add(p)
	f.gaveUp = true
}

// stopped reports whether reading has ended early, which leaves the Set unfit to be checked.
func (f *Files) stopped() bool { return f.gaveUp || f.problems.Overflowed() }

// LeaveOut drops the tasks that have some names. The others keep their files and lines.
func (f *Files) LeaveOut(names map[string]bool) {
	var kept []task.Task
	for i, t := range f.Tasks {
		if !names[task.Name(t.Name)] {
			f.origins[task.Locate("tasks", len(kept))] = f.origins[task.Locate("tasks", i)]
			kept = append(kept, t)
		}
	}
	f.Tasks = kept
}

// CheckPrune refuses files that may only seem to have no tasks, as when a step that writes one has failed.
func (f *Files) CheckPrune() error {
	const advice = "to remove its tasks with --prune, write tasks: [] in it"
	var problems task.Problems
	for _, name := range f.blankFiles {
		problems.Add(task.Problem{File: name, Message: "it defines nothing; " + advice})
	}
	if problems == nil && f.prunedLists == 0 {
		const message = "no file has the key tasks; to remove all tasks of the source with --prune, write tasks: [] in one"
		problems.Add(task.Problem{Message: message})
	}
	return problems.Err()
}

// Err returns what kept the files from being read whole.
func (f *Files) Err() error { return f.withBindings(f.problems).Err() }

// Check validates the files as task.Set.Check does. Its error holds every problem,
// those met in reading too, each with its file and line.
func (f *Files) Check(against task.Context) (warnings task.Problems, err error) {
	var problems task.Problems
	if !f.stopped() {
		against.FromFiles = true
		against.Misread = maps.Clone(f.misread)
		for _, p := range f.problems {
			against.Misread[p.Location] = true
		}
		// What an unreadable file defines is unknown, so it may be what others refer to.
		against.Partial = against.Partial || against.Misread[""]
		warnings, problems = f.Set.Check(against)
	}
	all := f.Place(problems).Merge(f.withBindings(f.problems))
	return f.Place(warnings), all.Err()
}

// Place gives problems found in the Set their files and lines.
func (f *Files) Place(problems task.Problems) task.Problems {
	for i := range problems {
		p := &problems[i]
		p.File, p.Line = f.position(p.Location)
		f.oddLines[p.File].explain(p)
		if file, line := f.position(p.First); line > 0 {
			p.Message += fmt.Sprintf("; the first is at %s:%d", file, line)
		}
	}
	return f.withBindings(problems)
}

// originOf returns that of the item which a location lies in, and the steps from there.
func (f *Files) originOf(l task.Location) (_ origin, within []string) {
	steps := strings.Split(string(l), ".")
	if len(steps) < 2 {
		return origin{}, nil
	}
	return f.origins[task.Location(steps[0]+"."+steps[1])], steps[2:]
}

// position returns where a location was written: in its item, or else in the defaults that the item took.
func (f *Files) position(l task.Location) (file string, line int) {
	o, within := f.originOf(l)
	return o.file, cmp.Or(lineOf(o.own, within), lineOf(o.defaults, within), o.line)
}
