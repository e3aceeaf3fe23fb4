package airflow

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/importer/workflow"
)

func (c *converter) addSQL(op *operator) (err error) {
	t := op.task
	t.SQL, t.Connection, err = c.sqlOf(op)
	if op.isSet("autocommit") {
		t.Autocommit = new(true)
	}
	return err
}

// connectionFields are where the operators for SQL have had their connection.
var connectionFields = []string{"conn_id", "postgres_conn_id", "mysql_conn_id"}

func (c *converter) sqlOf(op *operator) (script, connection string, _ error) {
	field := connectionFields[max(slices.IndexFunc(connectionFields, op.isSet), 0)]
	connection, known := c.connectionOf(op, field, "the database")
	if known.Type != "" && known.Type != "postgres" && known.Type != "mysql" {
		return "", "", workflow.ErrEngine.With(known.Type)
	}
	if database := op.templates.plain("database"); database != "" {
		connection = c.Connection(connection+"."+database, c.Connections[connection]+", but the database "+database)
	}
	script, err := op.bindParameters(workflow.JoinSQL(op.templates.list("sql")))
	return script, connection, cmp.Or(err, op.refuseOptions("hook_params"))
}

// pythonPlaceholder is one of the drivers for PostgreSQL and MySQL. They fill it in as text, wherever it stands.
var pythonPlaceholder = regexp.MustCompile(`%(?:%|(?:\((\w+)\))?s)`)

// bindParameters writes an operator's parameters into its script, as its driver would.
func (op *operator) bindParameters(script string) (_ string, err error) {
	parameters := op.fields["parameters"]
	if !parameters.isSet() {
		return script, nil
	}
	byName, _ := parameters.dict()
	inOrder, _ := parameters.list()
	used := 0
	bound := pythonPlaceholder.ReplaceAllStringFunc(script, func(found string) string {
		if found == "%%" {
			return "%"
		}
		name := pythonPlaceholder.FindStringSubmatch(found)[1]
		parameter := byName[name]
		if name == "" && used < len(inOrder) {
			parameter = inOrder[used]
			used++
		}
		text, isKnown := op.sqlLiteral(name, parameter)
		if !isKnown {
			err = workflow.ErrOption.With("parameters: " + found)
		}
		return text
	})
	return bound, err
}

func (op *operator) sqlLiteral(name string, parameter value) (_ string, isKnown bool) {
	if text, isText := parameter.text(); isText {
		text = op.task.Hide(name, op.templates.render(text), false)
		// What a backslash means depends on the server.
		return "'" + strings.ReplaceAll(text, "'", "''") + "'", !strings.Contains(text, `\`)
	}
	_, isScalar := parameter.scalar()
	return workflow.SQLNumber(string(parameter.raw)), isScalar
}
