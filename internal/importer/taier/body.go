package taier

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"taierd/internal/importer"
	"taierd/internal/task"
)

// Type is the column task_type.
type Type int

// The types that have a body here.
const (
	Virtual    Type = -1
	SparkSQL   Type = 0
	Spark      Type = 1
	Workflow   Type = 10
	Python     Type = 12
	Shell      Type = 13
	PySpark    Type = 16
	MySQL      Type = 17
	PostgreSQL Type = 20
)

// The types that run all the time.
const (
	flinkSQL            Type = 5
	realTimeAcquisition Type = 6
	flink               Type = 11
)

var typeNames = map[Type]string{
	Virtual: "virtual", SparkSQL: "SparkSQL", Spark: "Spark", Workflow: "workflow", Python: "Python", Shell: "Shell",
	PySpark: "PySpark", MySQL: "MySQL", PostgreSQL: "PostgreSQL",

	flinkSQL: "FlinkSQL", realTimeAcquisition: "real-time acquisition", flink: "Flink",

	2: "data sync", 7: "HiveSQL", 8: "OceanBase", 14: "ClickHouse", 15: "Doris", 18: "Greenplum", 19: "GaussDB",
	21: "SQLServer", 22: "TiDB", 23: "Vertica", 24: "MaxCompute", 25: "HadoopMR", 26: "DataX",
}

func (t Type) String() string { return cmp.Or(typeNames[t], fmt.Sprint("type ", int(t))) }

// isStreaming reports whether Taier never schedules the type.
func (t Type) isStreaming() bool { return t == flinkSQL || t == realTimeAcquisition || t == flink }

// published is the column info: what Taier submits.
type published struct {
	SQLText string          `json:"sqlText"`
	Params  json.RawMessage `json:"taskParamsToReplace"` // an array, mostly inside a string
}

// options is the column exe_args.
type options struct {
	Arguments trimmedScalar `json:"--cmd-opts"`
	Files     trimmedScalar `json:"--files"`
	Language  trimmedScalar `json:"--app-type"`
}

// readOptions takes what is not JSON for a Spark application's arguments.
func readOptions(r *row) (o options) {
	err := json.Unmarshal([]byte(r.arguments), &o)
	if err != nil && (r.kind == Spark || r.kind == PySpark) {
		o.Arguments = trimmedScalar(r.arguments)
	}
	return o
}

// noBodyError says what a person must fill in. The row is not at fault.
type noBodyError string

func (e noBodyError) Error() string { return string(e) }

// fill gives a task its parameters and its body.
func (c *converter) fill(t *task.Spec, r *row) error {
	var info published
	if r.info != "" && json.Unmarshal([]byte(r.info), &info) != nil {
		return errors.New("its row of schedule_task_shade_info is not a JSON object")
	}
	if !utf8.ValidString(r.text) {
		return errors.New("its sql_text is not UTF-8")
	}
	text := strings.ReplaceAll(r.text, "\r\n", "\n")
	options := readOptions(r)
	if err := readParams(t, info.Params, &text, (*string)(&options.Arguments)); err != nil {
		return err
	}
	switch r.kind {
	case Virtual, Workflow:
		t.Virtual = true
		return nil
	case Spark, PySpark, SparkSQL:
		return c.fillSpark(t, r, text, info.SQLText, options)
	case Shell, Python:
		return c.fillScript(t, r, text, options)
	case MySQL, PostgreSQL:
		if strings.TrimSpace(text) == "" {
			return errEmpty
		}
		t.SQL = text
		t.Connection = fmt.Sprint(strings.ToLower(r.kind.String()), "_", r.datasource)
		t.Autocommit = new(true) // as JDBC runs them
		c.connections[t.Connection] = fmt.Sprintf("Taier's %s data source %d", r.kind, r.datasource)
		return nil
	}
	return noBodyError(fmt.Sprintf("taierd has no body for %s tasks; write one that does the same", r.kind))
}

const errEmpty = noBodyError("Taier holds no text for it; write its body")

func (c *converter) fillScript(t *task.Spec, r *row, text string, o options) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errEmpty
	case o.Arguments != "":
		return noBodyError(fmt.Sprintf("Taier gave it the arguments %q; write them into its text", o.Arguments))
	case o.Files != "":
		c.Note(noteFiles, "%s", t.Name)
	}
	switch {
	case r.kind == Python && o.Language == "python2":
		t.Shell = "#!/usr/bin/env python2\n" + text
	case r.kind == Python:
		t.Shell = "#!/usr/bin/env python3\n" + text
	case strings.HasPrefix(text, "#!"):
		t.Shell = text
	default: // on Hadoop's usual systems, sh is bash
		t.Shell = "#!/bin/bash\n" + text
	}
	c.scripts++
	return nil
}

var addJar = regexp.MustCompile(`(?i)ADD\s+JAR\s+WITH\s+([^\s;]+)(?:\s+AS\s*([^\s;]*))?`)

func (c *converter) fillSpark(t *task.Spec, r *row, text, submitted string, o options) error {
	app := &task.Spark{Conf: map[string]string{}}
	jar := addJar.FindStringSubmatch(submitted + "\n" + text)
	switch {
	case r.kind == SparkSQL && strings.TrimSpace(text) == "":
		return errEmpty
	case r.kind == SparkSQL:
		app.SQL = text
		c.Note(noteDatabase, "%s", t.Name)
	case jar == nil:
		return noBodyError("Taier's tables do not say where its application is; " +
			"write spark: {app: PATH} with a connection")
	default:
		app.App = jar[1]
		app.Class = jar[2]
		app.Args = strings.Fields(string(o.Arguments))
		c.Note(noteApp, "%s: %s", t.Name, app.App)
	}
	for key, value := range properties(r.properties) {
		isTaiersOwn := key == "job.priority" || key == "logLevel"
		sparkKey := "spark." + strings.TrimPrefix(key, "spark.")
		if !isTaiersOwn && !task.ReservedSparkKey(sparkKey) {
			app.Conf[sparkKey] = value
		}
	}
	if r.queue != "" {
		app.Conf["spark.yarn.queue"] = r.queue
	}
	t.Spark = app
	t.Connection = "spark"
	c.connections["spark"] = "the Spark cluster"
	return nil
}

var property = regexp.MustCompile(`(?m)^[ \t]*([^\s#!=:]+)[ \t]*[=:][ \t]*(.*?)[ \t\r]*$`)

// properties reads the column task_params.
func properties(text string) map[string]string {
	values := map[string]string{}
	for _, found := range property.FindAllStringSubmatch(text, -1) {
		values[found[1]] = found[2]
	}
	return values
}

// freezeWithFailingBody keeps the task's text in that body, as comments.
func freezeWithFailingBody(t *task.Spec, r *row, why string) {
	original := fmt.Sprintf("The text of Taier's %s task %d:\n%s", r.kind, r.id, strings.TrimSpace(r.text))
	t.Frozen = true
	t.Body = task.Body{Shell: importer.FailingScript(why, original)}
	t.QuoteSlips()
}
