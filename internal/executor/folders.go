package executor

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"taierd/internal/host/account"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// Set is a task set on this node. Its tasks share one folder of links to their inputs.
type Set struct {
	stage.Set
	Generation Generation

	mu    sync.Mutex
	job   string // the generation's folder
	links string // empty until it is made

	looking sync.Mutex
	looked  time.Time // when the last look at the wide inputs began
	damaged []damage  // what it found
}

// folders are those of one try.
type folders struct {
	Task
	user       *account.Account // whose its outputs are
	job, links string
	made       []string          // the steps that have an output
	shared     map[string]uint64 // the fingerprints of those that several steps read
	copies     []string          // of inputs
	private    bool              // it has inputs of its own
}

func (o *Outputs) open(t Task, user *account.Account) (*folders, error) {
	s := t.Set
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := os.Stat(s.links); err != nil { // not made yet, or removed with all the rest
		if err := s.make(o, t, user); err != nil {
			return nil, fmt.Errorf("making its folders: %w", err)
		}
	}
	return &folders{Task: t, user: user, job: s.job, links: s.links, shared: map[string]uint64{}}, nil
}

func (s *Set) make(o *Outputs, t Task, user *account.Account) (err error) {
	if s.job, err = o.folder(s.Generation, user); err != nil {
		return err
	}
	links := filepath.Join(s.job, "set."+rand.Text())
	for step, wide := range t.Stage.Reads {
		dir := filepath.Join(links, "all", step)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		} else if !wide {
			continue
		}
		for key, output := range s.Inputs[step] {
			if err := s.link(filepath.Join(dir, string(key)), step, output); err != nil {
				return err
			}
		}
	}
	for _, step := range t.Stage.Steps {
		if err := s.linkWide(filepath.Join(links, "of", step.Name), links, step); err != nil {
			return err
		}
	}
	s.links = links
	return nil
}

func outputName(try stage.TryID, step string) string { return fmt.Sprintf("%d.%s", try, step) }

// link shows an output under a name. One with no files of its own is made anew, so it is on every node.
func (s *Set) link(name, step string, output stage.Output) error {
	if output.Files {
		return os.Symlink(filepath.Join(s.job, outputName(output.Try, step)), name)
	}
	if err := os.Mkdir(name, 0o755); err != nil || output.Keys == nil {
		return err
	}
	return writeKeys(name, output.Keys)
}

// linkWide makes a folder that shows the steps which a step reads whole.
func (s *Set) linkWide(dir, links string, step *task.Step) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range step.Wide() {
		if _, read := s.Inputs[name]; read && step.UsesFiles() && !slices.Contains(step.After, name) {
			if err := os.Symlink(filepath.Join(links, "all", name), filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *folders) output(step string) string { return filepath.Join(f.job, outputName(f.Try, step)) }

func (f *folders) inputs() string { return filepath.Join(f.job, fmt.Sprint("in.", f.Try)) }

// prepare makes a step's TAIER_INPUTS and TAIER_OUTPUT.
func (f *folders) prepare(step *task.Step) (inputs, output string, err error) {
	if !step.UsesFiles() {
		return "", "", nil
	}
	inputs, output = filepath.Join(f.links, "of", step.Name), f.output(step.Name)
	if len(step.After) > 0 {
		inputs, f.private = filepath.Join(f.inputs(), step.Name), true
		err = f.Set.linkWide(inputs, f.links, step)
	}
	for _, name := range step.After {
		input, elsewhere := f.Set.Inputs[name][f.Key]
		if !elsewhere {
			input = stage.Output{Try: f.Try, Files: slices.Contains(f.made, name)}
		}
		err = errors.Join(err, os.Mkdir(filepath.Join(inputs, name), 0o755))
		if link := filepath.Join(inputs, name, string(f.Key)); elsewhere && input.Files && f.Spec.ReadsCopy(step, name) {
			err = errors.Join(err, f.linkCopy(link, name, input))
		} else {
			err = errors.Join(err, f.Set.link(link, name, input))
		}
	}
	f.made = append(f.made, step.Name)
	return inputs, output, errors.Join(err, makeOutput(output, f.user))
}

// linkCopy shows a copy of an output under a name.
func (f *folders) linkCopy(name, step string, output stage.Output) error {
	dir := filepath.Join(f.job, fmt.Sprintf("copy.%d.%d", f.Try, len(f.copies)))
	f.copies = append(f.copies, dir)
	if err := makeOutput(dir, f.user); err != nil {
		return err
	}
	original := filepath.Join(f.job, outputName(output.Try, step))
	if err := f.user.Do(func() error { return copyTree(dir, original) }); err != nil {
		return fmt.Errorf("copying the output of step %s: %w", step, err)
	}
	return os.Symlink(dir, name)
}

// finish reads what a step that succeeded left in its output: its keys, and a fingerprint if several steps read it.
func (f *folders) finish(step string, report *stage.Report) error {
	if !f.Stage.Lists[step] && !f.Stage.Shared[step] {
		return nil
	}
	return f.user.Do(func() (err error) {
		if f.Stage.Lists[step] {
			if report.Keys == nil {
				report.Keys = map[string][]task.Key{}
			}
			if report.Keys[step], err = readKeys(f.output(step)); err != nil {
				return err
			}
		}
		if f.Stage.Shared[step] {
			f.shared[step], err = fingerprint(f.output(step))
		}
		return err
	})
}

// keep notes which steps left files, and gets onto the disk those that another stage reads.
func (f *folders) keep(report *stage.Report) (failed string, _ error) {
	var filled []string
	for _, step := range f.made {
		dir := f.output(step)
		if f.Stage.Lists[step] { // the keys travel in the report
			_ = f.user.Do(func() error { return removeLoneKeys(dir) })
		}
		if err := syscall.Rmdir(dir); err == nil {
			continue
		}
		filled = append(filled, step)
		if !f.Stage.Read[step] {
			continue
		}
		if report.Fingerprints == nil {
			report.Fingerprints = map[string]uint64{}
		}
		if err := f.user.Do(func() (err error) {
			if err = f.flush(dir); err == nil {
				report.Fingerprints[step], err = fingerprint(dir)
			}
			return err
		}); err != nil {
			return step, err
		}
	}
	f.made, report.Filled = filled, filled
	return "", nil
}

// flush keeps a crash of the machine from leaving a registered output cut short.
// It refuses a link to an input, which would dangle by the time that it is read.
func (f *folders) flush(dir string) error {
	return filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			if target, _ := os.Readlink(name); strings.HasPrefix(target, f.job+"/") && !strings.HasPrefix(target+"/", dir+"/") {
				return fmt.Errorf("%s is a link to an input, which does not last; copy it, as cp -rL does", entry.Name())
			}
		}
		if err != nil || !entry.IsDir() && !entry.Type().IsRegular() {
			return err
		}
		file, err := openOutput(name)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}

// close removes all that no other stage reads. What it cannot is removed with the job's folder.
func (f *folders) close(succeeded bool) {
	if f.private {
		_ = os.RemoveAll(f.inputs())
	}
	for _, dir := range f.copies {
		_ = removeAll(dir)
	}
	for _, step := range f.made {
		if !succeeded || !f.Stage.Read[step] {
			_ = removeAll(f.output(step))
		}
	}
}
