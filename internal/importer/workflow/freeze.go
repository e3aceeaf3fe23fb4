package workflow

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"taierd/internal/importer"
	"taierd/internal/task"
	"taierd/internal/words"
)

var errInvalid = Obstacle{Cause: "taierd would refuse it as it stands", Advice: "write it so that `taierd validate` takes it"}

// freeze gives a task a body that fails, and says what to write.
func (t *Task) freeze() {
	t.Frozen = true
	if t.obstacle.BodyFails {
		return
	}
	why := words.Line(t.obstacle.Error()) + "; " + t.obstacle.Advice
	original := fmt.Sprintf("In %s it is:\n%s", t.Workflow.in.Scheduler, task.MaskCredentials(t.Original))
	if t.Original == "" {
		original = ""
	}
	t.Params = nil
	t.Env = nil
	t.Secrets = nil
	t.Wait = t.Awaits
	t.Workdir = ""
	t.Body = task.Body{Shell: importer.FailingScript(defuse.Replace(task.MaskCredentials(why)), original)}
	t.QuoteSlips()
}

// defuse keeps a template in a message from being taken for one that should have been translated.
var defuse = strings.NewReplacer("{{ ", "", " }}", "", "{% ", "", " %}", "", "{{", "", "}}", "", "{%", "", "%}", "")

// freezeInvalid freezes the tasks that validate would refuse, and takes away what it objects to.
func (im *Import) freezeInvalid(all []*Task) error {
	for range 100 { // of loops that share tasks, each check reports only one
		im.Tasks = specsOf(all)
		problems, err := im.Validate()
		if err != nil || len(problems) == 0 {
			return err
		}
		// Backwards, so that removing a dependency does not move one that is still to be removed.
		for _, p := range slices.Backward(problems) {
			all[p.Task].freezeInvalid(p)
		}
	}
	return errors.New("the tasks depend on each other in over 100 loops")
}

func (t *Task) freezeInvalid(p importer.TaskProblem) {
	message := p.Cause()
	if p.Field[0] == "depends" {
		t.Depends, message = p.LeaveOut(t.Depends)
	} else {
		t.Spec = task.Spec{Name: t.Name, Tags: []string{t.Workflow.Name}, Timing: t.Timing, Depends: t.Depends}
		if t.obstacle != nil && !t.obstacle.BodyFails { // it was frozen already, so its text is to blame
			t.Original = ""
		}
	}
	t.Stop(errInvalid.With(message))
	t.freeze()
}
