// Package connection reads and checks the daemon's setting connections: the databases, Sparks, container engines and
// Kubernetes clusters that bodies run on, and the object stores that sensors look into.
package connection

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"taierd/internal/task"
)

// Settings describes one connection.
type Settings struct {
	URL string `yaml:"url"`
	// PasswordSecret names the secret that holds the password of a database or of a registry.
	PasswordSecret string `yaml:"password_secret"`

	Master     string    `yaml:"master"`
	DeployMode string    `yaml:"deploy_mode"`
	REST       addresses `yaml:"rest"`
	// TokenSecret names the secret that holds a bearer token for REST.
	TokenSecret string            `yaml:"token_secret"`
	SparkHome   string            `yaml:"spark_home"`
	Conf        map[string]string `yaml:"conf"`

	S3              string `yaml:"s3"`
	Region          string `yaml:"region"`
	AccessKeySecret string `yaml:"access_key_secret"`
	SecretKeySecret string `yaml:"secret_key_secret"`

	Containers Containers `yaml:",inline"`
	Cluster    Cluster    `yaml:",inline"`

	// Credential is the value of PasswordSecret, TokenSecret or SecretKeySecret. It is read afresh for each piece of work,
	// as is AccessKey.
	Credential string `yaml:"-"`
	AccessKey  string `yaml:"-"`
	// Engine is worked out from the rest.
	Engine      task.Engine `yaml:"-"`
	urlPassword string
}

// SecretNames returns the secrets that the connection signs in with.
func (s Settings) SecretNames() []string {
	names := []string{s.PasswordSecret, s.TokenSecret, s.AccessKeySecret, s.SecretKeySecret}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// WithSecrets takes the values of those.
func (s Settings) WithSecrets(values map[string]string) Settings {
	s.Credential = values[cmp.Or(s.PasswordSecret, s.TokenSecret, s.SecretKeySecret)]
	s.AccessKey = values[s.AccessKeySecret]
	return s
}

// Set holds each connection by its name.
type Set map[string]Settings

var knownKeys = slices.Concat([]string{
	"url", "password_secret", "master", "deploy_mode", "rest", "token_secret", "spark_home", "conf",
	"s3", "region", "access_key_secret", "secret_key_secret",
}, engineKeys, clusterKeys, jobKeys)

// UnmarshalText reads YAML. Its errors quote no value, since any may hold a password.
func (set *Set) UnmarshalText(text []byte) error {
	var nodes map[string]yaml.Node
	if err := yaml.Unmarshal(text, &nodes); err != nil {
		return errors.New("write each as NAME: {url: URL}, NAME: {master: MASTER} or the like, once")
	}
	*set = Set{}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		var settings Settings
		if err := settings.read(nodes[name]); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
		(*set)[task.Name(name)] = settings
	}
	return errors.Join(problems...)
}

// read takes a mapping, or a URL alone.
func (s *Settings) read(node yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		s.URL = node.Value
	} else if err := node.Decode(s); err != nil {
		return errors.New("its keys each take one value, but for rest and mounts, which may take a list, and conf and pod_template, " +
			"which take keys and values; privileged is true or false, and start_timeout a duration")
	}
	var keys []string
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0].Value
		if !slices.Contains(knownKeys, key) {
			return fmt.Errorf("unknown key %q; the keys are %s", key, strings.Join(knownKeys, ", "))
		}
		keys = append(keys, key)
	}
	if err := s.checkKeys(keys); err != nil {
		return err
	}
	switch {
	case s.Containers.Socket != "":
		return s.checkContainers()
	case s.Cluster.isSet() && s.Master == "":
		return s.checkKubernetes()
	case s.S3 != "":
		return s.checkS3()
	case s.Region != "" || s.AccessKeySecret != "" || s.SecretKeySecret != "":
		return errors.New("region, access_key_secret and secret_key_secret go with s3")
	case strings.HasPrefix(s.SparkHome, "~"):
		return errors.New("spark_home: ~ is not expanded here; write the whole path")
	case s.URL != "" && s.Master == "":
		return s.checkDatabase()
	case s.Master != "" && s.URL == "":
		return s.checkSpark()
	}
	return errors.New("give url for a database, master for Spark, s3 for an object store, engine for containers, " +
		"or kubeconfig for Kubernetes")
}

// checkKeys refuses a key for containers or for Kubernetes that would have no effect, and any other among those.
func (s *Settings) checkKeys(keys []string) error {
	var kind string
	var allowed []string
	switch {
	case s.Containers.Socket != "":
		kind = "engine"
		allowed = append([]string{"password_secret"}, engineKeys...)
	case s.Cluster.isSet() && s.Master == "":
		kind = "Kubernetes"
		allowed = slices.Concat(clusterKeys, jobKeys)
	case s.Cluster.isSet():
		kind = "Spark on Kubernetes"
		allowed = append([]string{"master", "deploy_mode", "spark_home", "conf"}, clusterKeys...)
	default:
		newer := slices.Concat(engineKeys, clusterKeys, jobKeys)
		if i := slices.IndexFunc(keys, func(key string) bool { return slices.Contains(newer, key) }); i >= 0 {
			return fmt.Errorf("%s goes with engine, or with kubeconfig or kubernetes", keys[i])
		}
		return nil
	}
	for _, key := range keys {
		if !slices.Contains(allowed, key) {
			return fmt.Errorf("%s does not go with %s, whose keys are %s", key, kind, strings.Join(allowed, ", "))
		}
	}
	return nil
}

// Rebase makes relative paths start at a folder.
func (set Set) Rebase(dir string) {
	for name, settings := range set {
		for _, path := range []*string{&settings.SparkHome, &settings.Cluster.Kubeconfig} {
			if *path != "" && !filepath.IsAbs(*path) {
				*path, _ = filepath.Abs(filepath.Join(dir, *path))
			}
		}
		set[name] = settings
	}
}

// Engines says what each connection leads to.
func (set Set) Engines() map[string]task.Engine {
	engines := map[string]task.Engine{}
	for name, settings := range set {
		engines[name] = settings.Engine
	}
	return engines
}

// Passwords returns those that stand in URLs and in Spark's settings, so that they can be masked.
func (set Set) Passwords() []string {
	var passwords []string
	for _, settings := range set {
		if settings.urlPassword != "" {
			passwords = append(passwords, settings.urlPassword)
		}
		for _, address := range settings.REST {
			passwords = append(passwords, task.URLCredentials(address)...)
		}
		for key, value := range settings.Conf {
			if task.IsCredential(key, value) {
				passwords = append(passwords, value)
			}
		}
	}
	return passwords
}
