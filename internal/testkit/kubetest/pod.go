package kubetest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"
)

type pod struct {
	Metadata struct {
		Name, Namespace   string
		DeletionTimestamp time.Time
	}
	Spec struct {
		InitContainers, Containers    []container
		Volumes                       []volume
		TerminationGracePeriodSeconds int
	}
}

type container struct {
	Name, Image, WorkingDir, TerminationMessagePath string
	Command, Args                                   []string
	Env                                             []struct {
		Name, Value string
		ValueFrom   struct{ SecretKeyRef *struct{ Name, Key string } }
	}
	VolumeMounts []struct{ Name, MountPath string }
}

// volume is an empty folder unless it is one of these.
type volume struct {
	Name      string
	HostPath  struct{ Path string }
	Secret    *secretSource
	Projected struct {
		Sources []struct{ Secret *secretSource }
	}
}

type secretSource struct {
	Name, SecretName string
	Items            []struct{ Key, Path string }
}

// podRun is a pod on the node.
type podRun struct {
	pod
	kubelet *kubelet
	dir     string
	logs    map[string]*containerLog
	// alive ends with the test, and wanted also when the pod is being deleted.
	alive, wanted context.Context
	stop          context.CancelFunc

	mu     sync.Mutex
	states map[string]string // of its containers, in JSON
}

func newPodRun(ctx context.Context, k *kubelet, p pod) *podRun {
	r := &podRun{
		pod: p, kubelet: k, dir: filepath.Join(k.dir, p.Metadata.Name), alive: ctx,
		logs: map[string]*containerLog{}, states: map[string]string{},
	}
	r.wanted, r.stop = context.WithCancel(ctx)
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		r.logs[c.Name] = newContainerLog()
		r.states[c.Name] = `{"waiting": {"reason": "PodInitializing"}}`
	}
	return r
}

func (r *podRun) path() string {
	return "/api/v1/namespaces/" + r.Metadata.Namespace + "/pods/" + r.Metadata.Name
}

func (r *podRun) run() {
	r.report(r.runContainers(), "", "")
	<-r.wanted.Done()
	_, _ = r.kubelet.Call(http.MethodDelete, r.path()+"?gracePeriodSeconds=0", "") // it may be gone
}

func (r *podRun) runContainers() (phase string) {
	for _, c := range r.Spec.InitContainers {
		if !r.runContainer(c, "Pending") {
			return "Failed"
		}
	}
	succeeded := make([]bool, len(r.Spec.Containers))
	var running sync.WaitGroup
	for i, c := range r.Spec.Containers {
		running.Go(func() { succeeded[i] = r.runContainer(c, "Running") })
	}
	running.Wait()
	if slices.Contains(succeeded, false) {
		return "Failed"
	}
	return "Succeeded"
}

// report sets the pod's phase and, if it is given a name, the state of that container.
func (r *podRun) report(phase, name, state string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.states[name] = state
	statuses := func(containers []container) []byte {
		var all []json.RawMessage
		for _, c := range containers {
			all = append(all, fmt.Appendf(nil, `{"name": %q, "image": %q, "state": %s}`, c.Name, c.Image, r.states[c.Name]))
		}
		text, _ := json.Marshal(all)
		return text
	}
	status := fmt.Sprintf(`{"status": {"phase": %q, "initContainerStatuses": %s, "containerStatuses": %s}}`,
		phase, statuses(r.Spec.InitContainers), statuses(r.Spec.Containers))
	_, _ = r.kubelet.Call(http.MethodPatch, r.path()+"/status", status) // it may be gone
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text)
	return quoted
}

func (r *podRun) runContainer(c container, phase string) (succeeded bool) {
	defer r.logs[c.Name].end()
	engine := r.kubelet.engine
	if engine == nil {
		r.report(phase, c.Name, `{"running": {}}`)
		<-r.wanted.Done()
		return false
	}
	name := r.Metadata.Name + "-" + c.Name
	messageFile := filepath.Join(r.dir, c.Name+".message")
	args := r.awaitArguments(c, name, messageFile)
	if args == nil {
		return false
	}

	cmd := engine.Command(args...)
	cmd.Stdout = r.logs[c.Name]
	cmd.Stderr = r.logs[c.Name]
	r.report(phase, c.Name, `{"running": {}}`)
	ended, markEnded := context.WithCancel(context.Background())
	var stopping sync.WaitGroup
	stopping.Go(func() { r.stopWhenUnwanted(ended, name) })
	_ = cmd.Run() // the exit code says it all
	markEnded()
	stopping.Wait()

	const keptBytes = 4096
	r.logs[c.Name].end()
	message, _ := os.ReadFile(messageFile)
	code := cmd.ProcessState.ExitCode()
	r.report(phase, c.Name, fmt.Sprintf(`{"terminated": {"exitCode": %d, "message": %s, "finishedAt": %q}}`,
		code, quote(string(message[max(len(message)-keptBytes, 0):])), time.Now().UTC().Format(time.RFC3339)))
	return code == 0
}

