package executor

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"taierd/internal/host/account"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// Set is a task set on this node: one attempt at a stage. Its tasks share one folder of links to their inputs.
//
// A wide input is a step whose partitions are all read by every task of the set, as after a shuffle.
type Set struct {
	stage.Set
	Generation Generation

	mu       sync.Mutex
	jobDir   string // the generation's folder
	linksDir string // empty until it is made

	wide wideCheck
}

func (s *Set) makeFolders(outputs *Outputs, current *stage.Stage, user *account.Account) (err error) {
	if s.jobDir, err = outputs.makeFolder(s.Generation.String(), user); err != nil {
		return err
	}
	linksDir := filepath.Join(s.jobDir, "set."+rand.Text())
	for step, wide := range current.Reads {
		dir := filepath.Join(linksDir, "all", step)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if !wide {
			continue
		}
		for key, output := range s.Inputs[step] {
			if err := s.linkOutput(filepath.Join(dir, string(key)), step, output); err != nil {
				return err
			}
		}
	}
	for _, step := range current.Steps {
		if err := s.linkWideInputs(filepath.Join(linksDir, "of", step.Name), linksDir, step); err != nil {
			return err
		}
	}
	s.linksDir = linksDir
	return nil
}

// outputDir returns the folder in which a try keeps the output of a step.
func outputDir(jobDir string, try stage.TryID, step string) string {
	return filepath.Join(jobDir, fmt.Sprintf("%d.%s", try, step))
}

// linkOutput shows an output under a name. An output with no files of its own is made anew, so it is on every node.
func (s *Set) linkOutput(name, step string, output stage.Output) error {
	if output.Files {
		return os.Symlink(outputDir(s.jobDir, output.Try, step), name)
	}
	if err := os.Mkdir(name, 0o755); err != nil {
		return err
	}
	if output.Keys == nil {
		return nil
	}
	return writeKeys(name, output.Keys)
}

// linkWideInputs makes a folder that shows the wide inputs of a step.
func (s *Set) linkWideInputs(dir, linksDir string, step *task.Step) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range step.Wide() {
		_, isInput := s.Inputs[name]
		if !isInput || !step.UsesFiles() || slices.Contains(step.After, name) {
			continue
		}
		if err := os.Symlink(filepath.Join(linksDir, "all", name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}
