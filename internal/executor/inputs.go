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

// damagedInput is an input that is not as it was made.
type damagedInput struct {
	try      stage.TryID
	step     string
	key      task.Key
	vanished bool // false if it was only changed
}

func (d damagedInput) String() string {
	state := "was changed"
	if d.vanished {
		state = "is gone"
	}
	return fmt.Sprintf("the output of step %s for partition %s %s", d.step, d.key, state)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// checkInput compares what a try sees at a path with the output that should be there.
func (f *tryFolders) checkInput(step string, key task.Key, output stage.Output, path string) (_ damagedInput, damaged bool) {
	input := damagedInput{try: output.Try, step: step, key: key}
	strict := f.Spec.ChecksInputs()
	switch {
	case !output.Files:
		return input, strict && output.Keys != nil && !exists(filepath.Join(path, keysFile))
	case !exists(path):
		// A step that removes only the link to an output has changed its input.
		input.vanished = !strict || !exists(outputDir(f.jobDir, output.Try, step))
		return input, true
	case !strict || output.Fingerprint == 0: // the first release took no fingerprints
		return input, false
	}
	current, err := fingerprint(path)
	return input, err != nil || current != output.Fingerprint
}

// damagedInputs checks every output of another stage that the try reads. Wide inputs are many, and the same for all
// of a set's tries, so any check of them that began after since will do.
func (f *tryFolders) damagedInputs(since time.Time) []damagedInput {
	if len(f.Stage.Reads) == 0 {
		return nil
	}
	found := f.Set.wide.since(since, f.Set.Partitions > 1, f.damagedWideInputs)
	_ = f.user.Do(func() error { // if we cannot become the user, the step itself will fail
		for step, wide := range f.Stage.Reads {
			output := f.Set.Inputs[step][f.Key]
			if wide || !output.Files {
				continue
			}
			if input, damaged := f.checkInput(step, f.Key, output, outputDir(f.jobDir, output.Try, step)); damaged {
				found = append(found, input)
			}
		}
		return nil
	})
	return found
}

func (f *tryFolders) damagedWideInputs() (found []damagedInput) {
	_ = f.user.Do(func() error {
		for step, wide := range f.Stage.Reads {
			if !wide {
				continue
			}
			for key, output := range f.Set.Inputs[step] {
				link := filepath.Join(f.linksDir, "all", step, string(key))
				if input, damaged := f.checkInput(step, key, output, link); damaged {
					found = append(found, input)
				}
			}
		}
		return nil
	})
	return found
}

// inputLost is the report of a try that must wait until its inputs are made again.
func inputLost(damaged []damagedInput) stage.Report {
	result := job.Result{Outcome: job.OutcomeInputLost, Cause: damaged[0].String()}
	return stage.Report{Result: result, Gone: makersOf(damaged)}
}

// makersOf returns the tries that made some inputs.
func makersOf(inputs []damagedInput) []stage.TryID {
	tries := make([]stage.TryID, len(inputs))
	for i, input := range inputs {
		tries[i] = input.try
	}
	return tries
}

// recheckInputs corrects a try's report by what became of its inputs while it ran.
func (f *tryFolders) recheckInputs(report stage.Report) stage.Report {
	if f.Set.wide.isSlow() { // other tries run meanwhile, and so come to share the check
		f.OnOffNode()
	}
	damaged := f.damagedInputs(time.Now())
	if len(damaged) == 0 {
		return report
	}
	// A command may take a folder that vanished for an empty one.
	if slices.ContainsFunc(damaged, func(input damagedInput) bool { return input.vanished }) {
		return f.lostWhileRunning(damaged)
	}
	if report.Outcome == job.OutcomeSucceeded {
		// The only reader of an input may use it up. Among several, any may have seen it half gone.
		shared := slices.IndexFunc(damaged, f.hasOtherReaders)
		if shared < 0 {
			return report
		}
		report = sharedInputChanged(damaged[shared], f.Stage.Steps[0].Name)
	}
	report.Gone = makersOf(damaged) // so that a retry has them made again
	return report
}

func (f *tryFolders) hasOtherReaders(input damagedInput) bool {
	wide := f.Stage.Reads[input.step]
	return f.Stage.Shared[input.step] || (wide && f.Set.Partitions > 1)
}

// lostWhileRunning reports an input that vanished while the try ran. Such a try is normally run again without
// spending a retry. A step with retries: 0 must not run twice, so it fails instead.
func (f *tryFolders) lostWhileRunning(damaged []damagedInput) stage.Report {
	report := inputLost(damaged)
	runsOnce := slices.IndexFunc(f.Stage.Steps, func(step *task.Step) bool { return *step.Retries == 0 })
	if runsOnce >= 0 && f.Spec.ChecksInputs() {
		report.Outcome = job.OutcomeFailed
		report.Step = f.Stage.Steps[runsOnce].Name
		report.Cause += ", so it may have run without that input"
	}
	return report
}

func sharedInputChanged(input damagedInput, step string) stage.Report {
	const advice = "leave an input as it is or, if no other needs what was changed, set check_inputs: false"
	return failedStep(step, input.String()+" while it ran, and others read it too; "+advice)
}

// checkOwnInputs checks, after a step, the outputs of this same try that the step read.
func (f *tryFolders) checkOwnInputs(step *task.Step) (failure stage.Report, found bool) {
	for _, earlier := range step.After {
		if !f.Spec.ChecksInputs() || !slices.Contains(f.stepsWithOutput, earlier) {
			continue
		}
		expected := stage.Output{Try: f.Try, Files: true, Fingerprint: f.fingerprints[earlier]}
		var input damagedInput
		var damaged bool
		_ = f.user.Do(func() error {
			input, damaged = f.checkInput(earlier, f.Key, expected, f.ownOutputDir(earlier))
			return nil
		})
		if !damaged {
			continue
		}
		if input.vanished {
			return failedStep(step.Name, "the output of step "+earlier+" was removed while it ran"), true
		}
		return sharedInputChanged(input, step.Name), true
	}
	return stage.Report{}, false
}
