package spark

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/supervisor"
)

// runOnThisNode runs a driver in local or client mode, as a command. Only its exit code says whether it succeeded.
func (r Runner) runOnThisNode(ctx context.Context, work *body.Work) job.Result {
	command, err := r.clientCommand(work)
	if err != nil {
		return body.CouldNotStart(err)
	}
	output := &errorFinder{log: work.Log}
	watched := *work
	watched.Log = output
	result := r.Commands.RunCommand(ctx, &watched, command)
	if result.Outcome != job.OutcomeFailed || output.lastError == "" {
		return result
	}
	// Spark's own last lines are about shutting down, and say exitCode 0.
	work.Logf("[taierd: the last error above was]\n%s", output.lastError)
	if work.Body.LogsData() { // the executor adds the last line of output to the cause only for other bodies
		result.Cause += "; " + withoutValues(output.lastError)
	}
	return result
}

// clientCommand returns the call of spark-submit, or of spark-sql for a script.
func (r Runner) clientCommand(work *body.Work) (supervisor.Command, error) {
	spark := work.Body.Spark
	program := "spark-submit"
	if spark.App == "" {
		program = "spark-sql"
	}
	argv := submitArguments(work, program, "client", properties(work))

	var script string
	if spark.App == "" {
		var err error
		if script, err = sqlScript(work); err != nil {
			return supervisor.Command{}, err
		}
		argv = append(argv, "-f") // the supervisor adds the name of the script's file
	} else {
		argv = slices.Concat(argv, application(work), appArgs(work))
	}
	return supervisor.Command{
		Program:              argv,
		Script:               script,
		MissingProgramAdvice: "give the connection a spark_home",
		Inherited:            r.inherited(sparkHome(work)),
		KillBackground:       true,
	}, nil
}

func sparkHome(work *body.Work) string {
	return cmp.Or(work.Connection.SparkHome, os.Getenv("SPARK_HOME"))
}

// submitArguments returns one of Spark's programs, and its options.
func submitArguments(work *body.Work, program, deployMode string, conf map[string]string) []string {
	if home := sparkHome(work); home != "" {
		program = filepath.Join(home, "bin", program)
	}
	// The mode is spelt out, or spark-defaults.conf could choose one whose exit code says nothing of the driver.
	argv := []string{program, "--master", work.Connection.Master, "--deploy-mode", deployMode}
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		argv = append(argv, "--conf", key+"="+conf[key])
	}
	return argv
}

// application returns the arguments that name what spark-submit is to run.
func application(work *body.Work) []string {
	spark := work.Body.Spark
	if spark.Class == "" {
		return []string{spark.App}
	}
	return []string{"--class", spark.Class, spark.App}
}

// sparkVariables are more of the daemon's variables, by which spark-submit finds Java, Python and its settings.
var sparkVariables = []string{"JAVA_HOME", "SPARK_CONF_DIR", "SPARK_LOCAL_IP", "PYSPARK_PYTHON", "HADOOP_CONF_DIR", "YARN_CONF_DIR"}

// inherited returns the daemon's variables that a driver gets.
func (r Runner) inherited(sparkHome string) map[string]string {
	variables := r.Commands.Inherited()
	for _, name := range sparkVariables {
		if value := os.Getenv(name); value != "" {
			variables[name] = value
		}
	}
	variables["LANG"] = cmp.Or(variables["LANG"], "C.UTF-8") // without it, Java reads a script as ASCII
	if sparkHome != "" {
		variables["SPARK_HOME"] = sparkHome
	}
	return variables
}

// errorFinder passes output on, and keeps the last line that names an error of Java, Python or Spark SQL.
type errorFinder struct {
	log       io.Writer
	line      []byte // the start of the line that is being written
	lastError string
}

const maxErrorBytes = 1000

var errorLine = regexp.MustCompile(`^(Exception in thread|Caused by: |Error: |[\w.$]*(Exception|Error)(: |$)|\[[A-Z_.]{5,}\] )`)

func (f *errorFinder) Write(output []byte) (int, error) {
	for part := range bytes.Lines(output) {
		if len(f.line) < maxErrorBytes {
			f.line = append(f.line, part...)
		}
		if !bytes.HasSuffix(part, []byte("\n")) {
			continue
		}
		if errorLine.Match(f.line) {
			start := f.line[:min(len(f.line), maxErrorBytes)]
			f.lastError = string(bytes.TrimSpace(start))
		}
		f.line = f.line[:0]
	}
	return f.log.Write(output)
}

var quotedValue = regexp.MustCompile(`(?i)(value|input string:|for input) ('.*'|".*")`)

// withoutValues takes out of an error of Spark's the value that it quotes from a row.
func withoutValues(message string) string { return quotedValue.ReplaceAllString(message, "$1 '…'") }
