package reader

import (
	"context"

	"taierd/internal/apitypes"
	"taierd/internal/store"
	"taierd/internal/task"
)

// addInputs adds a job's results, conditions and variables. shown is its task as the caller may see it.
func (r Reader) addInputs(ctx context.Context, detail *apitypes.JobDetail, shown *task.Spec, times task.Times) error {
	inputs, err := r.Store.JobInputs(ctx, detail.Key())
	if err != nil {
		return err
	}
	detail.Results = task.Results{}
	for name, value := range inputs.Results {
		detail.Results[name] = r.secrets.Mask(value)
	}
	detail.Vars = map[string]string{}
	detail.Wait = []apitypes.ConditionState{}
	if detail.Outline {
		return nil
	}

	if inputs.Resolved == nil {
		inputs.Resolved = inputs.Given
	}
	detail.Vars = r.shownValues(detail.Task, inputs.Resolved)
	for _, p := range inputs.Progress {
		state := apitypes.ConditionState{Condition: p.Condition, Outcome: p.Outcome, Found: p.Found}
		if !p.CheckedAt.IsZero() {
			state.CheckedAt = &p.CheckedAt
		}
		detail.Wait = append(detail.Wait, state)
	}
	if inputs.Progress == nil {
		for _, condition := range shown.DescribeWait(times) {
			detail.Wait = append(detail.Wait, apitypes.ConditionState{Condition: r.secrets.Mask(condition)})
		}
	}
	return nil
}

// shownValues takes those of a task or an event. It never returns nil.
func (r Reader) shownValues(of string, values map[string]string) map[string]string {
	shown := map[string]string{}
	for name, value := range r.viewOf(of).Values(values) {
		shown[name] = r.secrets.Mask(value)
	}
	return shown
}

// Events returns a page of events.
func (r Reader) Events(ctx context.Context, q store.EventQuery) ([]apitypes.DataEvent, error) {
	events, err := r.Store.Events(ctx, q)
	for i := range events {
		events[i].Vars = r.shownValues(events[i].Name, events[i].Vars)
	}
	return events, err
}
