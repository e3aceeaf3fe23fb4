package airflow

import (
	"cmp"
	"path"
	"strings"

	"taierd/internal/importer/workflow"
	"taierd/internal/task"
)

// Airflow's defaults, in seconds.
const defaultPoke, defaultSensorTimeout = 60, 7 * 24 * 3600

// await adds a condition, with the sensor's times.
func (op *operator) await(condition task.Condition) {
	if poke := op.numberOr("poke_interval", defaultPoke); poke != defaultPoke {
		condition.Every = new(seconds(max(poke, 1)))
	}
	condition.Timeout = new(seconds(op.numberOr("timeout", defaultSensorTimeout)))
	if op.isSet("soft_fail") {
		condition.OnTimeout = task.OnTimeoutSkip
	}
	if !op.dag.isExported {
		op.task.Differs(differsUnknownWait)
	}
	op.task.Wait = append(op.task.Wait, condition)
	op.task.Virtual = true
}

func (c *converter) addFileSensor(op *operator) error {
	pattern := op.templates.text("filepath")
	base := op.dag.Connections[op.text("fs_conn_id")].Path
	if !path.IsAbs(pattern) && !op.dag.isExported {
		op.task.Differs(differsFolder)
	}
	if strings.HasSuffix(pattern, "/") { // Airflow waits for any file in it
		pattern += "*"
	}
	if name := path.Base(pattern); !strings.ContainsAny(name, ".*") && !strings.HasPrefix(name, "_") {
		op.task.Differs(differsMayBeFolder)
	}
	if !path.IsAbs(pattern) {
		pattern = path.Join("/", base, pattern)
	}
	op.await(task.Condition{File: pattern})
	return op.refuseOptions("recursive")
}

func (c *converter) addS3Sensor(op *operator) error {
	connection := c.Connection(cmp.Or(op.templates.plain("aws_conn_id"), "aws_default"), "the object store, with no bucket in its URL")
	bucket := op.templates.text("bucket_name")
	for _, key := range op.templates.list("bucket_key") {
		key, namesBucket := strings.CutPrefix(key, "s3://")
		if !namesBucket {
			key = bucket + "/" + key
		}
		if op.dag.isExported && !op.isSet("wildcard_match") {
			key = string(task.LiteralGlob(key))
		} else if strings.Contains(key, "*") {
			op.task.Differs(differsWildcard)
		}
		op.await(task.Condition{S3: &task.S3Object{Connection: connection, Key: key}})
	}
	return op.refuseOptions("check_fn", "use_regex")
}

func (c *converter) addSQLSensor(op *operator) error {
	query, connection, err := c.sqlOf(op)
	op.await(task.Condition{SQL: query, Connection: connection})
	op.task.Differs(differsTruth)
	return cmp.Or(err, op.refuseOptions("success", "failure", "fail_on_empty"))
}

func (c *converter) addBashSensor(op *operator) error {
	script := strings.TrimSpace(op.templates.text("bash_command"))
	op.task.Env = op.templates.dict("env")
	op.task.RunAs = op.text("run_as_user")
	// To Airflow, any exit code but 0 means not yet.
	op.await(task.Condition{Shell: workflow.Bash("(\n" + script + "\n) || exit 1\n")})
	return op.refuseOptions("retry_exit_code")
}
