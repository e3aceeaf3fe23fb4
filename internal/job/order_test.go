package job

import (
	"testing"
	"time"
)

// In each case the rule that is named must win against every later rule of docs/queues.md.
func TestOrderWithinAQueue(t *testing.T) {
	earlier := TaskTime{At: noon.Add(-time.Hour)}
	later := TaskTime{At: noon}
	soon := new(noon.Add(time.Hour))
	lessSoon := new(noon.Add(time.Hour + time.Millisecond))

	for name, c := range map[string]struct{ first, second Candidate }{
		"a job moved to the front goes before a higher priority": {
			first:  Candidate{Lane: LaneFront, TaskTime: later},
			second: Candidate{Lane: LaneUsual, Priority: 9, StartBy: soon, TaskTime: earlier},
		},
		"a backfill goes last, whatever its priority": {
			first:  Candidate{Lane: LaneUsual, TaskTime: later},
			second: Candidate{Lane: LaneBackfill, Priority: 9, StartBy: soon, TaskTime: earlier},
		},
		"a higher priority goes before a deadline": {
			first:  Candidate{Priority: 1, TaskTime: later},
			second: Candidate{StartBy: soon, TaskTime: earlier},
		},
		"the job that must start sooner goes before an older one": {
			first:  Candidate{StartBy: soon, TaskTime: later},
			second: Candidate{StartBy: lessSoon, TaskTime: earlier},
		},
		"a job on which no deadline depends goes after those": {
			first:  Candidate{StartBy: lessSoon, TaskTime: later},
			second: Candidate{TaskTime: earlier},
		},
		"the older scheduled time goes before a lower id": {
			first:  Candidate{TaskTime: earlier},
			second: Candidate{TaskTime: later},
		},
		"the newer scheduled time does in a newest-first backfill": {
			first:  Candidate{NewestFirst: true, TaskTime: later},
			second: Candidate{NewestFirst: true, TaskTime: earlier},
		},
		"the lower id settles a tie": {
			first:  Candidate{Key: Key{ID: 1}},
			second: Candidate{Key: Key{ID: 2}},
		},
	} {
		if c.first.ID == 0 {
			c.first.ID = 1 // so that its id speaks against it
		}
		first, second := c.first.Position(), c.second.Position()
		if first.Compare(second) >= 0 || second.Compare(first) <= 0 {
			t.Errorf("%s: they compare as %d and %d", name, first.Compare(second), second.Compare(first))
		}
	}
}

func TestOrderBetweenQueues(t *testing.T) {
	for name, c := range map[string]struct{ first, second QueueHead }{
		"the earlier lane goes before a fair share": {
			first:  QueueHead{First: Position{Lane: LaneUsual, Seniority: 2}, Running: 9, LastServed: 9},
			second: QueueHead{First: Position{Lane: LaneBackfill, Seniority: 1}},
		},
		"the fewest running jobs go before the longest wait": {
			first:  QueueHead{First: Position{Seniority: 2}, Running: 1, LastServed: 9},
			second: QueueHead{First: Position{Seniority: 1}, Running: 2},
		},
		"the queue that was served longest ago goes before an older job": {
			first:  QueueHead{First: Position{Seniority: 2}, LastServed: 1},
			second: QueueHead{First: Position{Seniority: 1}, LastServed: 2},
		},
		"the older job goes first, whatever the priorities and deadlines": {
			first:  QueueHead{First: Position{Seniority: 1, StartBy: 200, ID: 2}},
			second: QueueHead{First: Position{Seniority: 2, StartBy: 100, Priority: 9, ID: 1}},
		},
	} {
		if c.first.Compare(c.second) >= 0 || c.second.Compare(c.first) <= 0 {
			t.Errorf("%s: they compare as %d and %d", name, c.first.Compare(c.second), c.second.Compare(c.first))
		}
	}
}

func TestOrderWithinATask(t *testing.T) {
	for name, c := range map[string]struct {
		job, other Position
		ahead      bool
	}{
		"the older job is ahead, whatever its priority": {
			job: Position{Seniority: 1}, other: Position{Seniority: 2, Priority: 9}, ahead: true,
		},
		"a backfill's older job is not ahead of tonight's": {
			job: Position{Lane: LaneBackfill, Seniority: 1}, other: Position{Lane: LaneUsual, Seniority: 2},
		},
		"a job of the same scheduled time is not ahead": {job: Position{ID: 1}, other: Position{ID: 2}},
	} {
		if got := c.job.AheadInTask(c.other); got != c.ahead {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
