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

// Fault is what validate would refuse in one task.
type Fault struct {
	Task    int      // an index
	Field   []string // the path from there
	Message string
}

// Faults validates a copy of the tasks, since that spells out every default.
func (im *Import) Faults() (faults []Fault, _ error) {
	var set task.Set
	text, err := taskfile.JSON(im.Set)
	if err != nil {
		return nil, err
	} else if err := json.Unmarshal(text, &set); err != nil {
		return nil, err
	}
	_, problems := set.Check(task.Context{Zone: cycle.UTC, Today: cycle.UTC.Day(time.Now())})
	for _, p := range problems {
		path := strings.Split(string(p.Location), ".")
		if len(path) < 3 || path[0] != "tasks" {
			return nil, problems
		}
		index, _ := strconv.Atoi(path[1])
		faults = append(faults, Fault{index, path[2:], p.Message})
	}
	return faults, nil
}

var unfit = regexp.MustCompile(`[^\pL\pM\pN_.-]+`)

// Name returns text if it can be a name. Otherwise it puts _ for what cannot stand there, and leaves room for a suffix.
func Name(text string) string {
	if text = task.Name(text); task.IsName(text) {
		return text
	}
	runes := []rune(strings.Trim(unfit.ReplaceAllString(text, "_"), "_"))
	if len(runes) == 0 {
		return "task"
	}
	return string(runes[:min(len(runes), 100)])
}

// Names hands out each name once.
type Names map[string]int

// Take returns name or, if that is taken, name-2, name-3 and so on.
func (n Names) Take(name string) string {
	for free := name; ; free = fmt.Sprint(name, "-", n[name]) {
		if n[free] == 0 {
			n[free] = 1
			return free
		}
		n[name]++
	}
}

// HereDocument returns a redirection, which ends a line of shell, that gives text as it stands to standard input.
func HereDocument(text string) string {
	text = strings.TrimSuffix(text, "\n")
	end, lines := "END", strings.Split(text, "\n")
	for slices.Contains(lines, end) {
		end += "_"
	}
	return fmt.Sprintf("<<'%s'\n%s\n%[1]s\n", end, text)
}
