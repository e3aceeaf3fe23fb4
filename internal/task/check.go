package task

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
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
	Stored Set
	// Removed names the tasks that go away with this Set.
	Removed []string
	// Node is nil without a server.
	Node *Node
	// Partial says that more is defined elsewhere, so an unknown name is no problem.
	Partial bool

	// FromFiles says that the Set was read from task files.
	FromFiles bool
	// Misread holds the items whose text had problems. What may only follow from those is not reported.
	Misread map[Location]bool
}

// isOneApply is false for the Set of an importer, which comes from neither files nor a server. That may be
// applied in parts, and the importer mends each of its problems, so the limits on a whole apply leave it alone.
func (c *Context) isOneApply() bool { return c.FromFiles || c.Node != nil }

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
	clipped            map[string]bool // by timingKey
	bodies             taskBodies      // of the task under check
}

// Check fills in the Set's defaults, and returns what is doubtful in it and
// what is wrong.
func (s *Set) Check(c Context) (warnings, problems Problems) {
	k := s.check(c)
	return k.warnings.asWarnings(), k.problems.asErrors()
}

func (s *Set) check(c Context) *checker {
	k := &checker{Context: c, set: s, clipped: map[string]bool{}}
	k.problems.keepsAll = !c.isOneApply()
	if len(s.Tasks) > MaxTasks {
		k.problems.add(TooManyTasks(len(s.Tasks)))
		return k
	}
	s.complete(c.Zone)
	if c.isOneApply() {
		k.checkParsedBytes()
	}
	if k.problems.count > 0 {
		return k
	}
	first := map[string]Location{}
	name := func(section string, i int, name string) item {
		it := item{checker: k, location: Locate(section, i), subject: fmt.Sprintf("%s %.128q", strings.TrimSuffix(section, "s"), name)}
		it.checkName(name, first)
		return it
	}
	for i, q := range s.Queues {
		if it := name("queues", i, q.Name); q.Limit != nil && *q.Limit < 0 {
			it.refuse("limit", "limit %d is negative", *q.Limit)
		}
	}
	for i, calendar := range s.Calendars {
		name("calendars", i, calendar.Name).checkCalendar(calendar)
	}
	for i := 0; i < len(s.Tasks) && !k.problems.overflowed(); i++ {
		name("tasks", i, s.Tasks[i].Name).checkTask(&s.Tasks[i])
	}
	if !k.problems.overflowed() {
		k.checkGraph()
	}
	return k
}

// item is one queue, calendar or task under check.
type item struct {
	*checker
	location Location // empty for a stored task
	subject  string
	prefix   string // leads from there to a step
}

func (it item) problem(field, format string, args ...any) Problem {
	p := Problem{Message: it.subject + ": " + fmt.Sprintf(format, args...)}
	if it.location != "" {
		p.Location = it.location.at(it.prefix + field)
	}
	return p
}

