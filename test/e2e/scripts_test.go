package e2e_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs the examples in testdata. They have two commands of their own:
// `serve` starts a daemon whose clock runs from noon on 2027-03-01, and
// `taierd` is the binary as it is released, which starts five times as fast.
// `exits N ARGS...` runs it and expects that exit code.
func TestScripts(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob("testdata/*.txtar")
	check(t, err)
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			t.Parallel()
			exits := func(ts *testscript.TestScript, code string, args []string) {
				got := 0
				if failed, ok := errors.AsType[*exec.ExitError](ts.Exec(release, args...)); ok {
					got = failed.ExitCode()
				}
				if strconv.Itoa(got) != code {
					ts.Fatalf("exit code %d, want %s", got, code)
				}
			}
			var n *node
			if text, _ := os.ReadFile(script); strings.Contains(string(text), "\nserve\n") {
				n = newNode(t, server)
				n.serve()
			}
			testscript.RunT(serialT{t}, testscript.Params{
				Files: []string{script},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"taierd": func(ts *testscript.TestScript, _ bool, args []string) { exits(ts, "0", args) },
					"exits":  func(ts *testscript.TestScript, _ bool, args []string) { exits(ts, args[0], args[1:]) },
					"serve": func(ts *testscript.TestScript, _ bool, _ []string) {
						ts.Setenv("TAIERD_SERVER", n.url())
						ts.Setenv("TAIERD_TOKEN", n.token())
					},
				},
			})
		})
	}
}

// serialT runs a script in its parent's turn. Waiting for another, its node would hold connections that other tests need.
type serialT struct{ *testing.T }

func (serialT) Parallel() {}

func (serialT) Verbose() bool { return testing.Verbose() }

func (t serialT) Run(name string, script func(testscript.T)) {
	t.T.Run(name, func(t *testing.T) { script(serialT{t}) })
}
