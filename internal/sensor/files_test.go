package sensor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/executor"
	"taierd/internal/host/account"
	"taierd/internal/task"
	"taierd/internal/wait"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// homeWith returns a folder with some empty files. Its own name has signs that a pattern would take for wildcards.
func homeWith(t *testing.T, names ...string) string {
	home := filepath.Join(t.TempDir(), "[home]*")
	for _, name := range names {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(home, name), nil, 0o600))
	}
	return home
}

// look makes one check for a task whose workdir is the folder work in its home.
func look(t *testing.T, home, pattern string) (wait.Check, error) {
	checks := &Checks{
		Executor: &executor.Executor{UserOf: func(*task.Spec) (*account.Account, error) { return nil, nil }},
		Folder:   func(workdir string, _ *account.Account) string { return home + strings.TrimPrefix(workdir, "~") },
	}
	p := &pass{batch: &batch{Checks: checks}, Checked: executor.Checked{Spec: &task.Spec{Workdir: "~/work"}}}
	return p.checkFiles(t.Context(), pattern)
}

func TestPatternsOnRealFolders(t *testing.T) {
	home := homeWith(t, "work/a.csv", "work/b.csv", "work/.c.csv", "work/*.txt", "work/d.txt", "work/folder.csv/part",
		"eu/1/part", "us/1/part", "us/2/other", ".partial/1/part")
	must(t, os.Symlink("a.csv", home+"/work/link.dat"))
	must(t, os.Symlink("nowhere", home+"/work/broken.dat"))
	must(t, syscall.Mkfifo(home+"/work/pipe.dat", 0o600))
	for pattern, want := range map[string]string{
		"a.csv":        "work/a.csv",
		"*.csv":        "work/a.csv work/b.csv",
		"?.csv":        "work/a.csv work/b.csv",
		"[!a].csv":     "work/b.csv",
		".*.csv":       "work/.c.csv",
		`\*.txt`:       "work/*.txt",
		"*.dat":        "work/link.dat",
		"*/part":       "work/folder.csv/part",
		"~/*/1/part":   "eu/1/part us/1/part",
		"~/us//*/p*":   "us/1/part",
		"folder.csv":   "",
		"a.csv/*":      "",
		"no/such/*":    "",
		"/no/such/[a]": "",
	} {
		check, err := look(t, home, pattern)
		got := strings.ReplaceAll(strings.Join(check.Files, " "), home+"/", "")
		if err != nil || got != want || (want == "") != (check.Outcome == wait.NotYet) {
			t.Errorf("%s: got %+v, %v, want %q", pattern, check, err, want)
		}
	}
}

func TestANameThatIsNoLineOfTextIsAnError(t *testing.T) {
	home := homeWith(t, "work/two\nlines.csv", "work/\xff.txt")
	for _, pattern := range []string{"*.csv", "*.txt"} {
		if _, err := look(t, home, pattern); !strings.Contains(fmt.Sprint(err), "cannot be a line of TAIER_FILES") {
			t.Errorf("%s: got %v", pattern, err)
		}
	}
}

func TestTheFingerprintChangesWithTheFilesAndOnlyThen(t *testing.T) {
	home := homeWith(t, "work/a.csv")
	fingerprint := func() string {
		check, err := look(t, home, "*.csv")
		must(t, err)
		return check.Fingerprint
	}
	for name, c := range map[string]struct {
		do      func() error
		changes bool
	}{
		"a file grows":         {func() error { return os.WriteFile(home+"/work/a.csv", []byte("row"), 0o600) }, true},
		"its time changes":     {func() error { return os.Chtimes(home+"/work/a.csv", time.Time{}, time.Unix(1, 0)) }, true},
		"another comes":        {func() error { return os.WriteFile(home+"/work/b.csv", nil, 0o600) }, true},
		"one that is no match": {func() error { return os.WriteFile(home+"/work/b.txt", nil, 0o600) }, false},
	} {
		before := fingerprint()
		must(t, c.do())
		if changed := fingerprint() != before; changed != c.changes {
			t.Errorf("%s: the fingerprint has changed: %t", name, changed)
		}
	}
}

func TestAReadThatHangsIsNotRepeatedAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d fileReader
		mended := make(chan struct{})
		hang := func(*diskAnswer) error { <-mended; return nil }
		quick := func(*diskAnswer) error { return nil }
		dead := diskCall{path: "/dead"}

		first := d.start(dead, nil, hang)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := first.await(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		if d.start(dead, nil, quick) != first {
			t.Error("a second thread was spent on it")
		}
		must(t, d.start(diskCall{path: "/dead", user: "other"}, nil, quick).await(t.Context()))

		for i := range maxDiskCalls {
			d.start(diskCall{path: fmt.Sprint("/dead/", i)}, nil, hang)
		}
		if err := d.start(diskCall{path: "/more"}, nil, quick).await(t.Context()); !errors.Is(err, errDiskStuck) {
			t.Errorf("past the limit: got %v", err)
		}
		close(mended)
		synctest.Wait()
		must(t, d.start(diskCall{path: "/more"}, nil, quick).await(t.Context()))
	})
}
