package postgres

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Psql replaces this process by psql on the database that is running in dir. It returns only an error.
func Psql(dir, bin string, write bool, args []string) error {
	if _, err := os.Stat(filepath.Join(dir, ".s.PGSQL.5432")); errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("no embedded database is running in %s; start `taierd serve`, or give --data-dir", dir)
	}
	folder, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_DIRECTORY, 0) // psql inherits it
	if err != nil {
		return fmt.Errorf("opening %s: %w; run this as the daemon's user", dir, err)
	}
	if bin, err = FindPrograms(bin, ""); err != nil {
		return err
	}
	options := "-c search_path=report,public"
	if !write {
		options += " -c default_transaction_read_only=on"
	}
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PGOPTIONS=") || strings.HasPrefix(v, "PGHOSTADDR=") })
	psql := filepath.Join(bin, "psql")
	err = syscall.Exec(psql, append([]string{psql, "-d", URL(fmt.Sprintf("/proc/self/fd/%d", folder), "taierd")}, args...), append(env, "PGOPTIONS="+options))
	return fmt.Errorf("running %s: %w", psql, err)
}
