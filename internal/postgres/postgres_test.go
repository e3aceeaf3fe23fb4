package postgres

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestDatabaseOfAnotherVersionIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	version := filepath.Join(dir, dataName, "PG_VERSION")
	if err := os.Mkdir(filepath.Dir(version), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(version, []byte("99\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Start(t.Context(), dir, "", slog.New(slog.DiscardHandler))
	if !strings.Contains(fmt.Sprint(err), "apt-get install postgresql-99") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(version); err != nil {
		t.Error(err)
	}
}

func TestLockFilesThatNameAReusedProcessIDAreRemoved(t *testing.T) {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	server, err := Start(t.Context(), dir, "", log)
	if err != nil {
		t.Fatal(err)
	}
	server.Stop()

	// lockFor names a new process of the database's user in both lock files.
	lockFor := func(workingDir string) {
		other := exec.CommandContext(t.Context(), "sleep", "600")
		other.Dir = workingDir
		if workingDir == "/" { // only then need PostgreSQL be able to signal it
			other.SysProcAttr = &syscall.SysProcAttr{Credential: server.account}
		}
		if err := other.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = other.Wait() })
		for _, name := range []string{"data/postmaster.pid", ".s.PGSQL.5432.lock"} {
			if err := os.WriteFile(filepath.Join(dir, name), fmt.Appendln(nil, other.Process.Pid), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}

	lockFor("/")
	if server, err = Start(t.Context(), dir, "", log); err != nil {
		t.Fatal(err)
	}
	server.Stop()

	lockFor(filepath.Join(dir, dataName))
	if _, err = Start(t.Context(), dir, "", log); !strings.Contains(fmt.Sprint(err), "that taierd did not start") {
		t.Errorf("beside a server that was started by hand, got %v", err)
	}
}
