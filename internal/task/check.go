package task

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"taierd/internal/cycle"
)

// Context is what a Set is checked against.
type Context struct {
	Zone cycle.Zone // the cluster's
	// Today starts the days on which the limit on edges is tried.
	Today cycle.Day
	// Stored is what a server holds already. The Set replaces what it names again.
	// Check changes the stored tasks that follow a parent's new name or schedule, or whose patterns fit other tasks now.
	Stored Set
	// Removed names the tasks that go away with this Set.
	Removed []string
	// TeamOf, if it is set, names the team of a stored task in that task's problems.
	TeamOf func(task string) TeamName
	// Node is nil without a server.
	Node *Node
	// Partial says that more is defined elsewhere, so an unknown name is no problem.
	Partial bool
	// External says the same of the tasks, queues and calendars that it fits.
	External Patterns
	// KeptSources holds the sources of the Set's tasks that will not get their own, by name.
	KeptSources map[string]string

	// FromFiles says that the Set was read from task files.
	FromFiles bool
	// Misread holds the items whose text had problems. What may only follow from those is not reported.
	Misread map[Location]bool
}

// isOneApply is false for the Set of an importer, which comes from neither files nor a server. Such a Set may be
// applied in parts, and the importer needs every problem, so the limits on a whole apply do not hold for it.
func (c *Context) isOneApply() bool { return c.FromFiles || c.Node != nil }

// mayBeElsewhere reports whether an unknown name is no problem.
func (c *Context) mayBeElsewhere(name string) bool { return c.Partial || c.External.Fit(name) }

// Node is what the configuration of a server offers to tasks.
type Node struct {
	Secrets     []string
	Channels    []string
	Connections map[string]Engine
	Shadow      bool // it opens no connection, so needs none
	// MaxJobsPerDay is how many cycle jobs an apply may raise a day to. 0 is any number.
	MaxJobsPerDay int64
}

// checker gathers the problems of a Set.
type checker struct {
	Context
	suggester
	set                *Set
	problems, warnings problemList
	clipped            map[string]bool          // the answers of Timing.ClipsAll, by timingKey
	frequent           map[string]bool          // the answers of Timing.FiresTwiceADay, by timingKey
	firing             map[scheduleID]bool      // the answers of everFires
	daysTried          int                      // by everFires
	repeats            map[repeatKey]*cycle.Day // the answers of repeatedOn
	bodies             taskBodies               // of the task under check
}

// Check fills in the Set's defaults, and returns what is doubtful in it and what is wrong.
func (s *Set) Check(c Context) (warnings, problems Problems) {
	k := &checker{
		Context: c, set: s,
		clipped: map[string]bool{}, frequent: map[string]bool{}, firing: map[scheduleID]bool{}, repeats: map[repeatKey]*cycle.Day{},
	}
	k.problems.keepsAll = !c.isOneApply()
	k.checkSet()
	return k.warnings.asWarnings(), k.problems.asErrors()
}

func (k *checker) checkSet() {
	s := k.set
	if len(s.Tasks) > MaxTasks {
		k.problems.add(TooManyTasks(len(s.Tasks)))
		return
	}
	s.complete(k.Zone)
	if k.isOneApply() {
		k.checkParsedBytes()
	}
	if k.problems.count > 0 {
		return
	}
	g := newGraph(s, &k.Stored)
	for i := range k.Stored.Tasks {
		k.Stored.Tasks[i].restorePatterns()
	}
	k.resolveRenames(g)
	k.resolvePatterns(g)
	k.resolveSchedules(g)

	defined := map[string]Location{}
	k.checkTeams(defined)
	for i, queue := range s.Queues {
		it := k.item("queues", i, queue.Name)
		it.checkName(queue.Name, defined)
		if queue.Limit != nil && *queue.Limit < 0 {
			it.refuse("limit", "limit %d is negative", *queue.Limit)
		}
	}
	for i, calendar := range s.Calendars {
		it := k.item("calendars", i, calendar.Name)
		it.checkName(calendar.Name, defined)
		it.checkCalendar(calendar)
	}
	for i := range s.Tasks {
		if k.problems.overflowed() {
			return
		}
		t := &s.Tasks[i]
		it := k.item("tasks", i, t.Name)
		it.checkName(t.Name, defined)
		it.checkTask(t)
	}
	if !k.problems.overflowed() {
		k.checkGraph(g)
	}
}

// item is one team, queue, calendar, task or step under check.
type item struct {
	*checker
	location Location // empty for a stored task
	subject  string   // starts its messages, as in `task "orders"`
	suffix   string   // ends them
	prefix   string   // leads from location to a step, as in "steps.2."
	// storedName is that of a stored task.
	storedName string
}

func (k *checker) item(section string, index int, name string) item {
	noun := strings.TrimSuffix(section, "s")
	return item{checker: k, location: Locate(section, index), subject: fmt.Sprintf("%s %.128q", noun, name)}
}

// misread reports whether the item's text had problems, so that a missing or odd value may only follow from those.
func (it item) misread() bool { return it.Misread[it.location] }

func (it item) problem(field, format string, args ...any) Problem {
	p := Problem{Message: it.subject + ": " + fmt.Sprintf(format, args...) + it.suffix}
	if it.storedName != "" && it.TeamOf != nil && it.TeamOf(it.storedName) != "" {
		p.Message += fmt.Sprintf(" (that task is team %s's)", it.TeamOf(it.storedName))
	}
	if it.location != "" {
		p.Location = it.location.at(it.prefix + field)
	}
	return p
}

func (it item) refuse(field, format string, args ...any) {
	it.report(&it.problems, field, format, args...)
}

// refuseNear also gives the text at fault, so that its line can be found within a long value.
func (it item) refuseNear(field, near, format string, args ...any) {
	p := it.problem(field, format, args...)
	p.Near = near
	it.problems.add(p)
}

func (it item) warn(field, format string, args ...any) {
	it.report(&it.warnings, field, format, args...)
}

func (it item) report(list *problemList, field, format string, args ...any) {
	if list.full() {
		list.count++ // without the cost of a message
		return
	}
	list.add(it.problem(field, format, args...))
}

var (
	namePattern     = regexp.MustCompile(`^[\pL\pM\pN_.-]+$`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// IsName reports whether text holds only what a name may.
func IsName(text string) bool {
	return namePattern.MatchString(text) && utf8.RuneCountInString(text) <= maxNameRunes
}

// checkName also refuses a name that is in defined, and adds a new one to it.
func (it item) checkName(name string, defined map[string]Location) {
	switch {
	case name == "":
		if !it.misread() {
			it.refuse("name", "it has no name")
		}
	case !namePattern.MatchString(name):
		it.refuse("name", "a name may hold only letters, digits, _ . and -")
	case utf8.RuneCountInString(name) > maxNameRunes:
		it.refuse("name", "its name is longer than %d characters, which is the limit", maxNameRunes)
	case defined[it.subject] != "":
		duplicate := it.problem("name", "duplicate name")
		duplicate.First = defined[it.subject]
		it.problems.add(duplicate)
	default:
		defined[it.subject] = it.location.at(it.prefix + "name")
	}
}

func (it item) checkCalendar(c Calendar) {
	excluded := map[cycle.Day]bool{}
	for _, day := range c.Exclude {
		excluded[day] = true
	}
	for i, day := range c.Include {
		if excluded[day] && !it.misread() {
			it.refuse("include."+strconv.Itoa(i), "%s is both included and excluded", day)
		}
	}
}
