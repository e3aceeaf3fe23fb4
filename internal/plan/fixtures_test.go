package plan

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

var (
	today = cycle.Date(2027, time.March, 1) // a Monday
	noon  = at(today, 12)
)

func at(day cycle.Day, hour int) time.Time { return day.UTC().Add(time.Duration(hour) * time.Hour) }

func timing(cron string) cycle.Timing {
	parsed, err := cycle.ParseCron(cron)
	if err != nil {
		panic(err)
	}
	return cycle.Timing{Schedule: []cycle.Cron{parsed}, Timezone: cycle.UTC}
}

func always(cron string) cycle.Timeline { return cycle.Always(cycle.NewSchedule(timing(cron), nil)) }

// define returns a task of the file /etl/main.yaml.
func define(name, cron string, edits ...func(*task.Task)) task.Task {
	t := task.Task{Source: "/etl/main.yaml", Spec: task.Spec{Name: name, Timing: timing(cron), Body: task.Body{Shell: "true"}}}
	for _, edit := range edits {
		edit(&t)
	}
	return t
}

func dependsOn(parent string, match cycle.Match) func(*task.Task) {
	return func(t *task.Task) { t.Depends = append(t.Depends, task.Dependency{Task: parent, Match: match}) }
}

func definitions(tasks ...task.Task) *apitypes.Definitions {
	return &apitypes.Definitions{Set: task.Set{Tasks: tasks}}
}

// catalogOf returns revision 5, in which some tasks have the ids from 1 on. It also has the queue warehouse
// with a limit of 2, and the calendar mondays.
func catalogOf(t *testing.T, tasks ...task.Task) *Catalog {
	t.Helper()
	c := NewCatalog()
	c.Revision = 5
	c.Queues[task.DefaultQueue] = StoredQueue{ID: 1}
	c.Queues["warehouse"] = StoredQueue{ID: 2, Limit: new(int32(2))}
	c.Calendars["mondays"] = StoredCalendar{ID: 1, Days: onlyOn(time.Monday)}

	d := definitions(tasks...)
	against, _ := c.untouchedBy(d, nil, &Revert{})
	if _, problems := d.Check(against); problems != nil { // which also writes their defaults into them
		t.Fatal(problems)
	}
	for i, defined := range d.Tasks {
		c.AddTask(&StoredTask{Task: defined, ID: job.TaskID(i + 1), Version: 1, CalendarID: c.Calendars[defined.Calendar].ID})
	}
	return c
}

func onlyOn(day time.Weekday) cycle.Calendar {
	return cycle.Calendar{Weekdays: []cycle.Weekday{cycle.Weekday(day)}}
}

// timelinesOf takes each live task to have always had its schedule.
func timelinesOf(c *Catalog) map[job.TaskID]cycle.Timeline {
	timelines := map[job.TaskID]cycle.Timeline{}
	for _, stored := range c.Live {
		timelines[stored.ID] = cycle.Always(schedule(stored.Timing, stored.Calendar, c.Calendars))
	}
	return timelines
}

func applyAtNoon(t *testing.T, c *Catalog, d *apitypes.Definitions) *Apply {
	t.Helper()
	history := timelinesOf(c)
	a, err := NewApply(c, d, ApplyContext{Now: noon, Zone: cycle.UTC})
	if err != nil {
		t.Fatal(err)
	}
	a.SetBuilt(BuiltState{Timelines: history})
	return a
}

func checkError(t *testing.T, name string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", name, got, want)
	}
}

func checkEqual[T any](t *testing.T, name string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
	}
}

// describeLists writes lists as "added: a b; removed: c", in the order given, and leaves out the empty ones.
func describeLists(labels []string, lists ...[]string) string {
	var parts []string
	for i, list := range lists {
		if len(list) > 0 {
			parts = append(parts, labels[i]+": "+strings.Join(list, " "))
		}
	}
	return strings.Join(parts, "; ")
}

// blueprint returns that of a task in the queue 1 that has always had one schedule.
func blueprint(id job.TaskID, name, cron string) *Blueprint {
	return &Blueprint{Task: id, Name: name, Revision: 5, Queue: 1, Overlap: job.OverlapAllow, Redoable: true, Timeline: always(cron)}
}

// childOf returns the blueprint of the task 2, report, which runs at 03:00.
func childOf(parent *Blueprint, match cycle.Match) *Blueprint {
	child := blueprint(2, "report", "0 3 * * *")
	child.Depends = []Dependency{{Parent: parent.Task, Match: match, Rule: job.RuleSuccess}}
	child.Upstreams = []cycle.Upstream{{Timeline: parent.Timeline, Match: match}}
	child.LeadsBack = []bool{false}
	return child
}

// target returns a cycle job at noon of a task of its own. For the id 1, its name is t1@2027-03-01T12:00.
func target(id job.ID, status job.Status, edits ...func(*job.Target)) job.Target {
	t := job.Target{
		ID: id, Task: fmt.Sprint("t", id), TaskID: job.TaskID(id), Kind: job.Cycle, Day: today, ScheduledAt: noon, Was: status,
		TaskRedoable: true,
	}
	for _, edit := range edits {
		edit(&t)
	}
	return t
}

func taskFrozen(t *job.Target)  { t.TaskFrozen = true }
func taskRemoved(t *job.Target) { t.TaskRemoved = true }

func inBackfill(id job.BackfillID) func(*job.Target) {
	return func(t *job.Target) {
		t.Kind = job.Backfill
		t.Backfill = id
	}
}

func idsOf(targets []job.Target) (ids []job.ID) {
	for _, t := range targets {
		ids = append(ids, t.ID)
	}
	return ids
}
