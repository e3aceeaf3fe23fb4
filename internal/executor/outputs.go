package executor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"taierd/internal/host/account"
	"taierd/internal/job"
)

// Outputs is where this node keeps what steps write. Below it:
//
//	JOB.GENERATION/TRY.STEP/           one output
//	JOB.GENERATION/set.*/all/STEP/KEY  a link to each input of a task set
//	JOB.GENERATION/in.TRY/STEP/        TAIER_INPUTS, for a step with inputs of its own partition
//
// Only an output belongs to the task's user, so no command can steer the daemon by a link.
type Outputs struct {
	Dir string
	// OthersDir is for the commands of other users, if Dir is out of their reach.
	OthersDir string
}

// Generation is a job from one fresh start to the next.
type Generation struct {
	Job job.ID
	// From is the first attempt whose tries count.
	From int
}

func (g Generation) String() string { return fmt.Sprintf("%d.%d", g.Job, g.From) }

var daemonIsRoot = os.Getuid() == 0

// makeFolder makes one such as a generation's, to hold folders of a user.
func (o *Outputs) makeFolder(name string, user *account.Account) (string, error) {
	root := o.Dir
	if user != nil && o.OthersDir != "" {
		root = o.OthersDir
		if err := os.Mkdir(root, 0o711); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		if !isOwnDir(root) {
			return "", fmt.Errorf("%s belongs to another user; set outputs_dir", root)
		}
	}
	dir := filepath.Join(root, name)
	if err := os.MkdirAll(dir, 0o711); err != nil {
		return "", err
	}
	if !user.IsOwn() && !daemonIsRoot { // makeOutputDir will need the daemon's group to have the right to write
		if err := os.Chmod(dir, 0o731); err != nil {
			return "", err
		}
	}
	return dir, nil
}

// makeOutputDir makes a folder that belongs to a user. Only root may give a folder away, so any other
// daemon makes it as that user, with the daemon's group, which no command has.
func makeOutputDir(dir string, user *account.Account) error {
	if !daemonIsRoot {
		return user.InOurGroup().Do(func() error { return os.Mkdir(dir, 0o700) })
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if user.IsOwn() {
		return nil
	}
	return os.Lchown(dir, int(user.Uid), -1)
}

// isOwnDir reports whether a path is a folder of the daemon's user, and not a link to one.
func isOwnDir(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && account.OwnerOf(info).IsOwn()
}

func (o *Outputs) roots() []string {
	if o.OthersDir != "" && isOwnDir(o.OthersDir) {
		return []string{o.Dir, o.OthersDir}
	}
	return []string{o.Dir}
}

// Generations lists those that have a folder.
func (o *Outputs) Generations() []Generation {
	var all []Generation
	for _, root := range o.roots() {
		entries, _ := os.ReadDir(root) // it is made at first use
		for _, entry := range entries {
			var generation Generation
			_, err := fmt.Sscanf(entry.Name(), "%d.%d", &generation.Job, &generation.From)
			if err == nil && generation.String() == entry.Name() {
				all = append(all, generation)
			}
		}
	}
	return all
}

// Remove deletes a generation's folder.
func (o *Outputs) Remove(generation Generation) error { return o.removeFolder(generation.String()) }

func (o *Outputs) removeFolder(name string) error {
	var problems []error
	for _, root := range o.roots() {
		dir := filepath.Join(root, name)
		entries, _ := os.ReadDir(dir) // it is under only one of the roots
		for _, entry := range entries {
			problems = append(problems, removeOutput(filepath.Join(dir, entry.Name())))
		}
		problems = append(problems, os.RemoveAll(dir))
	}
	return errors.Join(problems...)
}

// removeOutput is os.RemoveAll for a folder that may be another user's, or that a command has made read-only.
// A daemon that is not root first empties such a folder as its owner.
func removeOutput(dir string) error {
	err := os.RemoveAll(dir)
	if err == nil || daemonIsRoot {
		return err
	}
	info, statErr := os.Lstat(dir)
	if statErr != nil {
		return err
	}
	_ = account.OwnerOf(info).Do(func() error { return emptyDir(dir) }) // what is left makes the next call fail
	return os.RemoveAll(dir)
}

// emptyDir removes all that a folder holds, after making the folders below it writable.
func emptyDir(dir string) error {
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return err
}
