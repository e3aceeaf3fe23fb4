package job

// Verdict is how a job's wait for its conditions has ended. It is empty while the wait goes on.
type Verdict string

// The verdicts.
const (
	VerdictMet  Verdict = "met"
	VerdictFail Verdict = "fail"
	VerdictSkip Verdict = "skip"
)

// Wait is what a round knows of a job's sensor. A node checks the conditions beside the rounds, and makes the job
// due when it has a verdict.
type Wait struct {
	// Begun is false until the job's parents have passed, and again after a rerun. The rest counts only with it.
	Begun   bool
	Version int // of the task whose conditions are checked
	Verdict Verdict
	Reason  string // what it waits for, or why it has stopped
}

// WaitStep is what a change does to its job's wait.
type WaitStep int

// The steps.
const (
	LeaveWait WaitStep = iota
	// BeginWait starts afresh, with a new timeout.
	BeginWait
	// RenewWait takes up the conditions of an edited task. The timeout keeps counting.
	RenewWait
	// ResumeWait has the checks go on, if they have stopped.
	ResumeWait
	// DropWait is for a job that its parents hold. Its wait begins when they have passed.
	DropWait
)

// firstCheck is the reason of a job until its sensor has one.
const firstCheck = "waiting for its sensor's first check"

// holdForSensor returns what a job's wait makes of it, and false if that lets it pass. A retry does not wait again.
func (c *Candidate) holdForSensor() (Change, bool) {
	w := c.Wait
	if w == nil || !c.Status.Pending() {
		return Change{}, false
	}
	sensing := func(step WaitStep, cause string) (Change, bool) {
		return Change{Status: Waiting, Reason: Reason{Code: ReasonSensor, Cause: cause}, WaitStep: step}, true
	}
	switch {
	case w.Begun && w.Version == c.Version && w.Verdict == VerdictMet:
		return Change{}, false
	case c.FrozenNow:
		return Change{Status: Frozen, Reason: Reason{Code: ReasonFrozen, AtStart: true}}, true
	case !w.Begun:
		return sensing(BeginWait, firstCheck)
	case w.Version != c.Version:
		return sensing(RenewWait, firstCheck)
	case w.Verdict == VerdictFail:
		return Change{Status: Failed, Reason: Reason{Code: ReasonWaitFailed, Cause: w.Reason}}, true
	case w.Verdict == VerdictSkip:
		return Change{Status: Skipped, Reason: Reason{Code: ReasonWaitSkipped, Cause: w.Reason}}, true
	case w.Reason == "":
		return sensing(ResumeWait, firstCheck)
	}
	return sensing(ResumeWait, w.Reason)
}
