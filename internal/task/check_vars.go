package task

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// These checks are for what a job takes in and gives out: vars, results, expect and skip_on_exit_code.

func (it item) checkVars(t *Task) {
	if len(t.Vars) > maxVars {
		it.refuse("vars", "it has %d variables; the limit is 100", len(t.Vars))
		return
	}
	defaults := map[string]string{}
	problemsBefore := it.problems.count
	for _, name := range slices.Sorted(maps.Keys(t.Vars)) {
		it.checkVarName(t, name)
		it.checkVar(t, name)
		if v := t.Vars[name]; v.Default != nil {
			defaults[name] = *v.Default
		}
	}
	if it.problems.count > problemsBefore || len(defaults) == 0 {
		return
	}
	if err := CheckGiven(defaults); err != nil {
		it.refuse("vars", "vars: of their defaults, %v", err)
	} else if err := t.CheckValues(defaults, mapValues(defaults, func(_, _ string) string { return ", its default," })); err != nil {
		it.refuse("vars", "%v", err)
	}
}

func (it item) checkVarName(t *Task, name string) {
	field := "vars." + name
	_, inEnv := t.Env[name]
	_, isParam := t.Params[name]
	if err := CheckVarName(name); err != nil {
		it.refuse(field, "vars: %v", err)
	} else if inEnv || isParam || slices.Contains(t.Secrets, name) {
		it.refuse(field, "vars: %s is also in params, env or secrets; keep one", name)
	}
}

func (it item) checkVar(t *Task, name string) {
	const longestPattern = 4096
	field := "vars." + name
	v := t.Vars[name]
	if len(v.Pattern) > longestPattern {
		it.refuse(field, "vars: %s: its pattern is longer than 4,096 bytes, which is the limit", name)
	} else if _, err := v.wholePattern(); err != nil {
		it.refuse(field, "vars: %s: its pattern is not a regular expression: %.200v", name, err)
	}
	if !isText(v.Pattern + strings.Join(v.Choices, "")) {
		it.refuse(field, "vars: %s holds a NUL character", name)
	}
	if v.Default != nil && (strayDate.MatchString(*v.Default) || t.namesParam(*v.Default)) {
		it.refuse(field, "vars: %s: no date or parameter is filled into a default; use the parameter in the body", name)
	}

	mayBeGiven := v.Default != nil || v.From != "" || t.WaitsFor(OnEvent)
	switch {
	case it.misread():
	case (v.From == "") != (v.Result == ""):
		it.refuse(field, "vars: %s needs both from and result, as in {from: extract, result: rows}", name)
	case !mayBeGiven && t.IsScheduled():
		it.warn(field, "vars: %s has no default, parent or event to come from, so its scheduled jobs will fail", name)
	}
}

// checkResultSources checks the variables of task i against the parents that they come from.
func (k *checker) checkResultSources(g *graph, i int) {
	t := g.tasks[i]
	if !t.ReadsResults() {
		return
	}
	it := k.task(g, i)
	for _, name := range slices.Sorted(maps.Keys(t.Vars)) {
		v := t.Vars[name]
		field := "vars." + name
		parent, exists := g.index[v.From]
		isParent := slices.ContainsFunc(t.Depends, func(d Dependency) bool { return d.Task == v.From })
		switch {
		case v.From == "" || v.Result == "" || it.misread():
		case !k.inSet(i): // it may be another team's, whose variables are not for the caller to see
			if exists && !k.task(g, parent).misread() && !slices.Contains(g.tasks[parent].Results, v.Result) {
				it.refuse(field, "it needs the result %.128q, which is not in the results of %q", v.Result, v.From)
			}
		case !isParent && exists && g.leadsTo(parent, i):
			it.refuse(field, "vars: %s comes from %q, which would be a loop through results, since that needs this task first; "+
				"to read an earlier job's result, add {task: %[2]s, match: previous} to depends", name, v.From)
		case !isParent:
			it.refuse(field, "vars: %s comes from %.128q, which is not in depends; add it there", name, v.From)
		case exists && !k.task(g, parent).misread() && !slices.Contains(g.tasks[parent].Results, v.Result):
			hint := k.suggest(v.Result, slices.Values(g.tasks[parent].Results))
			it.refuse(field, "vars: %s needs the result %.128q, which is not in the results of %q%s", name, v.Result, v.From, hint)
		}
	}
}

