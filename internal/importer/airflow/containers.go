package airflow

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/importer/workflow"
	"taierd/internal/task"
	"taierd/internal/task/shellcode"
)

func (c *converter) addDocker(op *operator) error {
	t := op.task
	t.Image = op.templates.plain("image")
	t.Env = op.templates.dict("environment")
	t.Workdir = op.text("working_dir")
	t.SkipOnExitCode = op.skipCodes()
	c.Connection(task.DefaultRunsOn, "the engine that runs the tasks of DockerOperator")
	entrypoint, entrypointErr := op.dockerWords("entrypoint")
	command, commandErr := op.dockerWords("command")
	t.Body.Command = slices.Concat(entrypoint, command)
	if len(entrypoint) == 0 {
		t.Differs(differsUnknownEntrypoint)
	}
	if op.isSet("mounts") || op.isSet("network_mode") || op.isSet("user") || op.isSet("privileged") {
		t.Differs(differsUnknownPod)
	}
	op.limit(op.fields["mem_limit"], value{})
	return cmp.Or(entrypointErr, commandErr, op.checkProgram(), op.refuseOptions("env_file", "_private_environment"))
}

// dockerWords reads a list, or a string that Docker's library would split.
func (op *operator) dockerWords(field string) ([]string, error) {
	written, isText := op.fields[field].text()
	if !isText {
		return op.templates.list(field), nil
	}
	words, isWhole := shellcode.Split(op.templates.render(written))
	if !isWhole || strings.HasPrefix(strings.TrimSpace(written), "[") { // which Airflow reads as Python
		return nil, workflow.ErrOption.With("its " + field + " is not a plain command")
	}
	return words, nil
}

func (op *operator) checkProgram() error {
	if command := op.task.Body.Command; len(command) == 0 || strings.HasPrefix(command[0], "-") {
		return errNoProgram
	}
	return nil
}

func (c *converter) addPod(op *operator) error {
	t := op.task
	t.Image = op.templates.plain("image")
	t.SkipOnExitCode = op.skipCodes()
	namespace := op.templates.plain("namespace")
	t.RunsOn = c.Connection(strings.TrimSuffix("kubernetes."+namespace, "."), "the cluster of Kubernetes, with that namespace")
	t.Differs(differsUnknownPod)
	if err := op.refuseOptions("pod_template_file", "pod_template_dict", "full_pod_spec", "init_containers"); err != nil {
		return err
	}
	if !op.isSet("cmds") {
		return errNoProgram
	}
	t.Body.Command = slices.Concat(op.templates.list("cmds"), op.templates.list("arguments"))
	resources, _ := decode[map[string]fields](op.fields["container_resources"])
	op.limit(resources["limits"]["memory"], resources["limits"]["cpu"])
	return op.addPodVariables()
}

// limit gives a container its resources. What it cannot read is left to the connection.
func (op *operator) limit(memory, cpu value) {
	var resources task.Resources
	memoryText, _ := memory.scalar()
	cpuText, _ := cpu.scalar()
	memoryErr := resources.Memory.UnmarshalText([]byte(memoryText))
	cpuErr := resources.CPU.UnmarshalText([]byte(cpuText))
	if memoryErr != nil && memory.isSet() || cpuErr != nil && cpu.isSet() {
		op.task.Differs(differsUnknownPod)
	}
	if resources != (task.Resources{}) {
		op.task.Resources = &resources
	}
}

// printedVariable is a V1EnvVar with a plain value, as Python prints it. That is all that Airflow stores of env_vars.
var printedVariable = regexp.MustCompile(`\{'name': '(\w+)',\s+'value': (?:'([^'\\]*)'|"([^"\\]*)"),\s+'value_from': None\}`)

func (op *operator) addPodVariables() error {
	written := op.fields["env_vars"]
	env := map[string]string{}
	op.task.Env = env
	printed, isPrinted := written.text()
	variables, isList := decode[[]fields](written)
	switch {
	case isPrinted && !isTruncated(printed):
		for _, found := range printedVariable.FindAllStringSubmatch(printed, -1) {
			env[found[1]] = op.templates.render(found[2] + found[3])
		}
		if strings.Trim(printedVariable.ReplaceAllString(printed, ""), "[], \n") != "" {
			return workflow.ErrOption.With("env_vars that are no plain values")
		}
	case isList:
		for _, variable := range variables {
			name, _ := variable["name"].text()
			text, _ := variable["value"].scalar()
			if variable["value"].isNone() {
				return workflow.ErrOption.With("env_vars that are no plain values")
			}
			env[name] = op.templates.render(text)
		}
	default:
		op.task.Env = op.templates.dict("env_vars")
	}
	return nil
}
