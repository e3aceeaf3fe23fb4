package engine

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"taierd/internal/task"
	"taierd/internal/words"
)

// Connection is a database or a Spark, as the daemon's configuration names it.
type Connection struct {
	URL string `yaml:"url"`
	// PasswordSecret names the secret that holds the database's password.
	PasswordSecret string `yaml:"password_secret"`

	Master     string            `yaml:"master"`
	DeployMode string            `yaml:"deploy_mode"`
	REST       string            `yaml:"rest"`
	SparkHome  string            `yaml:"spark_home"`
	Conf       map[string]string `yaml:"conf"`

	Engine   task.Engine `yaml:"-"`
	password string      // in the URL
}

// Connections is the setting: each connection by its name.
type Connections map[string]Connection

var connectionKeys = []string{"url", "password_secret", "master", "deploy_mode", "rest", "spark_home", "conf"}

// UnmarshalText reads YAML. Its errors quote no value, which may hold a password.
func (cs *Connections) UnmarshalText(text []byte) error {
	var nodes map[string]yaml.Node
	if yaml.Unmarshal(text, &nodes) != nil {
		return errors.New("write each as NAME: {url: URL} or NAME: {master: MASTER}, once")
	}
	*cs = Connections{}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		var c Connection
		if err := c.read(nodes[name]); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
		(*cs)[task.Name(name)] = c
	}
	return errors.Join(problems...)
}

func (c *Connection) read(node yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		c.URL = node.Value
	} else if node.Decode(c) != nil {
		return errors.New("its keys each take one value, but for conf, which takes keys and values")
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if key := pair[0].Value; !slices.Contains(connectionKeys, key) {
			return fmt.Errorf("unknown key %q; the keys are %s", key, strings.Join(connectionKeys, ", "))
		}
	}
	switch {
	case (c.URL == "") == (c.Master == ""):
		return errors.New("give url for a database, or master for Spark")
	case c.Master != "":
		return c.readSpark()
	case c.DeployMode+c.REST+c.SparkHome != "" || c.Conf != nil:
		return errors.New("a database takes only url and password_secret")
	}
	switch scheme, _, _ := strings.Cut(c.URL, "://"); scheme {
	case "postgres", "postgresql":
		config, err := postgresConfig(c.URL)
		if err == nil {
			c.Engine, c.password = task.PostgreSQL, config.Password
		}
		return err
	case "mysql", "mariadb":
		config, err := MySQLConfig(c.URL)
		if err == nil {
			c.Engine, c.password = task.MySQL, config.Passwd
		}
		return err
	}
	return errors.New("a url starts with postgres:// or mysql://; for Spark, write {master: MASTER}")
}

var errBadURL = errors.New("its url is not valid; write it as SCHEME://USER@HOST:PORT/DATABASE, with special characters percent-encoded")

func (c *Connection) readSpark() error {
	mode := "client"
	if c.REST != "" {
		mode = "cluster"
	}
	if c.DeployMode != "" {
		if err := words.OneOf(&mode, []byte(c.DeployMode), "client", "cluster"); err != nil {
			return fmt.Errorf("deploy_mode: %w", err)
		}
	}
	for key := range c.Conf {
		if task.ReservedSparkKey(key) {
			return fmt.Errorf("conf may not set %s; use master and deploy_mode", key)
		}
	}
	switch rest, err := url.Parse(c.REST); {
	case c.PasswordSecret != "":
		return errors.New("password_secret is for databases")
	case mode == "client" && c.REST != "":
		return errors.New("rest is for deploy_mode: cluster")
	case mode == "client":
		c.Engine = task.SparkClient
	case !strings.HasPrefix(c.Master, "spark://"):
		return errors.New("cluster mode is refused for any master but a standalone one, since spark-submit does not reliably tell its result; use client mode")
	case err != nil || rest.Host == "" || rest.Scheme != "http" && rest.Scheme != "https":
		return errors.New("cluster mode needs the master's REST address, as in rest: http://HOST:6066")
	default:
		c.Engine = task.SparkCluster
	}
	return nil
}

// Rebase makes relative paths start at a folder.
func (cs Connections) Rebase(dir string) {
	for name, c := range cs {
		if c.SparkHome != "" && !filepath.IsAbs(c.SparkHome) {
			c.SparkHome, _ = filepath.Abs(filepath.Join(dir, c.SparkHome))
			cs[name] = c
		}
	}
}

// Engines says what each connection leads to.
func (cs Connections) Engines() map[string]task.Engine {
	engines := map[string]task.Engine{}
	for name, c := range cs {
		engines[name] = c.Engine
	}
	return engines
}

// Passwords returns those that stand in URLs and in Spark's settings, for masking.
func (cs Connections) Passwords() (passwords []string) {
	for _, c := range cs {
		if c.password != "" {
			passwords = append(passwords, c.password)
		}
		passwords = append(passwords, task.URLCredentials(c.REST)...)
		for key, value := range c.Conf {
			if task.IsCredential(key, value) {
				passwords = append(passwords, value)
			}
		}
	}
	return passwords
}
