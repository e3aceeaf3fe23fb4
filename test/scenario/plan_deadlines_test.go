package scenario_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/forecast"
)

// remember gives tasks a history of some minutes each.
func (w *world) remember(minutes map[string]int) {
	for name, usual := range minutes {
		w.Exec(`INSERT INTO schedule_task_duration (task_id, seconds)
		        SELECT id, ARRAY[$2::integer * 60] FROM schedule_task_shade WHERE name = $1`, name, usual)
	}
}

func sentences(plan apitypes.ApplyPlan) string {
	var texts []string
	for _, change := range plan.Deadlines {
		texts = append(texts, change.Text)
	}
	return strings.Join(append(texts, plan.DeadlineNotes...), " | ")
}

func TestAPlanPlaysTomorrowNightWithAndWithoutTheChange(t *testing.T) {
	w := begin(t, "2027-03-01 15:00") // tomorrow is not built yet
	const tasks = `queues: {name: q, limit: 2}
tasks:
  - {name: orders_daily, schedule: "0 2 * * *", queue: q}
  - {name: clicks, schedule: "0 1 * * *", queue: q}
  - {name: slow, schedule: "0 3 * * *"}
  - {name: finance_report, schedule: "0 5 * * *", depends: [orders_daily], deadline: "07:00"}
`
	w.applyAssumingDone(tasks)
	w.remember(map[string]int{"orders_daily": 240, "clicks": 120, "slow": 240, "finance_report": 20})
	const report = "finance_report, due 07:00, "
	for _, c := range []struct{ from, to, want string }{
		{`"0 2 * * *"`, `"5 3 * * *"`, report + "goes from 40 minutes to spare to 25 minutes late, through orders_daily"},
		{`"0 2 * * *"`, `"0 0 * * *"`, report + "goes from 40 minutes to spare to 1 hour 40 minutes to spare, through orders_daily"},
		{"[orders_daily]", "[orders_daily, slow]", report + "goes from 40 minutes to spare to 20 minutes late, through slow"},
		{"limit: 2", "limit: 1", report + "goes from 40 minutes to spare to 20 minutes late, through queue q"},
		{"limit: 2", "limit: 0", report + "goes from 40 minutes to spare to blocked, through queue q; " +
			"orders_daily@2027-03-02T02:00 cannot start: queue q has a limit of 0, or no node"},
		{`"0 5 * * *"`, `"50 6 * * *"`, report + "goes from 40 minutes to spare to 10 minutes late"},
		{`"07:00"`, `"06:00"`, "finance_report, due 06:00 in place of 07:00, goes from 40 minutes to spare to 20 minutes late"},
		{`, deadline: "07:00"`, "", report + "no longer has that deadline"},
		{"name: slow", "deadline: 5h, name: slow", "slow, due 08:00, is a new deadline: 1 hour to spare"},
		{`[orders_daily], deadline: "07:00"}`, `[fresh], deadline: "07:00"}` +
			"\n  - {name: fresh, schedule: '0 2 * * *', depends: orders_daily}",
			report + "goes from 40 minutes to spare to no estimate, through fresh; the new task fresh has no history | " +
				"there is no estimate for 1 deadline, for lack of history | " +
				"these new tasks have no history, so they count as taking no time: fresh"},
		{"name: clicks", "shell: other, name: clicks", ""},
		{`"0 3 * * *"`, `"0 4 * * *"`, ""},
	} {
		w.equal(sentences(w.plan(strings.Replace(tasks, c.from, c.to, 1))), c.want)
	}

	late := strings.Replace(tasks, "limit: 2", "limit: 1", 1)
	change := w.plan(late).Deadlines[0]
	w.equal([]any{change.ScheduledAt, *change.Before, *change.After, *change.SlackAfter}, "[2027-03-02 05:00:00 +0000 UTC on_time late -1200]")
	w.limitQueue("q", 5, 0)
	w.equal(sentences(w.plan(late)), "")
	w.limitQueue("q", 5, time.Hour)
	w.equal(len(w.plan(late).Deadlines), "1")
}

func TestAPlanAgreesWithTheForecastAfterItsApply(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 23))
			randomTasks := func() string {
				text := fmt.Sprintf("queues: {name: q, limit: %d}\ntasks:\n", 1+random.IntN(3))
				for i := range 10 {
					const entry = "  - {name: t%d, schedule: '%d %d * * *', queue: %s, priority: %d, deadline: '09:00', depends: [%s]}\n"
					parent := map[bool]string{true: fmt.Sprint("t", random.IntN(max(i, 1)))}[i > 2]
					queue := map[bool]string{true: "q", false: "default"}[i == 0 || random.IntN(2) == 0]
					text += fmt.Sprintf(entry, i, i, 1+i/4, queue, random.IntN(3), parent)
				}
				return text
			}
			w := begin(t, "2027-03-01 00:30")
			w.applyAssumingDone(randomTasks())
			minutes := map[string]int{}
			for i := range 10 {
				minutes[fmt.Sprint("t", i)] = 30 + random.IntN(150)
			}
			w.remember(minutes)
			standings := func() map[string]string {
				graph, err := w.store.ForecastGraph(t.Context(), false)
				check(t, err)
				f := forecast.Make(graph)
				all := map[string]string{}
				for id, outlook := range f.Deadlines {
					d := f.Deadline(id, 0)
					all[d.Task+d.ScheduledAt.String()] = fmt.Sprint(outlook, " ", d.DeadlineAt.Sub(*d.EndAt).Seconds())
				}
				return all
			}
			// With odd seeds the night has begun, so a job is running.
			w.at([]string{"2027-03-01 00:45", "2027-03-01 01:00"}[seed%2])

			edited := randomTasks()
			before, plan := standings(), w.plan(edited)
			w.apply(edited)
			after := standings()
			planned := 0
			for _, c := range plan.Deadlines {
				if name := c.Task + c.ScheduledAt.String(); before[name] != "" {
					planned++
					w.equal(fmt.Sprint(*c.Before, " ", *c.SlackBefore, ", ", *c.After, " ", *c.SlackAfter), before[name]+", "+after[name])
				}
			}
			moved := 0
			for name := range before {
				if before[name] != after[name] {
					moved++
				}
			}
			if planned != moved || moved == 0 {
				t.Errorf("the plan names %d deadlines, and %d have moved", planned, moved)
			}
		})
	}
}

func TestAPlanSeesAParentWithNoJobAndAMoveOverTheClustersMidnight(t *testing.T) {
	w := begin(t, "2027-03-01 12:00")
	const tasks = `tasks:
  - {name: early, schedule: "0 2 * * *"}
  - {name: late, schedule: "0 14 * * *", deadline: "15:00"}
  - {name: eve, schedule: "0 22 * * *", timezone: America/New_York, deadline: "23:00"}`
	w.apply(tasks)
	w.remember(map[string]int{"early": 10, "late": 10, "eve": 10})
	w.equal(sentences(w.plan(strings.Replace(tasks, "name: late", "depends: early, name: late", 1))),
		"late, due 15:00, goes from 50 minutes to spare to blocked; late@2027-03-01T14:00 has a parent with no job")
	const moved = "eve, due 23:00, goes from 50 minutes to spare to 4 hours 50 minutes to spare"
	w.equal(sentences(w.plan(strings.Replace(tasks, "0 22", "0 18", 1))), moved+" | "+moved)
}
