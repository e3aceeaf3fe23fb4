package dolphin

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/importer"
	"taierd/internal/importer/workflow"
)

// property is a parameter of a task, a workflow or a project.
type property struct {
	Name      string          `json:"prop"`
	Direction choice          `json:"direct"`
	Type      choice          `json:"type"`
	Value     importer.Scalar `json:"value"`
}

func (s *step) readLocals() error {
	params, err := paramsOf[struct {
		Locals []property `json:"localParams"`
	}](s.taskDefinition)
	s.locals = params.Locals
	for _, p := range s.locals {
		if p.Direction == outgoing {
			s.in.root.passed[p.Name] = true
		}
	}
	return err
}

// mayReceive reports whether a task that runs before this one passes a parameter on.
func (s *step) mayReceive(name string) bool {
	if !s.in.root.passed[name] {
		return false
	}
	passesIt := func(p property) bool { return p.Name == name && p.Direction == outgoing }
	var earlier []*step
	for own := s; own != nil; own = own.in.caller {
		earlier = append(earlier, own.parents...)
	}
	seen := map[*step]bool{}
	for i := 0; i < len(earlier); i++ {
		other := earlier[i]
		if seen[other] {
			continue
		}
		seen[other] = true
		if slices.ContainsFunc(other.locals, passesIt) {
			return true
		}
		earlier = append(earlier, other.parents...)
		if other.child != nil {
			earlier = append(earlier, other.child.steps...)
		}
	}
	return false
}

// values fills in the parameters and the dates of one task, with marks for what each job gives. It keeps the first error.
type values struct {
	*converter
	step *step
	err  error
	// open holds the parameters whose values are being filled in. One that names itself means the next of that name.
	open   []*property
	filled int // bytes so far
}

func (v *values) fail(err error) { v.err = cmp.Or(v.err, err) }

// layers returns the lists of parameters, the one that wins first.
func (v *values) layers() [][]property {
	var locals, globals [][]property
	for s := v.step; s != nil; s = s.in.caller {
		locals = append(locals, s.locals)
		globals = append(globals, s.in.globals)
	}
	return append(slices.Concat(locals, globals), v.projectParams[v.step.in.ProjectCode])
}

func (v *values) find(name string) *property {
	for _, layer := range v.layers() {
		for i := range layer {
			if p := &layer[i]; p.Name == name && !slices.Contains(v.open, p) {
				return p
			}
		}
	}
	return nil
}

// mostFilledBytes bounds what parameters within parameters may grow to.
const mostFilledBytes = 4 << 20

// lookUp returns the text of a parameter, and its type.
func (v *values) lookUp(name string) (text string, kind choice, isKnown bool) {
	if v.step.mayReceive(name) {
		v.fail(errPassed.With(name))
	}
	p := v.find(name)
	if p == nil {
		text, isKnown = v.builtIn(name)
		return text, "", isKnown
	}
	if v.filled += len(p.Value); v.filled > mostFilledBytes {
		v.fail(errParameter.With(name))
		return "", "", false
	}
	v.open = append(v.open, p)
	text = v.fill(string(p.Value))
	v.open = v.open[:len(v.open)-1]
	return v.step.task.Param(name, text), p.Type, true
}

var builtInDates = map[string]string{
	"system.biz.date": "last_day(yyyyMMdd)", "system.biz.curdate": "yyyyMMdd", "system.datetime": "yyyyMMddHHmmss",
}

func (v *values) builtIn(name string) (_ string, isKnown bool) {
	if expression, isDate := builtInDates[name]; isDate {
		return v.date(expression), true
	}
	s := v.step
	text := map[string]string{
		"system.task.definition.name": s.Name, "system.task.definition.code": string(s.Code),
		"system.workflow.definition.name": s.in.Name, "system.workflow.definition.code": string(s.in.Code),
		"system.project.name": s.in.ProjectName, "system.project.code": string(s.in.ProjectCode),
	}[name]
	if text == "" && strings.HasPrefix(name, "system.") {
		v.fail(errParameter.With(name))
	}
	v.fail(workflow.CheckSource(text))
	return text, text != ""
}

var placeholder = regexp.MustCompile(`\$\{([^{}]*)\}`)

// fill leaves a name that is no parameter as it is, since a script may have a variable of that name.
func (v *values) fill(text string) string {
	if !v.accepts(text) {
		return ""
	}
	return v.fillDates(placeholder.ReplaceAllStringFunc(text, func(found string) string {
		if value, _, isKnown := v.lookUp(placeholder.FindStringSubmatch(found)[1]); isKnown {
			return value
		}
		return found
	}))
}

// accepts is false once the task needs a person, so that no more work is spent on it.
func (v *values) accepts(source string) bool {
	v.fail(workflow.CheckSource(source))
	return v.err == nil
}