func (it item) refuse(field, format string, args ...any) {
	it.report(&it.problems, field, format, args...)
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

func (it item) checkName(name string, first map[string]Location) {
	switch {
	case name == "":
		if !it.Misread[it.location] {
			it.refuse("name", "it has no name")
		}
	case !namePattern.MatchString(name):
		it.refuse("name", "a name may hold only letters, digits, _ . and -")
	case utf8.RuneCountInString(name) > maxNameRunes:
		it.refuse("name", "its name is longer than %d characters, which is the limit", maxNameRunes)
	case first[it.subject] != "":
		duplicate := it.problem("name", "duplicate name")
		duplicate.First = first[it.subject]
		it.problems.add(duplicate)
	default:
		first[it.subject] = it.location.at(it.prefix + "name")
	}
}

func (it item) checkCalendar(c Calendar) {
	excluded := map[cycle.Day]bool{}
	for _, day := range c.Exclude {
		excluded[day] = true
	}
	for i, day := range c.Include {
		if excluded[day] && !it.Misread[it.location] {
			it.refuse("include."+strconv.Itoa(i), "%s is both included and excluded", day)
		}
	}
}

func (it item) checkTask(t *Task) {
	it.bodies = taskBodies{}
	kinds := t.kinds()
	if t.Steps != nil {
		kinds = append(kinds, "steps")
		it.checkSteps(t)
	}
	it.checkBody(&t.Spec, &t.Body, kinds)
	if it.bodies.renderedBytes > maxTaskBodyBytes {
		it.refuse("steps", "with its parameters filled in, its steps are larger than 64 MiB together, which is the limit")
	}
	if t.Start != nil && t.End != nil && *t.End < *t.Start && !it.Misread[it.location] {
		it.refuse("end", "it ends on %s, before it starts on %s", t.End, t.Start)
	}
	if slices.ContainsFunc(t.Schedule, func(c cycle.Cron) bool { return c.String() == "" }) && !it.Misread[it.location] {
		it.refuse("schedule", "a schedule is empty")
	}
	if t.Retries < 0 || t.Retries > maxRetries {
		it.refuse("retries", "retries must be from 0 to 10,000")
	}
	it.checkSchedule(t)
	if first, _, _ := strings.Cut(t.Workdir, "/"); strings.HasPrefix(first, "~") && first != "~" {
		it.refuse("workdir", "workdir does not expand ~USER; write the folder's whole path")
	}
	if t.Deadline == "0s" {
		it.refuse("deadline", "no job can meet a deadline of 0s")
	} else if t.Deadline != "" && len(t.Schedule) == 0 && !it.Misread[it.location] {
		it.warn("deadline", "only cycle jobs have deadlines, and it has no schedule")
	}
	for i, channel := range t.Alerts {
		if it.Node != nil && !slices.Contains(it.Node.Channels, channel) {
			it.warn("alerts."+strconv.Itoa(i),
				"the node that answered has no channel %.128q, and alerts wait until some node has%s",
				channel, it.suggest(channel, slices.Values(it.Node.Channels)))
		}
	}
	it.checkText(t)
	it.checkValues(t)
	it.checkHidden(t)
	it.checkSecrets(t)
	it.checkDepends(t.Depends)
}

// maxVariableBytes is Linux's limit on one environment variable.
const maxVariableBytes = 128 << 10

func (it item) checkText(t *Task) {
	// Neither a command nor PostgreSQL can hold a NUL.
	noNUL := func(field, text string) {
		if strings.ContainsRune(text, 0) {
			it.refuse(field, "%s holds a NUL character", field)
		}
	}
	noNUL("owner", t.Owner)
	noNUL("workdir", t.Workdir)
	noNUL("run_as", t.RunAs)
	noNUL("meta", strings.Join(pairs(t.Meta, "%s%s"), ""))
	noNUL("source", t.Source)
	noNUL("alerts", strings.Join(t.Alerts, ""))
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		switch field := "env." + name; {
		case !variablePattern.MatchString(name):
			it.refuse(field, "env: %.128q is not a variable's name", name)
		case strings.HasPrefix(name, "TAIER_"):
			it.refuse(field, "env: %s: names that start with TAIER_ are set by the scheduler", name)
		case len(name)+len(t.Env[name])+2 > maxVariableBytes:
			it.refuse(field, "env: %.128s is larger than 128 KiB, which is the limit", name)
		default:
			noNUL(field, t.Env[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Params)) {
		if !namePattern.MatchString(name) {
			it.refuse("params."+name, "params: %.128q may hold only letters, digits, _ . and -", name)
		}
		noNUL("params."+name, t.Params[name].text)
	}
}

// IsVariable reports whether a task may set a variable of that name.
func IsVariable(name string) bool {
	return variablePattern.MatchString(name) && !strings.HasPrefix(name, "TAIER_")
}

func (it item) checkSecrets(t *Task) {
	for i, name := range t.Secrets {
		switch _, inEnv := t.Env[name]; {
		case !IsVariable(name):
			it.refuse("secrets."+strconv.Itoa(i), "secrets: %.128q is not a variable's name that a task may set", name)
		case inEnv:
			it.refuse("secrets."+strconv.Itoa(i), "%s is in both env and secrets", name)
		case it.Node != nil && !slices.Contains(it.Node.Secrets, name):
			it.warn("secrets."+strconv.Itoa(i),
				"the node that answered has no secret %s, and its jobs fail where it is missing%s",
				name, it.suggest(name, slices.Values(it.Node.Secrets)))
		}
	}
}

func (it item) checkDepends(depends []Dependency) {
	parents, seen := map[string]bool{}, map[Dependency]bool{}
	for i, d := range depends {
		parents[d.Task], d.Rule = true, ""
		if field := "depends." + strconv.Itoa(i); d.Task == "" && !it.Misread[it.location] {
			it.refuse(field, "a dependency names no task")
		} else if seen[d] && d.Task != "" {
			it.refuse(field, "it depends on %.128q with match %s twice", d.Task, d.Match)
		}
		seen[d] = true
	}
	if len(parents) > MaxParents {
		it.refuse("depends", "it has %d parent tasks; the limit is 1,000", len(parents))
	}
}
