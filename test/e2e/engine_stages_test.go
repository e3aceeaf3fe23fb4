//go:build engines

package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"taierd/internal/testkit/pgtest"
)

func TestEngineStepsRunAsTheTasksUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Fatal("this test runs commands as another user, so it needs root")
	}
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(stepsOfAnotherUser)
	n.run("run", "t", "--wait")
	words := strings.Fields(n.run("logs", "1", "--step", "z"))
	if len(words) != 3 || words[0] != "hello" || words[1] != "daemon" {
		t.Fatalf("the last step printed %q", words)
	}
	// The folder of other users' outputs can be removed only once the daemon has emptied it.
	outputs := filepath.Dir(filepath.Dir(words[2]))
	pgtest.Eventually(t, func() error { return os.Remove(outputs) })
}
