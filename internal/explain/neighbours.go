package explain

import (
	"cmp"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

// MostNeighbours bounds how many parents, or children, a summary counts.
const MostNeighbours = 10_000

// ParentAsNeighbour returns a parent as a job's page lists it.
func ParentAsNeighbour(p job.Parent) apitypes.Neighbour {
	return apitypes.Neighbour{
		ID: p.Job.ID, Task: p.TaskName, ScheduledAt: p.At, Timezone: p.Zone,
		Status: p.Status, Absence: p.Absence.Explain(), Rule: p.Rule,
	}
}

// SummarizeNeighbours counts a job's parents or its children, and lists those that are worst off. It overwrites all.
func SummarizeNeighbours(all []apitypes.Neighbour) apitypes.Neighbours {
	const mostListed = 50
	summary := apitypes.Neighbours{More: len(all) > MostNeighbours, Counts: job.Counts{}}
	slices.SortFunc(all, func(a, b apitypes.Neighbour) int {
		// A parent with no job has no status, and so comes first.
		byStatus := slices.Index(job.WorstFirst, a.Status) - slices.Index(job.WorstFirst, b.Status)
		return cmp.Or(byStatus, cmp.Compare(a.Task, b.Task), a.ScheduledAt.Compare(b.ScheduledAt))
	})
	// Two dependencies may match one scheduled time.
	all = slices.CompactFunc(all, func(a, b apitypes.Neighbour) bool {
		return a.ID == b.ID && a.Task == b.Task && a.ScheduledAt.Equal(b.ScheduledAt)
	})
	all = all[:min(len(all), MostNeighbours)]
	for _, neighbour := range all {
		if neighbour.Status != "" {
			summary.Counts[neighbour.Status]++
		}
	}
	summary.Count = len(all)
	summary.Items = append([]apitypes.Neighbour{}, all[:min(len(all), mostListed)]...)
	return summary
}
