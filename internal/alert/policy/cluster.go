package policy

import (
	"time"

	"taierd/internal/apitypes"
)

// ClusterProblem is something that is wrong with the cluster, or was until now.
type ClusterProblem struct {
	Event   apitypes.Event
	Subject string // a day or a node
	Detail  string // why a disk is short, or one task that was not built and why
	Count   int    // of the tasks that were not built
	Since   time.Time
	Over    bool
}

// Due reports whether a problem should be told now. graces are how long each kind may last before it is.
func (p ClusterProblem) Due(now time.Time, graces map[apitypes.Event]time.Duration) bool {
	return p.Over || now.Sub(p.Since) >= graces[p.Event]
}
