package kubernetes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"taierd/internal/body"
	"taierd/internal/body/entrypoint"
	"taierd/internal/connection"
	"taierd/internal/task"
)

// fields is a JSON object of the connection's template. What we do not set in it is passed on as it is.
type fields map[string]json.RawMessage

func encode[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // our own types, and JSON that was read, always can be
	return text
}

// setDefault leaves what the template says.
func (f fields) setDefault(key string, value json.RawMessage) {
	if f[key] == nil {
		f[key] = value
	}
}

// appendTo adds to a list that the template may have begun. A key that is no list is left for the server to refuse.
func appendTo[T any](f fields, key string, items ...T) {
	var list []json.RawMessage
	if len(items) == 0 || f[key] != nil && json.Unmarshal(f[key], &list) != nil {
		return
	}
	for _, item := range items {
		list = append(list, encode(item))
	}
	f[key] = encode(list)
}

// object returns the one under a key, which is empty if there is none. It must be put back once it is changed.
func (f fields) object(key string) fields {
	object := fields{}
	if text := f[key]; text != nil && string(text) != "null" {
		_ = json.Unmarshal(text, &object) // what is no object is replaced
	}
	return object
}

const (
	filesContainer = "taierd-files"
	packedDir      = entrypoint.Root + "/packed"

	scriptVolume = "taierd-script"
	packedVolume = "taierd-packed"
	filesVolume  = "taierd-files"
)

type mount struct {
	Name      string `json:"name"`
	MountPath string `json:"mountPath"`
}

// jobManifest returns a Job that is suspended, and that gets one pod at most.
func (f *follower) jobManifest(fileParts int) ([]byte, error) {
	// It is removed once its result is recorded. This is for a cluster whose taierd has gone for good.
	const keptSeconds = 7 * 24 * 60 * 60
	name := f.handle.Name
	labels := f.labelsOf(f.work, name)
	template := fields{}
	if err := json.Unmarshal([]byte(cmp.Or(f.work.Connection.Cluster.PodTemplate, "{}")), &template); err != nil {
		return nil, fmt.Errorf("pod_template: %w", err)
	}
	podMetadata := template.object("metadata")
	podLabels := podMetadata.object("labels")
	for label, value := range labels {
		podLabels[label] = encode(value)
	}
	podMetadata["labels"] = encode(podLabels)
	template["metadata"] = encode(podMetadata)
	template["spec"] = encode(f.podSpec(template.object("spec"), fileParts))

	annotations := map[string]string{"taierd/task": f.work.Spec.Name, "taierd/scheduled-at": f.work.Variables[task.VarScheduledAt]}
	return encode(fields{
		"apiVersion": encode("batch/v1"),
		"kind":       encode("Job"),
		"metadata":   encode(metadata{Name: name, Labels: labels, Annotations: annotations}),
		"spec": encode(fields{
			"suspend":                 encode(true),
			"backoffLimit":            encode(0),
			"podReplacementPolicy":    encode("Failed"),
			"ttlSecondsAfterFinished": encode(keptSeconds),
			"template":                encode(template),
		}),
	}), nil
}

func (f *follower) podSpec(spec fields, fileParts int) fields {
	spec["restartPolicy"] = encode("Never")
	spec.setDefault("terminationGracePeriodSeconds", encode(int(f.killGrace.Seconds())))
	spec.setDefault("enableServiceLinks", encode(false))
	if spec["serviceAccountName"] == nil { // the namespace's default account may have rights that nobody meant for tasks
		spec.setDefault("automountServiceAccountToken", encode(false))
	}

	var containers []fields
	_ = json.Unmarshal(spec["containers"], &containers) // the connection has checked them
	own := slices.IndexFunc(containers, func(c fields) bool { return string(c["name"]) == `"`+connection.JobContainer+`"` })
	if own < 0 {
		own = 0
		containers = slices.Insert(containers, own, fields{"name": encode(connection.JobContainer)})
	}
	container := containers[own]
	fillContainer(container, f.work, f.handle.Name)
	if f.work.Body.Shell != "" {
		items := []fields{{"key": encode(scriptKey), "path": encode(path.Base(entrypoint.ScriptFile))}}
		source := fields{"secretName": encode(f.handle.Name), "items": encode(items)}
		appendTo(spec, "volumes", fields{"name": encode(scriptVolume), "secret": encode(source)})
		appendTo(container, "volumeMounts", mount{Name: scriptVolume, MountPath: entrypoint.ScriptDir})
	}
	if fileParts > 0 {
		f.addFiles(spec, container, fileParts)
	}
	spec["containers"] = encode(containers)
	return spec
}

