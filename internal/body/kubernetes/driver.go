package kubernetes

import (
	"context"
	"errors"
	"fmt"

	"taierd/internal/body"
	"taierd/internal/body/entrypoint"
	"taierd/internal/job"
	"taierd/internal/kube"
)

// driverContainer is Spark's name for it.
const driverContainer = "spark-kubernetes-driver"

// Submit has spark-submit make the pod of a driver, with more settings and with a kubeconfig. It does not wait for the driver.
type Submit func(ctx context.Context, conf map[string]string, kubeconfig []byte) error

// RunDriver makes the pod of a Spark driver, and follows it to its end. earlier is the handle that it has adopted, if any.
func (c *Clusters) RunDriver(ctx context.Context, work *body.Work, earlier *job.Submission, submit Submit) error {
	entrypoint.Prepare(work)
	f := &follower{namespace: c.namespaceOf(work.Connection), work: work, container: driverContainer}
	if err := f.findOrSubmitDriver(ctx, earlier, submit); err != nil {
		return err
	}
	if f.handle.State == job.WorkMade {
		secrets, err := secretsOf(work, f.handle.Name)
		if err == nil {
			err = f.giveSecrets(ctx, work, f.handle, secrets)
		}
		if kube.IsTransient(err) && ctx.Err() == nil {
			return body.UnknownOutcome("it may have been started: " + err.Error())
		}
		if err != nil {
			return couldNotStart(err)
		}
	}
	_, err := f.follow(ctx)
	return err
}

func (f *follower) findOrSubmitDriver(ctx context.Context, earlier *job.Submission, submit Submit) error {
	if earlier != nil && earlier.ID != "" {
		f.work.Logf("[taierd: going on with the driver %s of an earlier attempt]", earlier.Name)
		f.handle = *earlier
		_, err := f.findAgain(ctx, f.work, f.handle)
		return err
	}
	// Such a pod has not run, and never could if spark-submit was cut off before it made the pod's ConfigMap.
	if earlier != nil {
		if err := f.client.Delete(ctx, kube.Pods, earlier.Name); err != nil && !kube.IsNotFound(err) {
			return couldNotStart(err)
		}
	}

	namespaceName, kubeconfig, err := f.client.Portable()
	if err != nil {
		return couldNotStart(err)
	}
	f.handle = job.Submission{Name: entrypoint.NewName(f.work), Connection: f.work.Body.Connection, State: job.WorkMade}
	if err := f.work.Handles.Create(f.handle); err != nil {
		return err
	}
	if err := submit(ctx, f.driverConf(namespaceName), kubeconfig); err != nil {
		return err
	}
	pod, err := insist(ctx, f.work, func() (kube.Object, error) { return f.client.Get(ctx, kube.Pods, f.handle.Name) })
	if kube.IsNotFound(err) {
		err = errors.New("spark-submit has made no pod where the kubeconfig leads; is the connection's master that same cluster?")
	}
	if err != nil {
		return couldNotStart(err)
	}
	f.handle.ID = pod.Metadata.UID
	return f.work.Handles.Update(f.handle)
}

// driverConf names and labels the pod, and has it take its variables from a Secret that is not there yet.
func (f *follower) driverConf(namespaceName string) map[string]string {
	name := f.handle.Name
	conf := map[string]string{
		"spark.kubernetes.namespace":                    namespaceName,
		"spark.kubernetes.driver.pod.name":              name,
		"spark.kubernetes.submission.waitAppCompletion": "false",
	}
	for label, value := range f.labelsOf(f.work, name) {
		conf["spark.kubernetes.driver.label."+label] = value
	}
	for variable := range f.work.Env {
		conf["spark.kubernetes.driver.secretKeyRef."+variable] = fmt.Sprintf("%s:%s", name, variable)
	}
	return conf
}
