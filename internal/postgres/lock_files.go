package postgres

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// removeStaleLocks deletes the lock files that a killed PostgreSQL left. It refuses to start if they name
// a live process, and after a container's restart their process id often belongs to another program.
//
// The caller holds the folder's lock, so no PostgreSQL that taierd started is alive.
func removeStaleLocks(dir string) error {
	data := filepath.Join(dir, dataName)
	for _, name := range []string{filepath.Join(data, "postmaster.pid"), filepath.Join(dir, socketName+".lock")} {
		text, err := os.ReadFile(name)
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		firstLine, _, _ := strings.Cut(string(text), "\n")
		pid := strings.TrimPrefix(firstLine, "-") // as in single-user mode
		if worksIn(pid, data) {
			return fmt.Errorf("a PostgreSQL that taierd did not start is running in %s, as process %s; stop it first", data, pid)
		}
		if err := os.Remove(name); err != nil {
			return err
		}
	}
	return nil
}

// worksIn reports whether a process has a folder as its working one, as PostgreSQL has its data folder.
func worksIn(pid, dir string) bool {
	working, workingErr := os.Stat(filepath.Join("/proc", pid, "cwd"))
	wanted, wantedErr := os.Stat(dir)
	return workingErr == nil && wantedErr == nil && os.SameFile(working, wanted)
}
