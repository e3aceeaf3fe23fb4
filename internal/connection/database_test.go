package connection

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"taierd/internal/task"
)

func TestOnlyAnEmbeddedURLGetsTheScratchDatabase(t *testing.T) {
	var set Set
	if err := set.UnmarshalText([]byte("trial: {url: embedded}\nreal: postgres://h/d")); err != nil {
		t.Fatal(err)
	}
	// A node with a database of its own never calls UseScratch.
	if _, err := PostgresConfig(set["trial"].URL); !strings.Contains(fmt.Sprint(err), "this node runs no embedded database") {
		t.Errorf("without a scratch database: got %v", err)
	}

	errNoRoom := errors.New("no room")
	failing := func() (string, error) { return "", errNoRoom }
	if err := set.UseScratch(failing); !errors.Is(err, errNoRoom) {
		t.Errorf("got %v, want %v", err, errNoRoom)
	}
	err := set.UseScratch(func() (string, error) { return "postgres://h/scratch", nil })
	if trial := set["trial"]; err != nil || trial.URL != "postgres://h/scratch" || trial.Engine != task.PostgreSQL {
		t.Errorf("got %+v, %v", trial, err)
	}
	if err := set.UseScratch(failing); err != nil || set["real"].URL != "postgres://h/d" {
		t.Errorf("with no embedded url left: got %+v, %v", set, err)
	}
}
