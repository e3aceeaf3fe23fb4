package daemon

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"taierd/internal/connection"
	"taierd/internal/cycle"
	"taierd/internal/executor"
	"taierd/internal/host/account"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/trial"
)

// TrialConfig is those of a node's settings that bear on how one job runs. They come from the same file and variables.
type TrialConfig struct {
	Slots       int            `setting:"" default:"32" help:"How many partitions run at once."`
	KillGrace   cycle.Duration `setting:"" default:"10s" hidden:""`
	JobUser     string         `setting:"" hidden:""`
	PassEnv     []string       `setting:"" placeholder:"NAME" help:"More of your variables for commands to inherit."`
	Secrets     secret.Sources `setting:"" placeholder:"YAML" hidden:""`
	Connections connection.Set `setting:"" placeholder:"YAML" hidden:""`
}

// Try runs a job in a folder of its own, which it then removes. nodeFolder is only for a connection to the embedded database.
func (c TrialConfig) Try(ctx context.Context, nodeFolder Folder, j trial.Job) (job.Result, error) {
	dir, err := os.MkdirTemp("", "taierd-try-")
	if err != nil {
		return job.Result{}, err
	}
	defer os.RemoveAll(dir)
	if err := os.Chmod(dir, 0o711); err != nil { // for a command of another user
		return job.Result{}, err
	}
	// An id of its own keeps its work apart from that of any cluster.
	id := strings.ToLower(rand.Text())
	settings := runSettings{
		Folder: Folder(dir), Mark: "try-" + id, ClusterID: id,
		Secrets: c.Secrets, Connections: c.Connections, PassEnv: c.PassEnv, KillGrace: time.Duration(c.KillGrace),
		Outputs: executor.Outputs{Dir: filepath.Join(dir, "outputs")}, Copies: executor.Outputs{Dir: filepath.Join(dir, "copies")},
	}
	if c.JobUser != "" && account.CanChangeUser() {
		if settings.JobUser, err = account.Lookup(c.JobUser); err != nil {
			return job.Result{}, fmt.Errorf("job_user %s: %w", c.JobUser, err)
		}
	}
	if err := useScratch(settings.Connections, nodeFolder); err != nil {
		return job.Result{}, err
	}

	r := settings.newRunners("try", secret.NewVault(c.Secrets))
	defer func() { _ = r.executor.Outputs.Remove(trial.Generation) }() // which also takes what a step has made read-only
	defer r.supervisor.Close()
	runner := trial.Runner{Executor: r.executor, Bodies: r.bodies, Slots: max(c.Slots, 1)}
	return runner.Run(ctx, j), nil
}
