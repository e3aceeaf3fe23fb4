package plan

import (
	"errors"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
)

func plannedToday(t *testing.T, b *Blueprint) TaskDay {
	t.Helper()
	planned, err := b.Day(cycle.UTC, today, nil)
	if err != nil {
		t.Fatal(err)
	}
	return planned
}

func TestADayIsWrittenOnlyForTheTasksThatItDoesNotFollowYet(t *testing.T) {
	var plans []TaskDay
	for id := range job.TaskID(4) {
		plans = append(plans, plannedToday(t, blueprint(id+1, "load", "@daily")))
	}
	// The plans are of revision 5, and the day has nothing of the task 1.
	w := NewDayWrite(plans, map[job.TaskID]apitypes.Revision{2: 4, 3: 5, 4: 6})
	checkEqual(t, "to write", TaskIDs(w.Tasks), []job.TaskID{1, 2})
	checkEqual(t, "edited", TaskIDs(w.Edited), []job.TaskID{2})
}

func TestBuiltJobsKeepTheirIDsAndNewOnesGetTheNext(t *testing.T) {
	planned := plannedToday(t, blueprint(1, "load", "0 1,2,3 * * *"))
	w := NewDayWrite([]TaskDay{planned}, map[job.TaskID]apitypes.Revision{1: 4})
	inAnotherZone := at(today, 2).In(time.FixedZone("", 3600))
	w.Reconcile([]BuiltJob{
		{ID: 7, TaskTime: job.TaskTime{Task: 1, At: inAnotherZone}},
		{ID: 8, TaskTime: job.TaskTime{Task: 1, At: at(today, 3)}, Manual: true}, // it stands for no cycle job
	})
	w.AssignIDs(100)

	idsByHour := func(jobs []Job) map[int]job.ID {
		ids := map[int]job.ID{}
		for _, j := range jobs {
			ids[j.At.Hour()] = j.ID
		}
		return ids
	}
	checkEqual(t, "kept", idsByHour(w.Kept), map[int]job.ID{2: 7})
	checkEqual(t, "new", idsByHour(w.New), map[int]job.ID{1: 100, 3: 101})
}

func TestOnlyJobsOfATaskWithADeadlineGetOne(t *testing.T) {
	report := blueprint(1, "report", "0 3 * * *")
	report.Deadline = "07:00"
	w := NewDayWrite([]TaskDay{plannedToday(t, report), plannedToday(t, blueprint(2, "load", "@daily"))}, nil)
	w.AssignIDs(1)

	var deadlines []time.Time
	for _, j := range WithDeadlines(w.New) {
		deadlines = append(deadlines, j.DeadlineAt().UTC())
	}
	checkEqual(t, "deadlines", deadlines, []time.Time{at(today, 7)})
}

func TestWhichScheduleABackfillsJobMatchesItsParentBy(t *testing.T) {
	yesterday := cycle.Range{From: cycle.DayAsRef(today - 1), To: cycle.DayAsRef(today - 1)}
	for name, c := range map[string]struct {
		present string // until this morning extract ran at 02:00
		tasks   []job.TaskID
		want    time.Time
	}{
		"its present one if it is backfilled too":         {present: "0 1,13 * * *", tasks: []job.TaskID{1, 2}, want: at(today-1, 1)},
		"the time that it had then, if it fires as often": {present: "0 1 * * *", tasks: []job.TaskID{1, 2}, want: at(today-1, 2)},
		"the one that it had then if it is not":           {present: "0 1,13 * * *", tasks: []job.TaskID{2}, want: at(today-1, 2)},
	} {
		extract := blueprint(1, "extract", "0 2 * * *")
		extract.Timeline = extract.Timeline.With(cycle.Era{Applied: at(today, 9), Schedule: always(c.present).Newest()})
		scope := &BackfillScope{Fill: cycle.Fill{At: noon}, Range: yesterday, Tasks: c.tasks}
		planned, err := childOf(extract, cycle.Latest).Day(cycle.UTC, today-1, scope)
		checkError(t, name, err, nil)
		checkEqual(t, name, planned.Instances, []cycle.Instance{{At: at(today-1, 3), Edges: []cycle.Edge{{At: c.want}}}})
	}
}

func TestATaskThatCannotBeReadHasNoDay(t *testing.T) {
	unreadable := &Blueprint{Err: errors.New("its stored form cannot be read")}
	_, err := unreadable.Day(cycle.UTC, today, nil)
	checkError(t, "its day", err, unreadable.Err)
}
