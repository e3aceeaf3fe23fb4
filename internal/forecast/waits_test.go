package forecast

import (
	"testing"

	"taierd/internal/job"
)

// In each case load waits for a file that usually comes at 03:30, and takes 20 minutes. Then report takes 30, with a
// deadline at 06:00. A file takes 2 minutes to be noticed, so it must come by 05:08.
func TestTheOutlookOfADeadlineBelowAWait(t *testing.T) {
	const late = "load@2027-03-01T03:00 waits for file /landing/orders.csv, which "
	for name, c := range map[string]struct {
		now     Seconds
		edit    func(load *Job)
		outlook Outlook
		text    string
	}{
		"before its first check, it is expected when it usually comes": {
			now: at(2, 0), edit: func(load *Job) { load.Sensing = nil },
			outlook: OnTime, text: "it should end at 04:20:00 UTC, with 1h40m to spare",
		},
		"while it is not overdue, too": {
			now: at(3, 10), outlook: OnTime,
			text: "it should end at 04:20:00 UTC, with 1h40m to spare; " + late + "must come by 05:08:00 UTC",
		},
		"one that is long overdue is at risk while there is time to ask for it": {
			now: at(4, 50), outlook: Late, text: late + "must come by 05:08:00 UTC",
		},
		"then it is too late": {now: at(5, 30), outlook: Late, text: late + "had to come by 05:08:00 UTC"},
		"a wait that is over holds nothing up": {
			now: at(3, 0), edit: func(load *Job) { load.Sensing, load.Status = nil, job.Queued },
			outlook: OnTime, text: "it should end at 03:50:00 UTC, with 2h10m to spare",
		},
		"a first wait has no estimate": {
			now: at(2, 0), edit: func(load *Job) { load.Sensing, load.Task.RecentWaits = nil, nil },
			outlook: Unknown, text: "it has no estimate, since the wait of task load has no history",
		},
		"a task with no history counts as taking no time": {
			now: at(3, 10), edit: func(load *Job) { load.Task.Recent = nil },
			outlook: Unknown, text: late + "must come by 05:28:00 UTC, or sooner, since task load has no history",
		},
		"a first wait has a latest time once it has begun": {
			now: at(3, 10), edit: func(load *Job) { load.Task.RecentWaits = nil },
			outlook: Unknown, text: late + "must come by 05:08:00 UTC",
		},
	} {
		g := newTestGraph()
		g.Now = c.now
		load := g.add("load", 20*minute)
		load.Task.Waits = true
		load.Task.RecentWaits = []Seconds{30 * minute}
		load.Sensing = &Sensing{Awaited: "file /landing/orders.csv", Since: at(3, 0), Notice: 2 * minute}
		report := g.add("report", 30*minute, load)
		report.Deadline = at(6, 0)
		if c.edit != nil {
			c.edit(load)
		}
		if got := g.forecast().Deadline(report.ID, 0); got.Outlook != c.outlook || got.Text != c.text {
			t.Errorf("%s: got %s, %q", name, got.Outlook, got.Text)
		}
	}
}

func TestACleanUpTakesTimeOnlyAfterAFailure(t *testing.T) {
	for parentStatus, want := range map[job.Status]Seconds{job.Waiting: at(3, 20), job.Failed: at(4, 0)} {
		g := newTestGraph()
		load := g.add("load", 20*minute)
		load.Status = parentStatus
		undo := g.add("undo", hour)
		undo.Task.OnFailure = true
		undo.AddParent(load, job.RuleFailed)
		if got := g.forecast().Estimate(undo.ID).EndAt; !got.Equal(want.Time()) {
			t.Errorf("below a parent that is %s, it ends at %s", parentStatus, got)
		}
	}
}
