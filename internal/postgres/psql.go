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
	if _, err := os.Stat(filepath.Join(dir, socketName)); errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("no embedded database is running in %s; start `taierd serve`, or give --data-dir", dir)
	}
	folder, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_DIRECTORY, 0) // psql inherits it
	if err != nil {
		return fmt.Errorf("opening %s: %w; run this as the daemon's user", dir, err)
	}
	bin, err = FindPrograms(bin, "")
	if err != nil {
		return err
	}
	psql := filepath.Join(bin, "psql")
	database := URL(descriptorPath(uintptr(folder)), "taierd")
	argv := append([]string{psql, "-d", database}, args...)
	err = syscall.Exec(psql, argv, psqlEnvironment(write))
	return fmt.Errorf("running %s: %w", psql, err)
}

// psqlEnvironment is our own, with the session's options, and without PGHOSTADDR, which would override the socket.
func psqlEnvironment(write bool) []string {
	options := "-c search_path=report,public"
	if !write {
		options += " -c default_transaction_read_only=on"
	}
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "PGOPTIONS=") || strings.HasPrefix(variable, "PGHOSTADDR=")
	})
	return append(env, "PGOPTIONS="+options)
}
