//go:build engines

package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// buildCommit builds taierd as it was at a commit of a repository, and returns the program's path.
func buildCommit(t *testing.T, repository, commit string) string {
	t.Helper()
	source := t.TempDir()
	check(t, exportCommit(repository, commit, source))
	program := filepath.Join(source, "taierd")
	// Nothing here is debugged, and leaving that information out makes the build quicker.
	cmd := exec.Command("go", "build", "-buildvcs=false", "-gcflags=taierd/...=-dwarf=false", "-ldflags=-w",
		"-o", program, "./cmd/taierd")
	cmd.Dir = source
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building commit %s: %v: %s", commit, err, output)
	}
	return program
}

const missingHistory = `the upgrade test builds the released commit %[1]s, which is not in this checkout's history.
In a shallow clone, fetch the history with: git fetch --unshallow
A source tarball has no history, so run the tests in a git clone of the project.
Reading the commit failed with: %[2]w`

// exportCommit writes the files of a commit into a folder.
func exportCommit(repository, commit, folder string) error {
	archive := filepath.Join(folder, "source.tar")
	if _, err := runGit(repository, "archive", "--output", archive, commit); err != nil {
		return fmt.Errorf(missingHistory, commit, err)
	}
	if output, err := exec.Command("tar", "-xf", archive, "-C", folder).CombinedOutput(); err != nil {
		return fmt.Errorf("unpacking commit %s: %w: %s", commit, err, output)
	}
	return nil
}

func runGit(folder string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir = folder
	// Under a git hook, variables such as GIT_DIR would point git at another repository than the folder's.
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "GIT_") || strings.HasPrefix(variable, "GIT_CONFIG") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output)), nil
}

func TestMissingHistorySaysHowToFetchIt(t *testing.T) {
	t.Parallel()
	git := func(folder string, args ...string) string {
		t.Helper()
		output, err := runGit(folder, args...)
		check(t, err)
		return output
	}
	origin := t.TempDir()
	git(origin, "init")
	git(origin, "config", "user.name", "Ana")
	git(origin, "config", "user.email", "ana@example.com")
	git(origin, "config", "commit.gpgSign", "false")
	check(t, os.WriteFile(filepath.Join(origin, "released"), nil, 0o644))
	git(origin, "add", "released")
	git(origin, "commit", "--message", "Release")
	commit := git(origin, "rev-parse", "HEAD")
	git(origin, "commit", "--allow-empty", "--message", "Go on")

	shallowClone, tarball := t.TempDir(), t.TempDir()
	git(shallowClone, "clone", "--depth=1", "file://"+origin, ".")
	advice := map[string]string{shallowClone: "git fetch --unshallow", tarball: "run the tests in a git clone"}
	for folder, want := range advice {
		message := fmt.Sprint(exportCommit(folder, commit, t.TempDir()))
		if !strings.Contains(message, want) || !strings.Contains(message, commit) {
			t.Errorf("got %q, want the commit and %q", message, want)
		}
	}

	// Following the advice must be enough.
	git(shallowClone, "fetch", "--unshallow")
	source := t.TempDir()
	check(t, exportCommit(shallowClone, commit, source))
	_, err := os.Stat(filepath.Join(source, "released"))
	check(t, err)
}
