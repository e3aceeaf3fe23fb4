package airflow

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"taierd/internal/importer/workflow"
	"taierd/internal/task"
)

// unknownClass is in no jar.
const unknownClass = "write.the.MainClass"

func (c *converter) addSparkApp(op *operator) error {
	app := c.addSpark(op)
	app.App = op.templates.text("application")
	app.Args = op.templates.list("application_args")
	app.Class = op.text("java_class")
	if name := op.templates.text("name"); name != "" && name != "arrow-spark" { // which is the operator's default
		app.Conf["spark.app.name"] = name
	}
	op.task.Env = op.templates.dict("env_vars")
	if err := op.refuseOptions("proxy_user", "properties_file", "post_submit_commands"); err != nil {
		return err
	}
	if !op.dag.isExported && !app.Python() {
		app.Class = unknownClass
		return errUnknownClass
	}
	return nil
}

func (c *converter) addSparkSQL(op *operator) error {
	app := c.addSpark(op)
	app.SQL = op.templates.text("sql")
	if path := strings.TrimSpace(app.SQL); strings.HasSuffix(path, ".sql") || strings.HasSuffix(path, ".hql") {
		return workflow.ErrOption.With("sql is the path " + path)
	}
	return nil
}

// addSpark gives a task what both operators share.
func (c *converter) addSpark(op *operator) *task.Spark {
	// Older providers, and some fields of newer ones, have a _ in front.
	for name, field := range maps.Clone(op.fields) {
		if bare, isPrivate := strings.CutPrefix(name, "_"); isPrivate && !op.has(bare) {
			op.fields[bare] = field
		}
	}
	app := &task.Spark{Conf: map[string]string{}}
	if pairs, isText := op.fields["conf"].text(); isText && !isTruncated(pairs) {
		for pair := range strings.SplitSeq(op.templates.render(pairs), ",") {
			key, text, _ := strings.Cut(pair, "=")
			app.Conf[key] = text
		}
	} else {
		maps.Copy(app.Conf, op.templates.dict("conf"))
	}
	for _, field := range slices.Sorted(maps.Keys(workflow.SparkSettings)) {
		if op.isSet(field) {
			app.Conf[workflow.SparkSettings[field]] = op.templates.text(field)
		}
	}
	maps.DeleteFunc(app.Conf, func(key, _ string) bool { return key == "" || task.ReservedSparkKey(key) })
	op.task.Spark = app
	op.task.Connection = c.Connection(cmp.Or(op.text("conn_id"), "spark"), "the Spark cluster, with its master and its deploy_mode")
	if !op.dag.isExported {
		op.task.Differs(differsUnknownSpark)
	}
	return app
}
