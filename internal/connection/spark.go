package connection

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"taierd/internal/task"
	"taierd/internal/words"
)

// checkSpark checks the settings of a Spark, and works out whether it is in client or in cluster mode.
func (s *Settings) checkSpark() error {
	mode := "client"
	if s.REST != nil || s.Cluster.isSet() {
		mode = "cluster"
	}
	if s.DeployMode != "" {
		if err := words.OneOf(&mode, []byte(s.DeployMode), "client", "cluster"); err != nil {
			return fmt.Errorf("deploy_mode: %w", err)
		}
	}
	for key := range s.Conf {
		if task.ReservedSparkKey(key) {
			return fmt.Errorf("conf may not set %s; use master and deploy_mode", key)
		}
	}
	isKubernetes := strings.HasPrefix(s.Master, "k8s://")
	switch {
	case s.PasswordSecret != "":
		return errors.New("password_secret is for databases; for a bearer token, write token_secret")
	case mode == "client" && (s.REST != nil || s.TokenSecret != ""):
		return errors.New("rest and token_secret are for deploy_mode: cluster")
	case s.Cluster.isSet() && (mode == "client" || !isKubernetes):
		return errors.New("kubeconfig and kubernetes are for deploy_mode: cluster, with a master that starts with k8s://")
	case mode == "client":
		s.Engine = task.SparkClient
	case isKubernetes && !s.Cluster.isSet():
		return errors.New("cluster mode on Kubernetes needs kubeconfig: PATH or kubernetes: in-cluster, to watch the driver")
	case isKubernetes:
		s.Engine = task.SparkOnKubernetes
		return s.Cluster.check()
	case !strings.HasPrefix(s.Master, "spark://"):
		return errors.New("cluster mode is refused for any master but a standalone one or Kubernetes, " +
			"since spark-submit does not reliably tell its result; use client mode")
	case s.REST == nil || slices.ContainsFunc(s.REST, isNoHTTPURL):
		return errors.New("cluster mode needs the master's REST address, as in rest: http://HOST:6066, or a list of those")
	default:
		s.Engine = task.SparkCluster
	}
	return nil
}

func isNoHTTPURL(address string) bool {
	parsed, err := url.Parse(address)
	return err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https"
}

// addresses is a YAML list, or one text with commas. As in Spark's own lists, only the first needs its scheme.
type addresses []string

func (a *addresses) UnmarshalYAML(node *yaml.Node) error {
	var typed []string
	if node.Kind == yaml.ScalarNode {
		typed = splitAddresses(node.Value)
	} else if err := node.Decode(&typed); err != nil {
		return err
	}
	scheme := ""
	for _, address := range typed {
		address = strings.TrimSpace(address)
		if own, _, hasOne := strings.Cut(address, "://"); hasOne {
			scheme = own + "://"
		} else {
			address = scheme + address
		}
		*a = append(*a, address)
	}
	return nil
}

// splitAddresses leaves a comma that stands in a password.
func splitAddresses(text string) (list []string) {
	for part := range strings.SplitSeq(text, ",") {
		endsPassword := len(list) > 0 && strings.Contains(part, "@") && !strings.Contains(part, "://")
		if endsPassword {
			list[len(list)-1] += "," + part
		} else if strings.TrimSpace(part) != "" {
			list = append(list, part)
		}
	}
	return list
}
