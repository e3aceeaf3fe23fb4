package engine

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/task"
)

// SparkCommand returns the command that runs a spark body in local or client mode.
// If there is a script, the name of a file that holds it must follow.
func (c *Call) SparkCommand() (argv []string, script string, err error) {
	spark, program := c.Body.Spark, "spark-submit"
	if spark.App == "" {
		program = "spark-sql"
	}
	if home := c.SparkHome(); home != "" {
		program = filepath.Join(home, "bin", program)
	}
	// The mode is spelt out, or spark-defaults.conf could choose one whose exit code lies.
	argv = []string{program, "--master", c.Connection.Master, "--deploy-mode", "client"}
	conf := c.sparkConf()
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		argv = append(argv, "--conf", key+"="+conf[key])
	}
	if spark.App == "" {
		script, err = c.sparkScript()
		return append(argv, "-f"), script, err
	}
	if spark.Class != "" {
		argv = append(argv, "--class", spark.Class)
	}
	return append(append(argv, spark.App), c.sparkArgs()...), "", nil
}

// SparkHome returns Spark's folder, or nothing if its programs are to be found on the PATH.
func (c *Call) SparkHome() string { return cmp.Or(c.Connection.SparkHome, os.Getenv("SPARK_HOME")) }

func asItIs(value string) string { return value }

func (c *Call) sparkConf() map[string]string {
	conf := map[string]string{"spark.app.name": fmt.Sprintf("%s (job %s)", c.Variables[task.VarTask], c.Variables[task.VarJobID])}
	maps.Copy(conf, c.Connection.Conf)
	for key, value := range c.Body.Spark.Conf {
		conf[key] = c.Variables.Fill(value, asItIs)
	}
	return conf
}

func (c *Call) sparkArgs() []string {
	args := []string{}
	for _, arg := range c.Body.Spark.Args {
		args = append(args, c.Variables.Fill(arg, asItIs))
	}
	return args
}

// sparkScript writes each value as an escaped string, since spark-sql can bind none.
func (c *Call) sparkScript() (string, error) {
	statements, err := task.SplitSQL(c.Body.Spark.SQL, c.Connection.Engine, c.Variables)
	var script strings.Builder
	for _, s := range statements {
		script.WriteString(s.Text(func(i int) string { return "'" + task.EscapeSpark(s.Values[i]) + "'" }) + "\n;\n")
	}
	return script.String(), err
}

var sparkValue = regexp.MustCompile(`(?i)(value|input string:|for input) ('.*'|".*")`)

// WithoutValues leaves out of an error of Spark's the value from a row that it quotes.
func WithoutValues(message string) string { return sparkValue.ReplaceAllString(message, "$1 '…'") }
