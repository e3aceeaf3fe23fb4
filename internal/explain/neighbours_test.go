package explain

import (
	"maps"
	"slices"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

func TestNeighboursAreListedOnceEachWithTheWorstFirst(t *testing.T) {
	var all []apitypes.Neighbour
	for _, parent := range []job.Parent{
		{TaskName: "done", Job: job.Key{ID: 1}, Status: job.Succeeded},
		{TaskName: "broken_b", Job: job.Key{ID: 2}, Status: job.Failed},
		{TaskName: "busy", Job: job.Key{ID: 3}, Status: job.Running},
		{TaskName: "broken_a", Job: job.Key{ID: 4}, Status: job.Failed},
		{TaskName: "broken_b", Job: job.Key{ID: 2}, Status: job.Failed, Rule: job.RuleEnded},
		{TaskName: "no_job", Absence: job.Unbuilt},
	} {
		all = append(all, ParentAsNeighbour(parent))
	}
	summary := SummarizeNeighbours(all)

	var tasks []string
	for _, neighbour := range summary.Items {
		tasks = append(tasks, neighbour.Task)
	}
	if want := []string{"no_job", "broken_a", "broken_b", "busy", "done"}; !slices.Equal(tasks, want) {
		t.Errorf("it lists %v, want %v", tasks, want)
	}
	counts := job.Counts{job.Failed: 2, job.Running: 1, job.Succeeded: 1}
	if summary.Count != 5 || !maps.Equal(summary.Counts, counts) {
		t.Errorf("it counts %d, as %v", summary.Count, summary.Counts)
	}
	if got := summary.Items[0].Absence; got != job.Unbuilt.Explain() {
		t.Errorf("the absence reads %q", got)
	}
}

func TestASummaryOfNeighboursIsBounded(t *testing.T) {
	for name, c := range map[string]struct {
		given, listed, counted int
		more                   bool
	}{
		"none make an empty list":  {},
		"fifty are listed":         {given: 10_000, listed: 50, counted: 10_000},
		"ten thousand are counted": {given: 10_001, listed: 50, counted: 10_000, more: true},
	} {
		var all []apitypes.Neighbour
		for id := range job.ID(c.given) {
			all = append(all, apitypes.Neighbour{ID: id, Status: job.Waiting})
		}
		got := SummarizeNeighbours(all)
		if got.Items == nil || len(got.Items) != c.listed || got.Count != c.counted || got.More != c.more {
			t.Errorf("%s: it lists %d and counts %d, and more is %t", name, len(got.Items), got.Count, got.More)
		}
	}
}
