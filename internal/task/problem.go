package task

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Location is a path into a Set, such as tasks.3.depends.0.
type Location string

// Locate returns the location of one entry of tasks, queues, calendars or teams.
func Locate(section string, index int) Location {
	return Location(fmt.Sprintf("%s.%d", section, index))
}

func (l Location) at(step string) Location { return l + "." + Location(step) }

// Problem is one thing wrong, or doubtful, in a Set.
type Problem struct {
	Location Location `json:"location,omitempty" doc:"A path into the request, such as tasks.3.depends.0."`
	File     string   `json:"-"`
	Line     int      `json:"-"`
	Near     string   `json:"-"` // the text at fault, which may stand on a later line of a long value
	Message  string   `json:"message"`
	First    Location `json:"first,omitempty" doc:"Where a duplicate was first defined."`
}

func (p Problem) String() string {
	switch {
	case p.Line > 0:
		return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
	case p.File != "":
		return p.File + ": " + p.Message
	}
	return p.Message
}

// Problems is the error for a refused Set: everything that is wrong with it.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Err returns the problems as an error, or nil if there are none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}

// maxProblems is how many errors are reported at once, and how many warnings.
const maxProblems = 1_000

// problemList keeps the first problems that it is given, and counts all of them.
type problemList struct {
	kept     Problems
	count    int
	keepsAll bool // there is no limit
}

func (l *problemList) add(p Problem) {
	if !l.full() {
		l.kept = append(l.kept, p)
	}
	l.count++
}

func (l *problemList) full() bool { return !l.keepsAll && l.count >= maxProblems }

// overflowed reports whether a problem has been left out, so that it is no use to look for more.
func (l *problemList) overflowed() bool { return l.count > len(l.kept) }

var tooManyProblems = Problem{
	Message: "there are more than 1,000 problems, which is the limit of one report; mend these to see the rest",
}

func (l *problemList) asErrors() Problems {
	if l.overflowed() {
		return append(slices.Clip(l.kept), tooManyProblems)
	}
	return l.kept
}

func (l *problemList) asWarnings() Problems {
	if l.overflowed() {
		message := fmt.Sprintf("there are %d warnings; the limit of one report is 1,000", l.count)
		return append(slices.Clip(l.kept), Problem{Message: message})
	}
	return l.kept
}

// Add appends a problem, and reports whether there is room for more. The first problem past the limit
// is replaced by one that names the limit.
func (ps *Problems) Add(p Problem) (more bool) {
	switch {
	case len(*ps) < maxProblems:
		*ps = append(*ps, p)
		return true
	case len(*ps) == maxProblems:
		*ps = append(*ps, tooManyProblems)
	}
	return false
}

// Overflowed reports whether a problem has been left out, so that it is no use to look for more.
func (ps Problems) Overflowed() bool { return len(ps) > 0 && ps[len(ps)-1] == tooManyProblems }

// Merge returns two reports as one, in the order of their files and lines, and within the limit of one report.
func (ps Problems) Merge(others Problems) Problems {
	all := slices.Concat(ps, others)
	all = slices.DeleteFunc(all, func(p Problem) bool { return p == tooManyProblems })
	slices.SortStableFunc(all, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	if len(all) > maxProblems || ps.Overflowed() || others.Overflowed() {
		listed := all[:min(len(all), maxProblems)]
		return append(listed, tooManyProblems)
	}
	return all
}
