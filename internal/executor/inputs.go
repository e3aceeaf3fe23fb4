package executor

import (
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// A step must see its inputs as they were made. Each output has a fingerprint from when it was
// kept. An input that no longer matches is made again, as one that has vanished is.

// fingerprint digests the names, sizes and times of the files below a folder. It is never 0.
func fingerprint(dir string) (uint64, error) {
	digest := fnv.New64a()
	root := dir + "/" // which makes the walk enter a folder that is reached by a link
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		fmt.Fprintf(digest, "%q %d\n", strings.TrimPrefix(name, root), entry.Type())
		if !entry.Type().IsRegular() {
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			fmt.Fprintln(digest, info.Size(), info.ModTime().UnixNano())
		}
		return err
	})
	return max(digest.Sum64(), 1), err
}

// damage is an input that is not as it was made.
type damage struct {
	try      stage.TryID
	step     string
	key      task.Key
	vanished bool // and not only changed
}

func (d damage) String() string {
	state := "was changed"
	if d.vanished {
		state = "is gone"
	}
	return fmt.Sprintf("the output of step %s for partition %s %s", d.step, d.key, state)
}

// inspect compares what a try sees at a path with the output that should be there.
func (f *folders) inspect(found []damage, step string, key task.Key, output stage.Output, path string) []damage {
	d := damage{try: output.Try, step: step, key: key}
	if !output.Files {
		if _, err := os.Stat(filepath.Join(path, keysFile)); output.Keys != nil && err != nil && f.Spec.ChecksInputs() {
			return append(found, d)
		}
		return found
	}
	if _, err := os.Stat(path); err != nil {
		// A step that removes only the link to an output has changed its input.
		_, err := os.Stat(filepath.Join(f.job, outputName(output.Try, step)))
		d.vanished = err != nil || !f.Spec.ChecksInputs()
		return append(found, d)
	}
	if output.Fingerprint == 0 || !f.Spec.ChecksInputs() { // the first release took none
		return found
	}
	if now, err := fingerprint(path); err != nil || now != output.Fingerprint {
		return append(found, d)
	}
	return found
}

// damagedInputs looks at every output of another stage that the try reads. Wide inputs are many, and
// the same for all of a set's tries, so any look at them that began after since will do.
func (f *folders) damagedInputs(since time.Time) (found []damage) {
	if len(f.Stage.Reads) == 0 {
		return nil
	}
	_ = f.user.Do(func() error { // a user that cannot be taken fails the step itself
		found = f.damagedWideInputs(since)
		for step, wide := range f.Stage.Reads {
			if output := f.Set.Inputs[step][f.Key]; !wide && output.Files {
				found = f.inspect(found, step, f.Key, output, filepath.Join(f.job, outputName(output.Try, step)))
			}
		}
		return nil
	})
	return found
}

func (f *folders) damagedWideInputs(since time.Time) []damage {
	set := f.Set
	set.looking.Lock()
	defer set.looking.Unlock()
	if set.looked.Before(since) {
		set.looked, set.damaged = time.Now(), nil
		for step, wide := range f.Stage.Reads {
			if !wide {
				continue
			}
			for key, output := range set.Inputs[step] {
				set.damaged = f.inspect(set.damaged, step, key, output, filepath.Join(f.links, "all", step, string(key)))
			}
		}
	}
	return slices.Clone(set.damaged)
}

// inputLost is the report of a try that must wait until its inputs are made again.
func inputLost(damaged []damage) stage.Report {
	report := stage.Report{Result: job.Result{Outcome: job.OutcomeInputLost, Cause: damaged[0].String()}}
	for _, d := range damaged {
		report.Gone = append(report.Gone, d.try)
	}
	return report
}

// judgeAfter corrects a try's report by what became of its inputs while it ran.
func (f *folders) judgeAfter(report stage.Report) stage.Report {
	damaged := f.damagedInputs(time.Now())
	if len(damaged) == 0 {
		return report
	}
	// A command may take a folder that vanished for an empty one.
	if slices.ContainsFunc(damaged, func(d damage) bool { return d.vanished }) {
		return f.lostWhileRunning(damaged)
	}
	if report.Outcome == job.OutcomeSucceeded {
		// The only reader of an input may use it up. Among several, any may have seen it half gone.
		shared := slices.IndexFunc(damaged, func(d damage) bool {
			return f.Stage.Shared[d.step] || f.Stage.Reads[d.step] && f.Set.Partitions > 1
		})
		if shared < 0 {
			return report
		}
		report = changedShared(damaged[shared], f.Stage.Steps[0].Name)
	}
	report.Gone = inputLost(damaged).Gone // so that a retry has them made again
	return report
}

// lostWhileRunning gives no free try to a step that has run, and that has no retries.
func (f *folders) lostWhileRunning(damaged []damage) stage.Report {
	report := inputLost(damaged)
	once := slices.IndexFunc(f.Stage.Steps, func(step *task.Step) bool { return *step.Retries == 0 })
	if once >= 0 && f.Spec.ChecksInputs() {
		report.Outcome, report.Step = job.OutcomeFailed, f.Stage.Steps[once].Name
		report.Cause += ", so it may have run without that input"
	}
	return report
}

func changedShared(d damage, step string) stage.Report {
	cause := d.String() + " while it ran, and others read it too; leave an input as it is or, if no other needs what was changed, " +
		"set check_inputs: false"
	return stage.Report{Result: job.Result{Outcome: job.OutcomeFailed, Cause: cause}, Step: step}
}

// checkOwnInputs looks, after a step, at the outputs of this same try that the step read.
func (f *folders) checkOwnInputs(step *task.Step) (failure stage.Report, found bool) {
	for _, name := range step.After {
		if !slices.Contains(f.made, name) || !f.Spec.ChecksInputs() {
			continue
		}
		var damaged []damage
		_ = f.user.Do(func() error {
			damaged = f.inspect(nil, name, f.Key, stage.Output{Try: f.Try, Files: true, Fingerprint: f.shared[name]}, f.output(name))
			return nil
		})
		switch {
		case damaged == nil:
		case damaged[0].vanished:
			cause := "the output of step " + name + " was removed while it ran"
			return stage.Report{Result: job.Result{Outcome: job.OutcomeFailed, Cause: cause}, Step: step.Name}, true
		default:
			return changedShared(damaged[0], step.Name), true
		}
	}
	return stage.Report{}, false
}
