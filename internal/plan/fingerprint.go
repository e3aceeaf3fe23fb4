package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
)

// JobProgress is how far a job has come. The counts tell one that has failed again from one that nobody has touched.
type JobProgress struct {
	ID       job.ID
	Status   job.Status
	Attempts int
	Reruns   int
}

// ErrJobsChanged refuses an action whose dry run is out of date.
const ErrJobsChanged = refusal.Conflict("the jobs have changed since the dry run, so nothing was done; look at them again")

// FingerprintOf sums up what an action would be done to. It sorts the jobs.
func FingerprintOf(action access.Action, jobs []JobProgress) apitypes.Fingerprint {
	slices.SortFunc(jobs, func(a, b JobProgress) int { return cmp.Compare(a.ID, b.ID) })
	hash := sha256.New()
	fmt.Fprintln(hash, action)
	for _, j := range jobs {
		if j.Status == job.Queued { // it has only joined its line
			j.Status = job.Waiting
		}
		fmt.Fprintln(hash, j.ID, j.Status, j.Attempts, j.Reruns)
	}
	return apitypes.Fingerprint(fmt.Sprintf("%.8x", hash.Sum(nil)))
}
