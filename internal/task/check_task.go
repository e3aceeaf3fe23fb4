package task

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

func (it item) checkTask(t *Task) {
	it.checkBodies(t)
	if t.Start != nil && t.End != nil && *t.End < *t.Start && !it.misread() {
		it.refuse("end", "it ends on %s, before it starts on %s", t.End, t.Start)
	}
	isEmpty := func(c cycle.Cron) bool { return c.String() == "" }
	if slices.ContainsFunc(t.Schedule, isEmpty) && !it.misread() {
		it.refuse("schedule", "a schedule is empty")
	}
	it.checkRetries(t.Retries)
	it.checkSchedule(t)
	it.checkWorkdir(t.Workdir)
	it.checkFiles(t)
	it.checkDeadline(t)
	it.checkAlerts(t.Alerts)
	it.checkText(t)
	it.checkNotes(t)
	it.checkValues(t)
	it.checkHidden(t)
	it.checkSecrets(t)
	it.checkDepends(t)
	it.checkWait(t)
	it.checkVars(t)
	it.checkResults(t)
	it.checkSkipCodes(t)
	it.checkExpectations(t)
	it.checkDateParams(t)
	it.checkRename(t)
}

func (it item) checkRename(t *Task) {
	switch {
	case t.RenamedFrom == "":
	case t.RenamedFrom == t.Name:
		it.refuse("renamed_from", "renamed_from is its own name; give the name that it had before")
	case !IsName(t.RenamedFrom):
		it.refuse("renamed_from", "renamed_from: %.128q is not a task's name", t.RenamedFrom)
	}
}

func (it item) checkRetries(retries int32) {
	if retries < 0 || retries > maxRetries {
		it.refuse("retries", "retries must be from 0 to 10,000")
	}
}

func (it item) checkWorkdir(workdir string) {
	first, _, _ := strings.Cut(workdir, "/")
	if strings.HasPrefix(first, "~") && first != "~" {
		it.refuse("workdir", "workdir does not expand ~USER; write the folder's whole path")
	}
	if strings.HasPrefix(first, "$") {
		it.refuse("workdir", "workdir expands no variable or parameter; write the folder's whole path, or ~ for its user's home")
	}
}

func (it item) checkDeadline(t *Task) {
	switch {
	case t.Deadline == "0s":
		it.refuse("deadline", "no job can meet a deadline of 0s")
	case t.Deadline != "" && !t.IsScheduled() && !t.FollowsParent() && !it.misread():
		it.warn("deadline", "only cycle jobs have deadlines, and it has no schedule")
	}
}

func (it item) checkAlerts(channels []string) {
	if it.Node == nil {
		return
	}
	for i, channel := range channels {
		if !slices.Contains(it.Node.Channels, channel) {
			hint := it.suggest(channel, slices.Values(it.Node.Channels))
			it.warn("alerts."+strconv.Itoa(i),
				"the node that answered has no channel %.128q, and alerts wait until some node has%s", channel, hint)
		}
	}
}

// fitsEnvironment reports whether a variable is within Linux's limit on one.
func fitsEnvironment(name, value string) bool {
	const maxVariableBytes = 128 << 10
	return len(name)+len("=")+len(value)+len("\x00") <= maxVariableBytes
}

// checkText refuses the names and the text that could not be stored, or given to a command.
func (it item) checkText(t *Task) {
	// Neither a command nor PostgreSQL can hold a NUL.
	noNUL := func(field, text string) {
		if strings.ContainsRune(text, 0) {
			it.refuse(field, "%s holds a NUL character", field)
		}
	}
	noNUL("owner", t.Owner)
	noNUL("description", t.Description)
	noNUL("runbook", t.Runbook)
	noNUL("workdir", t.Workdir)
	noNUL("run_as", t.RunAs)
	noNUL("meta", joinEntries(t.Meta))
	noNUL("source", t.Source)
	noNUL("alerts", strings.Join(t.Alerts, ""))
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		field := "env." + name
		switch {
		case !variablePattern.MatchString(name):
			it.refuse(field, "env: %.128q is not a variable's name", name)
		case strings.HasPrefix(name, "TAIER_"):
			it.refuse(field, "env: %s: names that start with TAIER_ are set by the scheduler", name)
		case !fitsEnvironment(name, t.Env[name]):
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
		field := "secrets." + strconv.Itoa(i)
		_, inEnv := t.Env[name]
		switch {
		case !IsVariable(name):
			it.refuse(field, "secrets: %.128q is not a variable's name that a task may set", name)
		case inEnv:
			it.refuse(field, "%s is in both env and secrets", name)
		case it.Node != nil && !slices.Contains(it.Node.Secrets, name):
			hint := it.suggest(name, slices.Values(it.Node.Secrets))
			it.warn(field, "the node that answered has no secret %s, and its jobs fail where it is missing%s", name, hint)
		}
	}
}

func (it item) checkDepends(t *Task) {
	parents := map[string]bool{}
	seen := map[Dependency]bool{}
	for i, d := range t.Depends {
		field := t.dependsField(i)
		withoutRule := d.withoutRule()
		switch {
		case d.Task == "" && !it.misread():
			it.refuse(field, "a dependency names no task")
		case d.Task != "" && seen[withoutRule]:
			it.refuse(field, "it depends on %.128q with match %s twice", d.Task, d.Match)
		case d.Task == t.Name && d.Rule == job.RuleFailed:
			it.refuse(field, "with the rule failed on itself, its first job would be skipped, and so would all after it")
		}
		parents[d.Task] = true
		seen[withoutRule] = true
	}
	if len(parents) > MaxParents {
		it.refuse("depends", "it has %d parent tasks; the limit is 1,000", len(parents))
	}
}

func (it item) checkSchedule(t *Task) {
	switch {
	case len(t.Schedule) > 1 && slices.ContainsFunc(t.Schedule, cycle.Cron.IsWord):
		it.refuse("schedule", "@parent and manual cannot be in a list of schedules")
	case t.FollowsParent() && len(t.Depends)+len(t.WrittenDepends) == 0 && !it.misread():
		it.refuse("schedule", "its schedule is @parent, and it has no depends")
	case t.FollowsParent(): // the parent's is checked
	case len(t.Schedule) > maxSchedules:
		it.refuse("schedule", "it has %d schedules; the limit is 1,000", len(t.Schedule))
	case t.Fires().MostPerDay() > maxDailyFires:
		it.refuse("schedule", "its schedules could fire more than 250,000 times in a day between them, which is the limit")
	case t.Between != nil && !it.misread() && it.clipsAll(t.Fires()):
		it.warn("between", "between leaves out every time of its schedule, so it never fires")
	}
}

// clipsAll remembers the answers of Timing.ClipsAll, which lists every time of day.
func (k *checker) clipsAll(t cycle.Timing) bool {
	key := timingKey(cycle.Timing{Schedule: t.Schedule, Between: t.Between})
	if _, known := k.clipped[key]; !known {
		k.clipped[key] = t.ClipsAll()
	}
	return k.clipped[key]
}
