package executor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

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

// folder makes a generation's folder, for the outputs of a user.
func (o *Outputs) folder(g Generation, user *account.Account) (string, error) {
	root := o.Dir
	if user != nil && o.OthersDir != "" {
		root = o.OthersDir
		if err := os.Mkdir(root, 0o711); !errors.Is(err, fs.ErrExist) && err != nil {
			return "", err
		} else if !owned(root) {
			return "", fmt.Errorf("%s belongs to another user; set outputs_dir", root)
		}
	}
	dir := filepath.Join(root, g.String())
	if err := os.MkdirAll(dir, 0o711); err != nil || user.IsOwn() || isRoot {
		return dir, err
	}
	return dir, os.Chmod(dir, 0o731) // for makeOutput
}

var isRoot = os.Getuid() == 0

// makeOutput makes a folder that belongs to a user. Only root may give one away, so any other
// daemon makes it as that user, with the daemon's group, which no command has.
func makeOutput(dir string, user *account.Account) error {
	if !isRoot {
		return user.InOurGroup().Do(func() error { return os.Mkdir(dir, 0o700) })
	}
	if err := os.Mkdir(dir, 0o700); err != nil || user.IsOwn() {
		return err
	}
	return os.Lchown(dir, int(user.Uid), -1)
}

func owned(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

func (o *Outputs) roots() []string {
	if o.OthersDir != "" && owned(o.OthersDir) {
		return []string{o.Dir, o.OthersDir}
	}
	return []string{o.Dir}
}

// Generations lists those that have a folder.
func (o *Outputs) Generations() (all []Generation) {
	for _, root := range o.roots() {
		entries, _ := os.ReadDir(root) // it is made at first use
		for _, entry := range entries {
			var g Generation
			if _, err := fmt.Sscanf(entry.Name(), "%d.%d", &g.Job, &g.From); err == nil && g.String() == entry.Name() {
				all = append(all, g)
			}
		}
	}
	return all
}

// Remove deletes a generation's folder.
func (o *Outputs) Remove(g Generation) (err error) {
	for _, root := range o.roots() {
		dir := filepath.Join(root, g.String())
		entries, _ := os.ReadDir(dir) // it is in only one of them
		for _, entry := range entries {
			err = errors.Join(err, removeAll(filepath.Join(dir, entry.Name())))
		}
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}

// removeAll also removes an output of another user's, and folders that a command made read-only.
// A daemon that is not root first empties those as their owner.
func removeAll(dir string) error {
	err := os.RemoveAll(dir)
	info, statErr := os.Lstat(dir)
	if err == nil || isRoot || statErr != nil {
		return err
	}
	_ = account.OwnerOf(info).Do(func() error { return empty(dir) }) // what is left shows below
	return os.RemoveAll(dir)
}

func empty(dir string) error {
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
