// Package kubernetes runs bodies that have an image as Kubernetes Jobs, and watches the pods of Spark's drivers.
//
// Such work runs on when its node dies, and must never start twice. So it is made in a state in which it cannot start:
// a Job is suspended, and a driver lacks its Secret. Only once its UID is stored in its handle is it let go. An attempt
// that finds a handle with no UID thus knows that nothing has run. One that finds a UID never makes the work again.
package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"taierd/internal/body"
	"taierd/internal/connection"
	"taierd/internal/job"
	"taierd/internal/kube"
	"taierd/internal/task"
)

// The labels of each Job and pod.
const (
	clusterLabel = "taierd/cluster"
	nameLabel    = "taierd/name"
	// kindLabel tells the pods of Jobs from those of drivers.
	kindLabel = "taierd/kind"
	jobLabel  = "taierd/job"
)

// Clusters holds this process's clients and watches.
type Clusters struct {
	// ClusterID is that of our own cluster, whose work it labels.
	ClusterID string
	KillGrace time.Duration

	mu         sync.Mutex
	namespaces map[namespaceKey]*namespace
}

type namespaceKey struct {
	kube.Address
	engine task.Engine
}

// namespace is where the work of one connection is.
type namespace struct {
	client *kube.Client
	// kind is that of the object which stands for a piece of work: Jobs, or Pods for drivers.
	kind      kube.Kind
	labels    map[string]string // that all of those have
	observer  *observer
	killGrace time.Duration
}

func (c *Clusters) namespaceOf(on connection.Settings) *namespace {
	address := kube.Address{Kubeconfig: on.Cluster.Kubeconfig, Context: on.Cluster.Context, Namespace: on.Cluster.Namespace}
	key := namespaceKey{Address: address, engine: on.Engine}
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.namespaces[key]; known != nil {
		return known
	}

	n := &namespace{client: &kube.Client{Address: address}, kind: kube.Jobs, killGrace: c.KillGrace}
	kindName := "job"
	watched := []kube.Kind{kube.Jobs, kube.Pods, kube.Events}
	if on.Engine == task.SparkOnKubernetes {
		n.kind = kube.Pods
		kindName = "spark-driver"
		watched = []kube.Kind{kube.Pods, kube.Events}
	}
	n.labels = map[string]string{clusterLabel: c.ClusterID, kindLabel: kindName}
	n.observer = &observer{client: n.client, selector: clusterLabel + "=" + c.ClusterID + "," + kindLabel + "=" + kindName, kinds: watched}
	if c.namespaces == nil {
		c.namespaces = map[namespaceKey]*namespace{}
	}
	c.namespaces[key] = n
	return n
}

// labelsOf returns those of one piece of work.
func (n *namespace) labelsOf(work *body.Work, name string) map[string]string {
	labels := map[string]string{nameLabel: name, jobLabel: work.Variables[task.VarJobID]}
	maps.Copy(labels, n.labels)
	return labels
}

// Kill removes a Job or a driver, with its pod and its Secrets. Unless it has ended, it waits for that.
func (c *Clusters) Kill(ctx context.Context, on connection.Settings, handle job.Submission) error {
	n := c.namespaceOf(on)
	if handle.State != job.WorkEnded {
		return n.remove(ctx, handle.Name)
	}
	if err := n.client.Delete(ctx, n.kind, handle.Name); !kube.IsNotFound(err) {
		return err
	}
	return nil
}

// Find lists the work by its labels.
func (c *Clusters) Find(ctx context.Context, on connection.Settings) (found []body.Found, _ error) {
	n := c.namespaceOf(on)
	objects, err := n.client.List(ctx, n.kind, n.observer.selector)
	for _, object := range objects {
		if object.Metadata.DeletionTimestamp.IsZero() {
			handle := job.Submission{Name: object.Metadata.Name, ID: object.Metadata.UID, State: job.WorkMade}
			found = append(found, body.Found{Handle: handle})
		}
	}
	return found, err
}

// remove returns nil only once the work is gone.
func (n *namespace) remove(ctx context.Context, name string) error {
	const longestGrace = 30 * time.Second // that of a pod which sets none, as a driver's does not
	ctx, cancel := context.WithTimeout(ctx, max(n.killGrace, longestGrace)+body.CancelTimeout)
	defer cancel()
	err := n.client.Delete(ctx, n.kind, name)
	for pause := 50 * time.Millisecond; err == nil; pause = min(2*pause, time.Second) {
		body.Pause(ctx, pause)
		if ctx.Err() != nil {
			return errors.New("its pod is still being deleted")
		}
		_, err = n.client.Get(ctx, n.kind, name)
	}
	if kube.IsNotFound(err) {
		return nil
	}
	return err
}

// insist repeats a call that does no harm if it is repeated, for as long as the API is away and some work may wait to start.
func insist[Answer any](ctx context.Context, work *body.Work, call func() (Answer, error)) (Answer, error) {
	try := func() (Answer, error) {
		answer, err := call()
		if err != nil && !kube.IsTransient(err) {
			return answer, backoff.Permanent(err)
		}
		if err != nil {
			work.Explain(err.Error())
		}
		return answer, err
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: 250 * time.Millisecond, Multiplier: 2, MaxInterval: 10 * time.Second}
	limit := time.Duration(work.Connection.Cluster.StartTimeout)
	return backoff.Retry(ctx, try, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(limit))
}

// findAgain returns the object of a handle that has a UID. Any error means that the work may have run.
func (n *namespace) findAgain(ctx context.Context, work *body.Work, handle job.Submission) (kube.Object, error) {
	object, err := insist(ctx, work, func() (kube.Object, error) { return n.client.Get(ctx, n.kind, handle.Name) })
	switch {
	case kube.IsNotFound(err) || err == nil && object.Metadata.UID != handle.ID:
		return object, vanished(handle)
	case err != nil && ctx.Err() == nil:
		return object, body.UnknownOutcome(fmt.Sprintf("%s, of an earlier attempt, cannot be looked at: %v", handle.Name, err))
	}
	return object, err
}

// giveSecrets makes some Secrets that go with their owner, unless they are there.
func (n *namespace) giveSecrets(ctx context.Context, work *body.Work, owner job.Submission, secrets []secret) error {
	reference := ownerReference{APIVersion: "batch/v1", Kind: "Job", Name: owner.Name, UID: owner.ID}
	if n.kind == kube.Pods {
		reference.APIVersion = "v1"
		reference.Kind = "Pod"
	}
	for _, s := range secrets {
		s.Metadata.Labels = n.labelsOf(work, owner.Name)
		s.Metadata.OwnerReferences = []ownerReference{reference}
		_, err := insist(ctx, work, func() (kube.Object, error) { return n.client.Create(ctx, kube.Secrets, encode(s)) })
		if err != nil && !kube.IsConflict(err) {
			return fmt.Errorf("making its Secret: %w", err)
		}
	}
	return nil
}