// leadsTo reports whether a task is another, or depends on it or on its results, directly or not.
func (g *graph) leadsTo(from, to int) bool {
	seen := map[int]bool{from: true}
	for pending := []int{from}; len(pending) > 0; pending = pending[1:] {
		t := g.tasks[pending[0]]
		var needed []string
		for _, d := range t.Depends {
			needed = append(needed, d.Task)
		}
		for _, v := range t.Vars {
			needed = append(needed, v.From)
		}
		for _, name := range needed {
			if parent, exists := g.index[name]; exists && !seen[parent] {
				seen[parent] = true
				pending = append(pending, parent)
			}
		}
	}
	return seen[to]
}

func (it item) checkResults(t *Task) {
	if t.Results == nil {
		return
	}
	if len(t.Results) > maxResults {
		it.refuse("results", "it has %d results; the limit is 100", len(t.Results))
		return
	}
	for i, name := range t.Results {
		field := "results." + strconv.Itoa(i)
		if !IsName(name) {
			it.refuse(field, "results: %.128q may hold only letters, digits, _ . and -", name)
		} else if slices.Index(t.Results, name) < i {
			it.refuse(field, "results: %s is named twice", name)
		}
	}
	switch {
	case it.misread():
	case t.Steps != nil:
		it.refuse("results", "a task with steps has no results; publish them from a task below it")
	case t.SQL == "" && t.HTTP == nil && !it.runsCommand(&t.Body):
		it.refuse("results", "only shell, sql, http, and a spark app in client mode can give results")
	}
}

// runsCommand reports whether a body is a program with a file for its results and an exit code of its own.
func (it item) runsCommand(b *Body) bool {
	return b.mayRunInContainer() || b.Spark != nil && b.Spark.App != "" && !it.runsInSparkCluster(b)
}

func (it item) runsInSparkCluster(b *Body) bool {
	return it.Node != nil && it.Node.Connections[b.Connection].IsSparkCluster()
}

func (it item) checkSkipCodes(t *Task) {
	const field = "skip_on_exit_code"
	switch {
	case len(t.SkipOnExitCode) == 0 || it.misread():
	case t.Steps != nil:
		it.refuse(field, "a task with steps cannot skip itself; put %s on a task above it", field)
	case !it.runsCommand(&t.Body):
		it.refuse(field, "only shell, and a spark app in client mode, have an exit code for %s", field)
	case slices.Min(t.SkipOnExitCode) < 1 || slices.Max(t.SkipOnExitCode) > 255:
		it.refuse(field, "%s takes codes from 1 to 255", field)
	case slices.Contains(t.SkipOnExitCode, 1):
		it.warn(field, "most programs exit 1 when they fail, so a failure would skip the job; choose a code such as 99")
	}
}

// checkExpectations refuses an expect that would judge nothing.
func (it item) checkExpectations(t *Task) {
	const onlySQL = "expect judges the last query of a sql body, and there is none here"
	if it.misread() {
		return
	}
	if t.Expect != "" && t.SQL == "" {
		it.refuse("expect", onlySQL)
	}
	if t.Expect == ExpectNoRows && t.Results != nil {
		it.refuse("expect", "results come from the first row, and expect is no_rows; keep one")
	}
	for i, step := range t.Steps {
		if step.Expect != "" && step.SQL == "" {
			it.step(t, i).refuse("expect", onlySQL)
		}
	}
}
