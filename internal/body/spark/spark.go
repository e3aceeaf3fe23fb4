// Package spark runs spark bodies. In client mode the driver is a command on this node.
// In cluster mode it is submitted to a standalone master or to Kubernetes, and outlives the daemon.
package spark

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"taierd/internal/body"
	"taierd/internal/body/kubernetes"
	"taierd/internal/body/shell"
	"taierd/internal/connection"
	"taierd/internal/job"
	"taierd/internal/task"
)

// Runner is the body.Finder of spark bodies.
type Runner struct {
	// Commands runs spark-submit.
	Commands   *shell.Runner
	Kubernetes *kubernetes.Clusters
}

var _ body.Finder = Runner{}

// OutlivesDaemon is true in cluster mode.
func (Runner) OutlivesDaemon(on connection.Settings) bool { return on.Engine.IsSparkCluster() }

// Run starts a driver, and follows it to its end.
func (r Runner) Run(ctx context.Context, work *body.Work) job.Result {
	if !r.OutlivesDaemon(work.Connection) {
		return r.runOnThisNode(ctx, work)
	}
	return work.RunRemote(ctx, func(ctx context.Context) error {
		if work.Connection.Engine == task.SparkOnKubernetes {
			return r.runOnKubernetes(ctx, work, nil)
		}
		driver, err := submit(ctx, work)
		if err != nil {
			return err
		}
		return driver.follow(ctx)
	})
}

// Recover follows the driver that an earlier attempt submitted.
func (r Runner) Recover(ctx context.Context, work *body.Work, handle job.Submission) error {
	if work.Connection.Engine == task.SparkOnKubernetes {
		return r.runOnKubernetes(ctx, work, &handle)
	}
	if handle.ID == "" {
		return body.UnknownOutcome("an earlier attempt was cut off as it submitted the driver; look in Spark before a rerun")
	}
	work.Logf("going on with %s, which an earlier attempt submitted", handle.ID)
	return newClusterDriver(work, handle).follow(ctx)
}

// Kill ends a driver in cluster mode, if it has not ended.
func (r Runner) Kill(ctx context.Context, on connection.Settings, handle job.Submission) error {
	if on.Engine == task.SparkOnKubernetes {
		return r.Kubernetes.Kill(ctx, on, handle)
	}
	_, err := mastersOf(on).kill(ctx, handle.ID)
	return err
}

// Find lists the drivers on Kubernetes. Those of a standalone master have no labels to be found by.
func (r Runner) Find(ctx context.Context, on connection.Settings) ([]body.Found, error) {
	if on.Engine != task.SparkOnKubernetes {
		return nil, nil
	}
	return r.Kubernetes.Find(ctx, on)
}

// properties returns Spark's settings for a driver. The body's override the connection's.
func properties(work *body.Work) map[string]string {
	name := fmt.Sprintf("%s (job %s)", work.Variables[task.VarTask], work.Variables[task.VarJobID])
	all := map[string]string{"spark.app.name": name}
	maps.Copy(all, work.Connection.Conf)
	for key, value := range work.Body.Spark.Conf {
		all[key] = work.Fill(value)
	}
	return all
}

// appArgs returns the application's arguments. It is never nil, since the master wants a list.
func appArgs(work *body.Work) []string {
	args := []string{}
	for _, arg := range work.Body.Spark.Args {
		args = append(args, work.Fill(arg))
	}
	return args
}

// sqlScript writes each value into the script as an escaped string, since spark-sql can bind none.
func sqlScript(work *body.Work) (string, error) {
	statements, err := task.SplitSQL(work.Body.Spark.SQL, work.Connection.Engine, work.Variables)
	if err != nil {
		return "", err
	}
	var script strings.Builder
	for _, statement := range statements {
		literal := func(i int) string { return "'" + task.EscapeSpark(statement.Values[i]) + "'" }
		script.WriteString(statement.Text(literal) + "\n;\n")
	}
	return script.String(), nil
}
