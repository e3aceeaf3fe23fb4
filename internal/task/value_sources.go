package task

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"taierd/internal/job"
)

// ValueSources is all that a job's variables may come from.
type ValueSources struct {
	Given  map[string]string // by run --var
	Events []EventValues     // those that it waited for
	// Parents holds, by its task's name, the newest job that was matched and not skipped.
	Parents map[string]*ParentResults
	// OwnLast is the last job of its own task that has published any results, before its time. It may be nil.
	OwnLast *ParentResults
}

// EventValues are those of one event.
type EventValues struct {
	Name string
	Vars map[string]string
}

// ParentResults is a parent, and what it has published.
type ParentResults struct {
	job.Parent
	Results Results
	Masked  []string // the names of those that held a secret
}

// AddParent takes one of the job's parents into account. Its results are filled in afterwards.
func (sources *ValueSources) AddParent(p job.Parent) {
	if p.Status == job.Skipped || p.Absence == job.ChainStart {
		return
	}
	if sources.Parents == nil {
		sources.Parents = map[string]*ParentResults{}
	}
	if known := sources.Parents[p.TaskName]; known == nil || p.At.After(known.At) {
		sources.Parents[p.TaskName] = &ParentResults{Parent: p}
	}
}

// ResolveVars returns the value of each variable that the task declares.
func (s *Spec) ResolveVars(sources ValueSources) (Variables, error) {
	values := Variables{}
	origins := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Vars)) {
		value, origin, err := sources.find(s.Name, name, s.Vars[name])
		if err != nil {
			return nil, fmt.Errorf("variable %s has no value: %w", name, err)
		}
		values[name] = value
		origins[name] = origin
	}
	if err := s.CheckValues(values, origins); err != nil {
		return nil, err
	}
	return values, nil
}

// find also returns where the value came from, in words that follow it.
func (sources *ValueSources) find(task, name string, v Var) (value, origin string, _ error) {
	if value, isGiven := sources.Given[name]; isGiven {
		return value, "", nil
	}
	parent := sources.Parents[v.From]
	if parent != nil {
		if value, origin, err := parent.result(v.Result); err != nil || origin != "" {
			return value, origin, err
		}
		if err := parent.checkKnown(); err != nil {
			return "", "", err
		}
	}
	// A watermark outlasts a job that has failed, or was marked. Its default is only for the first job.
	if v.From == task && sources.OwnLast != nil {
		if value, origin, err := sources.OwnLast.result(v.Result); err != nil || origin != "" {
			return value, origin, err
		}
	}
	value, origin, err := sources.findInEvents(name)
	switch {
	case err != nil || origin != "":
		return value, origin, err
	case v.Default != nil:
		return *v.Default, "", nil
	case parent != nil:
		state := cmp.Or(parent.Absence.Explain(), parent.Status.AsVerb())
		return "", "", fmt.Errorf("parent %s %s, and has no result %s", parent.Name(), state, v.Result)
	case v.From != "":
		return "", "", fmt.Errorf("no job of %s has run for it, and it has no default", v.From)
	case len(sources.Events) > 0:
		return "", "", fmt.Errorf("event %s was sent without it, and it has no default", sources.Events[0].Name)
	}
	return "", "", errors.New("none was given, and it has no default")
}

// result has no origin if the parent has not published it. It refuses one that is masked, which is no longer the value.
func (p *ParentResults) result(name string) (value, origin string, _ error) {
	value, published := p.Results[name]
	switch {
	case !published:
		return "", "", nil
	case slices.Contains(p.Masked, name):
		return "", "", fmt.Errorf("the result %s of %s held a secret, and was masked; pass a secret by the key secrets", name, p.Name())
	}
	return value, ", from " + p.Name() + ",", nil
}

// checkKnown refuses a parent whose results are gone, or still to come. A default in their place would be a wrong value.
func (p *ParentResults) checkKnown() error {
	isPurged := p.Job.ID == 0 && p.Absence == "" && p.Status == job.Succeeded
	switch {
	case isPurged || p.Absence == job.Forgotten:
		return fmt.Errorf("parent %s has been purged, with its results; a backfill makes them again", p.Name())
	case p.Absence == "" && !p.Status.Final():
		return fmt.Errorf("parent %s is being run again", p.Name())
	}
	return nil
}

func (sources *ValueSources) findInEvents(name string) (value, origin string, _ error) {
	for _, event := range sources.Events {
		sent, has := event.Vars[name]
		if has && origin != "" && sent != value {
			return "", "", errors.New("two of its events give it different ones")
		}
		if has {
			value = sent
			origin = ", from event " + event.Name + ","
		}
	}
	return value, origin, nil
}
