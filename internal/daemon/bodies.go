package daemon

import (
	"taierd/internal/body"
	"taierd/internal/body/container"
	"taierd/internal/body/http"
	"taierd/internal/body/kubernetes"
	"taierd/internal/body/shell"
	"taierd/internal/body/spark"
	"taierd/internal/body/sql"
	"taierd/internal/body/virtual"
	"taierd/internal/task"
)

// bodyKinds says what runs each kind of body in the process with some mark. A new kind needs one more line here.
func (s *runSettings) bodyKinds(commands *shell.Runner, mark string) map[task.BodyKind]body.Runner {
	clusters := &kubernetes.Clusters{ClusterID: s.ClusterID, KillGrace: s.KillGrace}
	return map[task.BodyKind]body.Runner{
		"shell":           commands,
		"virtual":         virtual.Runner{},
		"sql":             sql.Runner{},
		"http":            http.Runner{},
		"spark":           spark.Runner{Commands: commands, Kubernetes: clusters},
		task.InContainer:  container.Runner{ClusterID: s.ClusterID, Owner: mark, KillGrace: s.KillGrace},
		task.OnKubernetes: kubernetes.Runner{Clusters: clusters},
	}
}
