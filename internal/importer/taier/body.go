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

var typeNames = map[Type]string{
	Virtual: "virtual", SparkSQL: "SparkSQL", Spark: "Spark", 2: "data sync", 5: "FlinkSQL", 6: "real-time acquisition", 7: "HiveSQL", 8: "OceanBase",
	Workflow: "workflow", 11: "Flink", Python: "Python", Shell: "Shell", 14: "ClickHouse", 15: "Doris", PySpark: "PySpark", MySQL: "MySQL", 18: "Greenplum",
	19: "GaussDB", PostgreSQL: "PostgreSQL", 21: "SQLServer", 22: "TiDB", 23: "Vertica", 24: "MaxCompute", 25: "HadoopMR", 26: "DataX",
}

func (t Type) String() string { return cmp.Or(typeNames[t], fmt.Sprint("type ", int(t))) }

// streams reports whether Taier never schedules the type.
func (t Type) streams() bool { return t == 5 || t == 6 || t == 11 }

// published is the column info: what Taier submits.
type published struct {
	SQLText string          `json:"sqlText"`
	Params  json.RawMessage `json:"taskParamsToReplace"` // an array, mostly inside a string
}

// options is the column exe_args.
type options struct {
	Arguments loose `json:"--cmd-opts"`
	Files     loose `json:"--files"`
	Language  loose `json:"--app-type"`
}

// readOptions takes what is not JSON for a Spark application's arguments.
func readOptions(r *row) (o options) {
	if json.Unmarshal([]byte(r.arguments), &o) != nil && (r.kind == Spark || r.kind == PySpark) {
		o.Arguments = loose(r.arguments)
	}
	return o
}

// bodiless says what a person must fill in. The row is not at fault.
type bodiless string

func (b bodiless) Error() string { return string(b) }

// fill gives a task its parameters and its body.
func (c *converter) fill(t *task.Spec, r *row) error {
	var info published
	if r.info != "" && json.Unmarshal([]byte(r.info), &info) != nil {
		return errors.New("its row of schedule_task_shade_info is not a JSON object")
	} else if !utf8.ValidString(r.text) {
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
		t.SQL, t.Connection = text, fmt.Sprint(strings.ToLower(r.kind.String()), "_", r.datasource)
		t.Autocommit = new(true) // as JDBC runs them
		c.connections[t.Connection] = fmt.Sprintf("Taier's %s data source %d", r.kind, r.datasource)
		return nil
	}
	return bodiless(fmt.Sprintf("taierd has no body for %s tasks; write one that does the same", r.kind))
}

const errEmpty = bodiless("Taier holds no text for it; write its body")

func (c *converter) fillScript(t *task.Spec, r *row, text string, o options) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errEmpty
	case o.Arguments != "":
		return bodiless(fmt.Sprintf("Taier gave it the arguments %q; write them into its text", o.Arguments))
	case o.Files != "":
		c.Note(noteFiles, "%s", t.Name)
	}
	if t.Shell = text; r.kind == Python {
		t.Shell = "#!/usr/bin/env python3\n" + text
		if o.Language == "python2" {
			t.Shell = "#!/usr/bin/env python2\n" + text
		}
	} else if !strings.HasPrefix(text, "#!") { // on Hadoop's usual systems, sh is bash
		t.Shell = "#!/bin/bash\n" + text
	}
	c.scripts++
	return nil
}

var addJar = regexp.MustCompile(`(?i)ADD\s+JAR\s+WITH\s+([^\s;]+)(?:\s+AS\s*([^\s;]*))?`)

func (c *converter) fillSpark(t *task.Spec, r *row, text, submitted string, o options) error {
	app := &task.Spark{Conf: map[string]string{}}
	switch jar := addJar.FindStringSubmatch(submitted + "\n" + text); {
	case r.kind == SparkSQL && strings.TrimSpace(text) == "":
		return errEmpty
	case r.kind == SparkSQL:
		app.SQL = text
		c.Note(noteDatabase, "%s", t.Name)
	case jar == nil:
		return bodiless("Taier's tables do not say where its application is; write spark: {app: PATH} with a connection")
	default:
		app.App, app.Class, app.Args = jar[1], jar[2], strings.Fields(string(o.Arguments))
		c.Note(noteApp, "%s: %s", t.Name, app.App)
	}
	for key, value := range properties(r.properties) {
		if key != "job.priority" && key != "logLevel" {
			if key = "spark." + strings.TrimPrefix(key, "spark."); !task.ReservedSparkKey(key) {
				app.Conf[key] = value
			}
		}
	}
	if r.queue != "" {
		app.Conf["spark.yarn.queue"] = r.queue
	}
	t.Spark, t.Connection = app, "spark"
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

// suspend freezes a task, and gives it a body that fails. Its text stays, as comments.
func suspend(t *task.Spec, r *row, why string) {
	text := strings.NewReplacer("\r\n", "\n# ", "\n", "\n# ", "\x00", `\0`).Replace(strings.ToValidUTF8(strings.TrimSpace(r.text), "\uFFFD"))
	if len(text) > task.MaxBodyBytes/2 {
		text = "It is too long to keep here; see sql_text in Taier's schedule_task_shade."
	}
	t.Frozen, t.Body = true, task.Body{Shell: fmt.Sprintf("#!/bin/sh\ncat >&2 %sexit 1\n\n# The text of Taier's %s task %d:\n# %s\n",
		importer.HereDocument(fmt.Sprintf("This task is not ready: %s. Then take frozen out of its task file.", strings.ReplaceAll(why, "\x00", ""))), r.kind, r.id, text)}
	t.QuoteSlips()
}
