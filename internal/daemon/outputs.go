package daemon

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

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
