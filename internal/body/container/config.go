package container

import (
	"archive/tar"
	"io"
	"strings"
	"time"

	"taierd/internal/body"
	"taierd/internal/body/entrypoint"
	"taierd/internal/task"
)

// The labels of each container.
const (
	clusterLabel = "taierd.cluster"
	nameLabel    = "taierd.name"
	ownerLabel   = "taierd.owner"
	taskLabel    = "taierd.task"
	jobLabel     = "taierd.job"
)

// createConfig is the request for a container. Only its connection gives it any mount or privilege.
type createConfig struct {
	Image       string
	Entrypoint  []string
	Cmd         []string
	Env         []string
	WorkingDir  string `json:",omitempty"`
	User        string `json:",omitempty"`
	Labels      map[string]string
	Healthcheck struct{ Test []string }
	HostConfig  hostConfig
}

type hostConfig struct {
	Binds       []string `json:",omitempty"`
	NetworkMode string   `json:",omitempty"`
	Privileged  bool
	SecurityOpt []string `json:",omitempty"`
	Memory      int64    `json:",omitempty"`
	MemorySwap  int64    `json:",omitempty"`
	NanoCpus    int64    `json:",omitempty"`
	LogConfig   struct{ Type string }
}

func (r Runner) config(work *body.Work, name string) createConfig {
	granted := work.Connection.Containers
	command := entrypoint.Launcher(work)
	if work.Body.Command != nil {
		command = nil
		for _, word := range work.Body.Command {
			command = append(command, work.Fill(word))
		}
	}
	config := createConfig{
		Image: string(imageOf(work.Body.Image)), Entrypoint: command[:1], Cmd: command[1:],
		WorkingDir: entrypoint.Workdir(work), User: granted.User,
		Labels: map[string]string{
			clusterLabel: r.ClusterID, nameLabel: name, ownerLabel: r.Owner,
			taskLabel: work.Spec.Name, jobLabel: work.Variables[task.VarJobID],
		},
		HostConfig: hostConfig{Binds: granted.Mounts, NetworkMode: granted.Network, Privileged: granted.Privileged},
	}
	for variable, value := range work.Env {
		config.Env = append(config.Env, variable+"="+value)
	}
	config.Healthcheck.Test = []string{"NONE"}
	// The engine's own default may send the output elsewhere, with its secrets not masked.
	config.HostConfig.LogConfig.Type = "json-file"
	if !granted.Privileged {
		config.HostConfig.SecurityOpt = []string{"no-new-privileges"}
	}
	if limits := work.Body.Resources; limits != nil {
		const nanosPerThousandth = 1_000_000
		config.HostConfig.Memory = limits.Memory.Bytes()
		config.HostConfig.MemorySwap = limits.Memory.Bytes()
		config.HostConfig.NanoCpus = int64(limits.CPU) * nanosPerThousandth
	}
	return config
}

// writeArchive writes what is copied into a container before it starts, to be unpacked at its root.
func writeArchive(w io.Writer, work *body.Work) error {
	now := time.Now()
	archive := tar.NewWriter(w)
	inRoot := func(name string) string { return strings.TrimPrefix(name, "/") }
	for _, folder := range []string{entrypoint.Root, entrypoint.ScriptDir, entrypoint.FilesDir} {
		header := &tar.Header{Typeflag: tar.TypeDir, Name: inRoot(folder) + "/", Mode: 0o777, ModTime: now}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
	}
	for name, text := range map[string]string{entrypoint.ScriptFile: entrypoint.Script(work), entrypoint.ResultsFile: ""} {
		if err := archive.WriteHeader(&tar.Header{Name: inRoot(name), Size: int64(len(text)), Mode: 0o666, ModTime: now}); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, text); err != nil {
			return err
		}
	}
	if work.Files != nil {
		if err := work.Files.AddTo(archive, inRoot(entrypoint.FilesDir), now); err != nil {
			return err
		}
	}
	return archive.Close()
}
