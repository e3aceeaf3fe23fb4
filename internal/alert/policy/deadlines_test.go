package policy

import (
	"fmt"
	"slices"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/forecast"
	"taierd/internal/job"
)

func TestDeadlinesWithOneCauseShareAnAlert(t *testing.T) {
	graph := &forecast.Graph{Slots: 9}
	open := &forecast.Queue{Name: "default", Limit: 9}
	closed := &forecast.Queue{Name: "warehouse"}
	add := func(id job.ID, task string, status job.Status, queue *forecast.Queue, parents ...*forecast.Job) *forecast.Job {
		j := &forecast.Job{
			Key: job.Key{ID: id}, Task: &forecast.Task{Name: task, Recent: []forecast.Seconds{60}},
			Queue: queue, Status: status, Deadline: 3600, Parents: parents,
		}
		graph.Jobs = append(graph.Jobs, j)
		return j
	}
	extract := add(1, "extract", job.Failed, open)
	add(2, "sales", job.UpstreamFailed, open, extract)
	add(3, "stock", job.UpstreamFailed, open, extract)
	add(4, "orders", job.Queued, closed)
	add(5, "refunds", job.Queued, closed)

	deadlines := []apitypes.DeadlineRisk{
		{JobID: 4, Task: "orders"},
		{JobID: 3, Task: "stock", Channels: []string{"stock", "oncall"}},
		{JobID: 99, Task: "not_forecast", Channels: []string{"oncall"}},
		{JobID: 5, Task: "refunds"},
		{JobID: 2, Task: "sales", Channels: []string{"oncall", "sales"}},
	}
	var got []string
	for _, group := range GroupByCause(deadlines, forecast.Make(graph)) {
		var tasks []string
		for _, deadline := range group.Deadlines {
			tasks = append(tasks, deadline.Task)
		}
		got = append(got, fmt.Sprintf("%s (job %d) holds up %v; tell %v", group.Cause(), group.Root.ID, tasks, group.Channels))
	}
	want := []string{
		"queue warehouse (job 4) holds up [orders refunds]; tell []",
		"extract (job 1) holds up [stock sales]; tell [oncall sales stock]",
		"not_forecast (job 99) holds up [not_forecast]; tell [oncall]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
