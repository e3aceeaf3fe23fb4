package airflow

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"taierd/internal/importer/workflow"
	"taierd/internal/task"
	"taierd/internal/task/shellcode"
)

// bodies has what translates each of Airflow's operators.
var bodies = map[string]func(*converter, *operator) error{
	"BashOperator": (*converter).addBash,

	"SQLExecuteQueryOperator": (*converter).addSQL,
	"PostgresOperator":        (*converter).addSQL,
	"MySqlOperator":           (*converter).addSQL,

	"HttpOperator":       (*converter).addHTTP,
	"SimpleHttpOperator": (*converter).addHTTP,

	"SparkSubmitOperator":   (*converter).addSparkApp,
	"SparkSqlOperator":      (*converter).addSparkSQL,
	"DockerOperator":        (*converter).addDocker,
	"KubernetesPodOperator": (*converter).addPod,

	"FileSensor":         (*converter).addFileSensor,
	"S3KeySensor":        (*converter).addS3Sensor,
	"SqlSensor":          (*converter).addSQLSensor,
	"BashSensor":         (*converter).addBashSensor,
	"HttpSensor":         (*converter).addHTTPSensor,
	"ExternalTaskSensor": (*converter).addExternalTask,
}

func (c *converter) addBody(op *operator) error {
	add := bodies[op.kind]
	switch {
	case op.isSet("_is_empty") || op.isSet("_is_dummy"):
		op.task.Virtual = true
		return nil
	case add == nil || !op.isAirflows():
		return op.unknown()
	case op.isSet("_pre_execute_hook") || op.isSet("_post_execute_hook"):
		return errPython.With("pre_execute or post_execute")
	case op.dag.JinjaOptions.isSet():
		return workflow.ErrOption.With("jinja_environment_kwargs")
	}
	op.templates = newRenderer(c, op)
	err := add(c, op)
	return cmp.Or(op.templates.err, err)
}

func (op *operator) unknown() error {
	switch {
	case strings.Contains(op.kind, "Branch") || strings.Contains(op.kind, "ShortCircuit"):
		return errBranch
	case op.has("python_callable_name") || strings.Contains(op.kind, "Python") || strings.Contains(op.kind, "Decorated"):
		return errPython
	}
	obstacle := errOperator
	obstacle.Cause = "taierd has no body for " + op.kind
	return obstacle
}

// describe writes what Airflow holds of an operator.
func (op *operator) describe() string {
	lines := []string{op.text("_task_module") + "." + op.kind}
	names := slices.Concat([]string{"python_callable_name", "trigger_rule"}, op.texts("template_fields"), []string{"expand_input"})
	for _, name := range names {
		if field := op.fields[name]; field.isSet() {
			lines = append(lines, workflow.Outline(name, field.raw)...)
		}
	}
	return strings.Join(lines, "\n")
}

// refuseOptions fails if any of some fields is set.
func (op *operator) refuseOptions(names ...string) error {
	if set := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !op.isSet(name) }); len(set) > 0 {
		return workflow.ErrOption.With(strings.Join(set, ", "))
	}
	return nil
}

const skipCode = 99

func (c *converter) addBash(op *operator) error {
	if !op.has("bash_command") {
		return errors.New("it has no bash_command")
	}
	t := op.task
	t.Shell = workflow.Bash(op.templates.text("bash_command"))
	t.Env = op.templates.dict("env")
	t.RunAs = op.text("run_as_user")
	t.SkipOnExitCode = op.skipCodes(skipCode)
	if folder := op.templates.text("cwd"); workflow.HasValues(folder) {
		t.Shell = workflow.Bash("cd " + shellcode.Quote(folder) + " || exit\n" + op.templates.text("bash_command"))
	} else {
		t.Workdir = folder
	}
	if len(t.Env) > 0 && !op.isSet("append_env") {
		t.Differs(differsEnv)
	}
	return nil
}

func (op *operator) skipCodes(usual ...int) (codes []int) {
	if !op.has("skip_on_exit_code") {
		return usual
	}
	for _, written := range op.oneOrMany("skip_on_exit_code") {
		code, _ := written.number()
		codes = append(codes, int(code))
	}
	return codes
}

// connectionOf returns ours for the one in a field. Where Airflow does not store that, the task gets one of its own.
func (c *converter) connectionOf(op *operator, field, what string) (name string, _ connection) {
	id := op.templates.plain(field)
	if id == "" {
		op.task.Differs(differsUnknownConnection)
		return c.Connection(op.task.Name, what+" that the task's "+field+" leads to"), connection{}
	}
	known := op.dag.Connections[id]
	return c.Connection(id, fmt.Sprintf("%s of Airflow's connection %s%s", what, id, known.address())), known
}

func (known connection) address() string {
	if known.Host == "" {
		return ""
	}
	address := url.URL{Scheme: known.Type, Host: known.Host, Path: known.Schema}
	if known.Port != 0 {
		address.Host += fmt.Sprint(":", known.Port)
	}
	if known.Login != "" {
		address.User = url.User(known.Login)
	}
	return ", " + task.MaskURLs(address.String())
}
