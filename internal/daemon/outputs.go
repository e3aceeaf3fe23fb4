package daemon

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"taierd/internal/executor"
	"taierd/internal/host/account"
	"taierd/internal/stage"
)

// outputs says where this node keeps the outputs of steps, and which other nodes see them.
func (d *Daemon) outputs(folderID, cluster string) (stage.Site, *executor.Outputs, error) {
	site := stage.Site(folderID)
	if d.OutputsShared {
		site = stage.SharedSite
	}
	// Each cluster and site gets a folder of its own, since job ids mean nothing to another cluster.
	name := fmt.Sprintf("%.8x", sha256.Sum256([]byte(cluster+string(site))))
	base, err := filepath.Abs(cmp.Or(d.OutputsDir, d.Folder.path("outputs")))
	if err != nil {
		return "", nil, err
	}
	outputs := &executor.Outputs{Dir: filepath.Join(base, name)}
	if d.OutputsDir == "" && account.CanChangeUser() { // the data folder is closed to other users
		outputs.OthersDir = "/var/tmp/taierd-outputs-" + name
	}
	if err := os.MkdirAll(outputs.Dir, 0o711); err != nil {
		return "", nil, fmt.Errorf("outputs-dir: %w", err)
	}
	return site, outputs, nil
}

// copies says where attempts get their copies of a task's files. That is on this machine, wherever the outputs are.
func (n *node) copies() executor.Outputs {
	copies := executor.Outputs{Dir: n.Folder.path("copies")}
	if account.CanChangeUser() {
		copies.OthersDir = fmt.Sprintf("/var/tmp/taierd-copies-%.8x", sha256.Sum256([]byte(n.runSettings.Mark)))
	}
	return copies
}

// trimFileCache keeps the files of the versions that have run here lately, until ctx ends.
func (n *node) trimFileCache(ctx context.Context) {
	const keptFor = 8 * 24 * time.Hour // so that those of a weekly task stay
	for ctx.Err() == nil {
		n.executor.Code.Cache.Trim(time.Now().Add(-keptFor))
		pause(ctx, time.Hour, nil)
	}
}
