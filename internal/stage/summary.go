package stage

import (
	"math"

	"taierd/internal/job"
	"taierd/internal/task"
)

// Summary is how far a stage of a job has come. Its counts are of partitions.
type Summary struct {
	Shape
	Succeeded int         `json:"succeeded"`
	Running   int         `json:"running"`
	Failed    int         `json:"failed" doc:"Those whose last try failed."`
	FailedAt  []task.Key  `json:"failed_partitions" doc:"The first 20 of them."`
	Versions  map[int]int `json:"versions" doc:"How many succeeded under each version of the task."`
	Cells     []Cell      `json:"cells" doc:"One for each partition, unless there are over 1,000."`
}

// Cell is how one partition stands.
type Cell struct {
	Key    task.Key   `json:"partition"`
	Status job.Status `json:"status" enum:"waiting,running,succeeded,failed"`
}

const (
	mostCells      = 1000
	mostFailedKeys = 20
)

// Summarize reads a job's tries, oldest first, against the stages of a version.
func Summarize(spec *task.Spec, history []Try) []Summary {
	lastOutcomes := map[stepPartition]job.Outcome{}
	for _, t := range history {
		for _, step := range t.Steps {
			at := stepPartition{step: step, key: t.Key}
			if t.Void {
				delete(lastOutcomes, at)
			} else {
				lastOutcomes[at] = t.Outcome
			}
		}
	}
	s := New(Job{Spec: spec}, history)
	s.findKeys()
	var all []Summary
	for _, p := range s.stages {
		all = append(all, s.summarize(p, lastOutcomes))
	}
	return all
}

func (s *Scheduler) summarize(p *progress, lastOutcomes map[stepPartition]job.Outcome) Summary {
	sum := Summary{Shape: p.Shape(), FailedAt: []task.Key{}, Cells: []Cell{}, Versions: s.versions(p, math.MaxInt)}
	if p.keysKnown {
		sum.Partitions = new(len(p.keys))
	}
	for _, key := range p.keys {
		status := job.Waiting
		outcome := lastOutcomes[stepPartition{step: p.Steps[0].Name, key: key}]
		switch {
		case s.isBusy(p, key):
			status = job.Running
			sum.Running++
		case s.finished(p, key):
			status = job.Succeeded
			sum.Succeeded++
		case outcome == job.OutcomeFailed || outcome == job.OutcomeTimedOut || outcome == job.OutcomeUnknown:
			status = job.Failed
			sum.Failed++
			if sum.Failed <= mostFailedKeys {
				sum.FailedAt = append(sum.FailedAt, key)
			}
		}
		if len(p.keys) <= mostCells {
			sum.Cells = append(sum.Cells, Cell{Key: key, Status: status})
		}
	}
	return sum
}