func fillContainer(container fields, work *body.Work, secretName string) {
	var command []string
	for _, word := range work.Body.Command {
		command = append(command, Argument(work, word))
	}
	if command == nil {
		for _, word := range entrypoint.Launcher(work) {
			command = append(command, literal(word))
		}
	}
	container["image"] = encode(work.Body.Image)
	container["command"] = encode(command)
	delete(container, "args")
	if workdir := entrypoint.Workdir(work); workdir != "" {
		container["workingDir"] = encode(workdir)
	}
	container["terminationMessagePath"] = encode(entrypoint.ResultsFile)
	container["terminationMessagePolicy"] = encode("File")

	var env []fields // after the template's, so that the task's win
	for _, variable := range slices.Sorted(maps.Keys(work.Env)) {
		source := fields{"secretKeyRef": encode(map[string]string{"name": secretName, "key": variable})}
		env = append(env, fields{"name": encode(variable), "valueFrom": encode(source)})
	}
	appendTo(container, "env", env...)
	if work.Body.Resources != nil {
		container["resources"] = encode(withResources(container.object("resources"), *work.Body.Resources))
	}
}

// withResources has a container both given and held to what its task asks for.
func withResources(resources fields, asked task.Resources) fields {
	for _, key := range []string{"requests", "limits"} {
		amounts := resources.object(key)
		if asked.Memory != 0 {
			amounts["memory"] = encode(fmt.Sprintf("%dMi", int64(asked.Memory)))
		}
		if asked.CPU != 0 {
			amounts["cpu"] = encode(fmt.Sprintf("%dm", asked.CPU))
		}
		resources[key] = encode(amounts)
	}
	return resources
}

// addFiles has an init container unpack the parts of the files into a folder that it shares with the task's container.
func (f *follower) addFiles(spec, container fields, parts int) {
	var sources []fields
	for i := range parts {
		name := partName(f.handle.Name, i)
		items := []map[string]string{{"key": partKey, "path": name}}
		sources = append(sources, fields{"secret": encode(fields{"name": encode(name), "items": encode(items)})})
	}
	appendTo(spec, "volumes",
		fields{"name": encode(packedVolume), "projected": encode(fields{"sources": encode(sources)})},
		fields{"name": encode(filesVolume), "emptyDir": encode(fields{})})
	files := mount{Name: filesVolume, MountPath: entrypoint.FilesDir}
	appendTo(container, "volumeMounts", files)

	unpack := fmt.Sprintf("cat %s/* | tar -xzopf - -C %s", packedDir, entrypoint.FilesDir)
	unpacker := fields{
		"name":                     encode(filesContainer),
		"image":                    encode(cmp.Or(f.work.Connection.Cluster.FilesImage, f.work.Body.Image)),
		"command":                  encode([]string{"/bin/sh", "-c", unpack}),
		"volumeMounts":             encode([]mount{{Name: packedVolume, MountPath: packedDir}, files}),
		"terminationMessagePolicy": encode("FallbackToLogsOnError"),
	}
	for _, key := range []string{"securityContext", "resources", "imagePullPolicy"} { // a namespace may demand them of every container
		if container[key] != nil {
			unpacker[key] = container[key]
		}
	}
	appendTo(spec, "initContainers", unpacker)
}
