package connection

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"taierd/internal/cycle"
	"taierd/internal/task"
)

// Cluster describes a namespace of Kubernetes, and how pods start in it.
type Cluster struct {
	Kubeconfig string `yaml:"kubeconfig"`
	Context    string `yaml:"context"`
	// Kubernetes is InCluster or empty.
	Kubernetes string `yaml:"kubernetes"`
	// Namespace is empty for that of the context, or of the daemon's own pod.
	Namespace    string         `yaml:"namespace"`
	StartTimeout cycle.Duration `yaml:"start_timeout"`

	PodTemplate PodTemplate `yaml:"pod_template"`
	// FilesImage unpacks a task's files. It is empty for the task's own image.
	FilesImage string `yaml:"files_image"`
}

// InCluster is the cluster that the daemon itself runs in.
const InCluster = "in-cluster"

const defaultStartTimeout = cycle.Duration(10 * time.Minute)

var (
	clusterKeys = []string{"kubeconfig", "context", "kubernetes", "namespace", "start_timeout"}
	jobKeys     = []string{"pod_template", "files_image"}

	namespacePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)
)

func (c *Cluster) isSet() bool { return c.Kubeconfig != "" || c.Kubernetes != "" }

// CredentialFile returns the file that signs in to the cluster, or nothing if the connection leads to none.
func (c *Cluster) CredentialFile() string {
	if c.Kubernetes == InCluster {
		return "/var/run/secrets/kubernetes.io/serviceaccount/token"
	}
	return c.Kubeconfig
}

// PodTemplate is a PodTemplateSpec in JSON, or empty.
type PodTemplate string

// UnmarshalYAML reads it as kubectl would.
func (t *PodTemplate) UnmarshalYAML(node *yaml.Node) error {
	text, err := yaml.Marshal(node)
	if err == nil {
		text, err = kubeyaml.YAMLToJSON(text)
	}
	*t = PodTemplate(text)
	return err
}

// JobContainer is the name of the container that runs a task, in its pod and in a template.
const JobContainer = "job"

func (t PodTemplate) check() error {
	if t == "" {
		return nil
	}
	var keys map[string]json.RawMessage
	var template struct {
		Spec struct {
			Containers []struct{ Name, Image string }
		}
	}
	err := errors.Join(json.Unmarshal([]byte(t), &keys), json.Unmarshal([]byte(t), &template))
	delete(keys, "metadata")
	delete(keys, "spec")
	if err != nil || len(keys) > 0 {
		return errors.New("pod_template has the keys metadata and spec, as the template of a Job has")
	}
	for _, container := range template.Spec.Containers {
		if container.Name != JobContainer && container.Image == "" {
			return errors.New("pod_template: the container that runs the task is named job; any other needs an image")
		}
	}
	return nil
}

func (c *Cluster) check() error {
	c.StartTimeout = cmp.Or(c.StartTimeout, defaultStartTimeout)
	switch {
	case c.Kubernetes != "" && c.Kubernetes != InCluster:
		return errors.New("kubernetes takes only in-cluster; for any other cluster, write kubeconfig: PATH")
	case c.Kubernetes != "" && (c.Kubeconfig != "" || c.Context != ""):
		return errors.New("kubernetes: in-cluster takes no kubeconfig or context")
	case strings.HasPrefix(c.Kubeconfig, "~"):
		return errors.New("kubeconfig: ~ is not expanded here; write the whole path")
	case c.Namespace != "" && !namespacePattern.MatchString(c.Namespace):
		return errors.New("namespace may hold only small letters, digits and -")
	}
	return c.PodTemplate.check()
}

func (s *Settings) checkKubernetes() error {
	s.Engine = task.Kubernetes
	return s.Cluster.check()
}
