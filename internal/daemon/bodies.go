package daemon

import (
	"taierd/internal/body"
	"taierd/internal/body/http"
	"taierd/internal/body/shell"
	"taierd/internal/body/spark"
	"taierd/internal/body/sql"
	"taierd/internal/body/virtual"
	"taierd/internal/task"
)

// bodyKinds says what runs each kind of body, by its key in a task file. A new kind needs one more line here.
func bodyKinds(commands *shell.Runner) map[task.BodyKind]body.Runner {
	return map[task.BodyKind]body.Runner{
		"shell":   commands,
		"virtual": virtual.Runner{},
		"sql":     sql.Runner{},
		"http":    http.Runner{},
		"spark":   spark.Runner{Commands: commands},
	}
}
