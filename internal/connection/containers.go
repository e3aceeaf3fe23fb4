package connection

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"taierd/internal/task"
)

// Containers describes an engine with Docker's API, and what its containers are granted.
type Containers struct {
	// Socket is the engine's, without unix:// once it is checked.
	Socket string `yaml:"engine"`

	Mounts     []string `yaml:"mounts"`
	Network    string   `yaml:"network"`
	User       string   `yaml:"user"`
	Privileged bool     `yaml:"privileged"`

	Pull PullPolicy `yaml:"pull"`
	// Registry is the only one that RegistryUser and the connection's password are shown to.
	Registry     string `yaml:"registry"`
	RegistryUser string `yaml:"registry_user"`
}

// PullPolicy says when an image is pulled. With none, that is when it is missing or has the tag latest.
type PullPolicy string

// The other policies.
const (
	PullAlways  PullPolicy = "always"
	PullMissing PullPolicy = "missing"
	PullNever   PullPolicy = "never"
)

var engineKeys = []string{"engine", "mounts", "network", "user", "privileged", "pull", "registry", "registry_user"}

var mountPattern = regexp.MustCompile(`^[^:]+:/[^:]*(?::[\w,]+)?$`)

func (s *Settings) checkContainers() error {
	c := &s.Containers
	socket, isSocket := strings.CutPrefix(c.Socket, "unix://")
	if !isSocket || !path.IsAbs(socket) {
		return errors.New("engine is a socket of this machine, as in unix:///run/podman/podman.sock")
	}
	c.Socket = socket
	for _, mount := range c.Mounts {
		if !mountPattern.MatchString(mount) {
			return fmt.Errorf("mounts: write %q as SOURCE:/TARGET, or SOURCE:/TARGET:ro", mount)
		}
	}
	if c.Pull != "" && c.Pull != PullAlways && c.Pull != PullMissing && c.Pull != PullNever {
		return errors.New("pull is always, missing or never")
	}
	if signsIn := c.Registry != ""; signsIn != (c.RegistryUser != "") || signsIn != (s.PasswordSecret != "") {
		return errors.New("registry, registry_user and password_secret go together")
	}
	if strings.Contains(c.Registry, "/") {
		return errors.New("registry is a host, perhaps with a port, as it stands at the start of an image's name")
	}
	s.Engine = task.Containers
	return nil
}
