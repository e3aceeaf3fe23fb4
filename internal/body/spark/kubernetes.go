package spark

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"taierd/internal/body"
	"taierd/internal/body/kubernetes"
	"taierd/internal/job"
	"taierd/internal/supervisor"
	"taierd/internal/task/shellcode"
)

// runOnKubernetes judges a driver by its container, since spark-submit exits with 0 whatever becomes of that.
func (r Runner) runOnKubernetes(ctx context.Context, work *body.Work, earlier *job.Submission) error {
	return r.Kubernetes.RunDriver(ctx, work, earlier, func(ctx context.Context, ours map[string]string, kubeconfig []byte) error {
		// Its own output is of interest only if it fails. The task's variables are for the driver, and could steer it.
		var output strings.Builder
		finder := &errorFinder{log: &output}
		submitter := *work
		submitter.Log = finder
		submitter.Env = nil
		result := r.Commands.RunCommand(ctx, &submitter, r.submitCommand(work, ours, kubeconfig))
		if result.Outcome == job.OutcomeSucceeded {
			return nil
		}
		work.Logf("%s", strings.TrimSpace(output.String()))
		return errors.New("it could not be submitted: " + cmp.Or(finder.lastError, result.Cause))
	})
}

// submitCommand runs as the task's user, so that it reads no file which that user could not.
// The kubeconfig travels as the command's script, which the supervisor keeps in a file only while the command runs.
func (r Runner) submitCommand(work *body.Work, ours map[string]string, kubeconfig []byte) supervisor.Command {
	conf := map[string]string{"spark.submit.callSystemExitOnMainExit": "true"} // or a stray thread keeps the driver running
	maps.Copy(conf, properties(work))
	maps.Copy(conf, ours)
	argv := submitArguments(work, "spark-submit", "cluster", conf)
	argv = append(argv, application(work)...)
	for _, arg := range work.Body.Spark.Args {
		argv = append(argv, kubernetes.Argument(work, arg))
	}
	for i, word := range argv {
		argv[i] = shellcode.Quote(word)
	}
	return supervisor.Command{
		Program:        []string{"/bin/sh", "-c", `export KUBECONFIG="$1"; exec ` + strings.Join(argv, " "), "sh"},
		Script:         string(kubeconfig),
		Inherited:      r.inherited(sparkHome(work)),
		KillBackground: true,
	}
}
