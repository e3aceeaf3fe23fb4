package job

// Submission is the handle of work that outlives the node that started it: a Spark driver in its cluster, a container,
// or a Kubernetes Job.
type Submission struct {
	Name       string // ours, made before the request
	Connection string
	ID         string // the other side's; empty until it has answered
	State      DriverState
	Output     string // the TAIER_OUTPUT that it was given, if any
}

func (s Submission) isNamedByUs() bool {
	return s.State == WorkMade || s.State == WorkWatched || s.State == WorkEnded
}

// Label returns the name by which people find the work on the other side.
func (s Submission) Label() string {
	if s.isNamedByUs() {
		return s.Name
	}
	return s.ID
}

// NeedsRemoval reports whether anything of the work may be left there.
func (s Submission) NeedsRemoval() bool { return s.isNamedByUs() || s.ID != "" && !s.State.Final() }

// DriverState is the state of a driver on a standalone cluster, in Spark's words, or that of other work, in ours.
type DriverState string

// The states that a driver ends in.
const (
	DriverFinished DriverState = "FINISHED"
	DriverFailed   DriverState = "FAILED"
	DriverKilled   DriverState = "KILLED"
	DriverError    DriverState = "ERROR"
	// DriverForgotten is our word for a driver that its master does not know.
	DriverForgotten DriverState = "FORGOTTEN"
)

// The states of work that we name ourselves, and that stays until we remove it.
const (
	WorkMade DriverState = "MADE" // or is about to be
	// From WorkWatched on it takes no worker slot, as the view schedule_used_slot knows too.
	WorkWatched DriverState = "WATCHED"
	WorkEnded   DriverState = "ENDED"
)

// Final reports whether nothing more will be heard of a driver.
func (s DriverState) Final() bool {
	return s == DriverFinished || s == DriverFailed || s == DriverKilled || s == DriverError || s == DriverForgotten
}