func (r *podRun) stopWhenUnwanted(ended context.Context, name string) {
	select {
	case <-ended.Done():
	case <-r.wanted.Done():
	}
	for ended.Err() == nil { // it may not have been made yet
		grace := r.Spec.TerminationGracePeriodSeconds
		if r.alive.Err() != nil {
			grace = 0
		}
		_ = r.kubelet.engine.Command("stop", "--time", strconv.Itoa(grace), name).Run()
	}
}

// awaitArguments waits for the container's image and Secrets, as a kubelet does. It returns nil if the pod is deleted first.
func (r *podRun) awaitArguments(c container, name, messageFile string) []string {
	for r.wanted.Err() == nil {
		reason := "CreateContainerConfigError"
		args, err := r.arguments(c, name, messageFile)
		if err == nil && r.kubelet.engine.Command("image", "exists", c.Image).Run() != nil {
			reason = "ErrImagePull"
			err = fmt.Errorf("failed to resolve reference %q: not found", c.Image)
		}
		if err == nil {
			return args
		}
		r.report("Pending", c.Name, fmt.Sprintf(`{"waiting": {"reason": %q, "message": %s}}`, reason, quote(err.Error())))
		select {
		case <-r.wanted.Done():
		case <-time.After(200 * time.Millisecond):
		}
	}
	return nil
}

// reference is what Kubernetes expands in a command.
var reference = regexp.MustCompile(`\$\$|\$\(\w+\)`)

// arguments returns those of podman for a container.
func (r *podRun) arguments(c container, name, messageFile string) ([]string, error) {
	if err := writeForAll(messageFile, nil); err != nil {
		return nil, err
	}
	args := []string{"run", "--rm", "--name", name, "--volume", messageFile + ":" + c.TerminationMessagePath}
	for _, mount := range c.VolumeMounts {
		i := slices.IndexFunc(r.Spec.Volumes, func(v volume) bool { return v.Name == mount.Name })
		dir, err := r.makeVolume(r.Spec.Volumes[i])
		if err != nil {
			return nil, err
		}
		args = append(args, "--volume", dir+":"+mount.MountPath)
	}
	expansions := map[string]string{"$$": "$"}
	for _, variable := range c.Env {
		if source := variable.ValueFrom.SecretKeyRef; source != nil {
			data, err := r.secret(source.Name)
			if err != nil {
				return nil, err
			}
			variable.Value = string(data[source.Key])
		}
		expansions["$("+variable.Name+")"] = variable.Value
		args = append(args, "--env", variable.Name+"="+variable.Value)
	}
	if c.WorkingDir != "" {
		args = append(args, "--workdir", c.WorkingDir)
	}
	words := slices.Concat(c.Command, c.Args)
	for i, word := range words {
		words[i] = reference.ReplaceAllStringFunc(word, func(found string) string { return cmp.Or(expansions[found], found) })
	}
	if c.Command != nil {
		return slices.Concat(args, []string{"--entrypoint", words[0], c.Image}, words[1:]), nil
	}
	return slices.Concat(args, []string{c.Image}, words), nil
}

func (r *podRun) secret(name string) (map[string][]byte, error) {
	text, err := r.kubelet.Call(http.MethodGet, "/api/v1/namespaces/"+r.Metadata.Namespace+"/secrets/"+name, "")
	if err != nil {
		return nil, fmt.Errorf("secret %q not found", name)
	}
	var secret struct{ Data map[string][]byte }
	err = json.Unmarshal(text, &secret)
	return secret.Data, err
}

func (r *podRun) makeVolume(v volume) (dir string, _ error) {
	if v.HostPath.Path != "" {
		return v.HostPath.Path, nil
	}
	dir = filepath.Join(r.dir, v.Name)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	sources := []*secretSource{v.Secret}
	for _, source := range v.Projected.Sources {
		sources = append(sources, source.Secret)
	}
	for _, source := range slices.DeleteFunc(sources, func(s *secretSource) bool { return s == nil }) {
		data, err := r.secret(cmp.Or(source.Name, source.SecretName))
		if err != nil {
			return "", err
		}
		for _, item := range source.Items {
			if err := writeForAll(filepath.Join(dir, item.Path), data[item.Key]); err != nil {
				return "", err
			}
		}
	}
	return dir, os.Chmod(dir, 0o777)
}

func writeForAll(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(name, content, 0o666); err != nil {
		return err
	}
	return os.Chmod(name, 0o666)
}
