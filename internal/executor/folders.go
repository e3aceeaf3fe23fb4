package executor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"taierd/internal/host/account"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// tryFolders are the inputs and outputs of one try.
type tryFolders struct {
	Task
	user     *account.Account // who owns its outputs
	jobDir   string
	linksDir string

	stepsWithOutput []string
	fingerprints    map[string]uint64 // of its outputs that several steps read
	copyDirs        []string          // copies of its inputs
	hasOwnInputs    bool              // ownInputsDir was made
}

// openFolders makes the folders that a try shares with the rest of its set, unless they are there.
func (o *Outputs) openFolders(t Task, user *account.Account) (*tryFolders, error) {
	set := t.Set
	set.mu.Lock()
	defer set.mu.Unlock()
	if _, err := os.Stat(set.linksDir); err != nil { // it is not made yet, or was removed with all the rest
		if err := set.makeFolders(o, t.Stage, user); err != nil {
			return nil, fmt.Errorf("making its folders: %w", err)
		}
	}
	return &tryFolders{Task: t, user: user, jobDir: set.jobDir, linksDir: set.linksDir, fingerprints: map[string]uint64{}}, nil
}

func (f *tryFolders) ownOutputDir(step string) string { return outputDir(f.jobDir, f.Try, step) }

func (f *tryFolders) ownInputsDir() string { return filepath.Join(f.jobDir, fmt.Sprint("in.", f.Try)) }

// prepare makes a step's TAIER_INPUTS and TAIER_OUTPUT.
func (f *tryFolders) prepare(step *task.Step) (inputs, output string, err error) {
	if !step.UsesFiles() {
		return "", "", nil
	}
	// A step that has only wide inputs shares its folder of inputs with the rest of the set.
	inputs = filepath.Join(f.linksDir, "of", step.Name)
	if len(step.After) > 0 {
		inputs = filepath.Join(f.ownInputsDir(), step.Name)
		f.hasOwnInputs = true
		if err := f.linkOwnInputs(inputs, step); err != nil {
			return "", "", err
		}
	}
	output = f.ownOutputDir(step.Name)
	f.stepsWithOutput = append(f.stepsWithOutput, step.Name)
	if err := makeOutputDir(output, f.user); err != nil {
		return "", "", err
	}
	return inputs, output, nil
}

// linkOwnInputs makes a folder that shows a step's wide inputs, and this try's partition of each step that it runs after.
func (f *tryFolders) linkOwnInputs(dir string, step *task.Step) error {
	if err := f.Set.linkWideInputs(dir, f.linksDir, step); err != nil {
		return err
	}
	for _, earlier := range step.After {
		if err := os.Mkdir(filepath.Join(dir, earlier), 0o755); err != nil {
			return err
		}
		input, fromOtherStage := f.Set.Inputs[earlier][f.Key]
		if !fromOtherStage {
			input = stage.Output{Try: f.Try, Files: slices.Contains(f.stepsWithOutput, earlier)}
		}
		link := f.Set.linkOutput
		if fromOtherStage && input.Files && f.Spec.ReadsCopy(step, earlier) {
			link = f.linkCopy
		}
		if err := link(filepath.Join(dir, earlier, string(f.Key)), earlier, input); err != nil {
			return err
		}
	}
	return nil
}

// linkCopy shows a copy of an output under a name.
func (f *tryFolders) linkCopy(name, step string, output stage.Output) error {
	dir := filepath.Join(f.jobDir, fmt.Sprintf("copy.%d.%d", f.Try, len(f.copyDirs)))
	f.copyDirs = append(f.copyDirs, dir)
	if err := makeOutputDir(dir, f.user); err != nil {
		return err
	}
	original := outputDir(f.jobDir, output.Try, step)
	if err := f.user.Do(func() error { return copyTree(dir, original) }); err != nil {
		return fmt.Errorf("copying the output of step %s: %w", step, err)
	}
	return os.Symlink(dir, name)
}

// readOutput reads what a step that succeeded has left: its keys if another step takes its partitions from it,
// and its fingerprint if several steps read it.
func (f *tryFolders) readOutput(step string, report *stage.Report) error {
	listsKeys := f.Stage.Lists[step]
	shared := f.Stage.Shared[step]
	if !listsKeys && !shared {
		return nil
	}
	dir := f.ownOutputDir(step)
	return f.user.Do(func() (err error) {
		if listsKeys {
			if report.Keys == nil {
				report.Keys = map[string][]task.Key{}
			}
			if report.Keys[step], err = readKeys(dir); err != nil {
				return err
			}
		}
		if shared {
			f.fingerprints[step], err = fingerprint(dir)
		}
		return err
	})
}

// keepOutputs reports which steps left files, and gets onto the disk those that another stage reads.
// On an error, it returns the step whose output could not be kept.
func (f *tryFolders) keepOutputs(report *stage.Report) (failedStep string, _ error) {
	var filled []string
	for _, step := range f.stepsWithOutput {
		dir := f.ownOutputDir(step)
		if f.Stage.Lists[step] { // the keys travel in the report
			_ = f.user.Do(func() error { return removeLoneKeys(dir) })
		}
		if err := syscall.Rmdir(dir); err == nil { // it was empty
			continue
		}
		filled = append(filled, step)
		if !f.Stage.Read[step] {
			continue
		}
		if report.Fingerprints == nil {
			report.Fingerprints = map[string]uint64{}
		}
		err := f.user.Do(func() (err error) {
			if err := f.syncOutput(dir); err != nil {
				return err
			}
			report.Fingerprints[step], err = fingerprint(dir)
			return err
		})
		if err != nil {
			return step, err
		}
	}
	f.stepsWithOutput = filled
	report.Filled = filled
	return "", nil
}

// syncOutput keeps a crash of the machine from leaving a registered output cut short.
// It refuses a link to an input, which would dangle by the time that it is read.
func (f *tryFolders) syncOutput(dir string) error {
	return filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Type() == fs.ModeSymlink && f.leadsToInput(name, dir):
			return fmt.Errorf("%s is a link to an input, which does not last; copy it, as cp -rL does", entry.Name())
		case !entry.IsDir() && !entry.Type().IsRegular():
			return nil
		}
		file, err := openOutputFile(name)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}

// leadsToInput reports whether a link in an output leads to some other part of the job's folder.
func (f *tryFolders) leadsToInput(link, output string) bool {
	target, _ := os.Readlink(link)
	return strings.HasPrefix(target, f.jobDir+"/") && !strings.HasPrefix(target+"/", output+"/")
}

// cleanUp removes all that no other stage reads. What it cannot remove goes later, with the job's folder.
func (f *tryFolders) cleanUp(succeeded bool) {
	if f.hasOwnInputs {
		_ = os.RemoveAll(f.ownInputsDir())
	}
	for _, dir := range f.copyDirs {
		_ = removeOutput(dir)
	}
	for _, step := range f.stepsWithOutput {
		if !succeeded || !f.Stage.Read[step] {
			_ = removeOutput(f.ownOutputDir(step))
		}
	}
}
