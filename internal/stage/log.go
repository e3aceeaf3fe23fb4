package stage

import (
	"bytes"
	"fmt"
	"strings"

	"taierd/internal/job"
	"taierd/internal/words"
)

// note adds a line of the scheduler's own to the job's log.
func (s *Scheduler) note(format string, args ...any) {
	s.orders.Log = fmt.Appendf(s.orders.Log, "[taierd: "+format+"]\n", args...)
}

// logEnd copies the end of a try's output into the job's log.
func (s *Scheduler) logEnd(t *Try) {
	s.logOutput(t)
	if t.Outcome != job.OutcomeSucceeded {
		s.note("%s, try %d on %s: %s: %s", t.Label(), t.Number, t.Node, t.Outcome, t.Cause)
	}
}

func (s *Scheduler) logOutput(t *Try) {
	for line := range bytes.Lines(t.Tail) {
		line = bytes.TrimSuffix(line, []byte("\n"))
		s.orders.Log = fmt.Appendf(s.orders.Log, "%s | %s\n", t.Label(), line)
	}
}

// Label names the steps and the partition of a try, for a log.
func (t *Try) Label() string { return strings.Join(t.Steps, ",") + "/" + words.Line(string(t.Key)) }
