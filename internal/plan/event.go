package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/refusal"
	"taierd/internal/task"
	"taierd/internal/words"
)

// NewEvent returns an event as it is stored, or refuses it.
func NewEvent(request apitypes.EventRequest) (apitypes.EventRequest, error) {
	event := apitypes.EventRequest{Name: task.Name(request.Name), Key: task.Name(request.Key), Vars: map[string]string{}}
	maps.Copy(event.Vars, request.Vars)
	if !task.IsName(event.Name) {
		const text = "%.128q is not an event's name, which holds up to 128 letters, digits, _ . and -"
		return event, refusal.Invalid(fmt.Sprintf(text, event.Name))
	}
	if err := task.CheckKey(event.Key); err != nil {
		return event, refusal.Invalid(err.Error())
	}
	if err := task.CheckGiven(event.Vars); err != nil {
		return event, refusal.Invalid(err.Error())
	}
	return event, nil
}

// EventListeners is what is known of the tasks that wait for the events of one name.
type EventListeners struct {
	Awaited    bool
	Vars       []string // those that the tasks declare
	OtherNames []string // those that tasks wait for, if none waits for this one
	AllByDay   bool     // each waits for its job's day as the key
}

// Check returns the warnings for an event. A sender cannot know all who listen, so an unknown name is no error.
// But a slip of a variable's name is refused, since the job would run on that variable's default.
func (l EventListeners) Check(event apitypes.EventRequest) (warnings []string, _ error) {
	if !l.Awaited {
		hint := words.Suggest(event.Name, slices.Values(l.OtherNames))
		return []string{fmt.Sprintf("no task waits for events named %s%s", event.Name, hint)}, nil
	}
	unsent := slices.DeleteFunc(slices.Clone(l.Vars), func(name string) bool {
		_, isSent := event.Vars[name]
		return isSent
	})
	warnings = []string{}
	if _, err := time.Parse(time.DateOnly, event.Key); err != nil && l.AllByDay {
		const text = "no job will take this key: those that wait for %s take their day, as in 2027-03-01"
		warnings = append(warnings, fmt.Sprintf(text, event.Name))
	}
	for _, name := range slices.Sorted(maps.Keys(event.Vars)) {
		if slices.Contains(l.Vars, name) {
			continue
		}
		message := fmt.Sprintf("unknown variable %s: no task that waits for %s declares it in vars", name, event.Name)
		if hint := words.Suggest(name, slices.Values(unsent)); hint != "" {
			return nil, refusal.Invalid(message + hint)
		}
		warnings = append(warnings, message)
	}
	return warnings, nil
}
