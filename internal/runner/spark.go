package runner

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"regexp"

	"taierd/internal/engine"
	"taierd/internal/job"
)

// sparkNames are more of the daemon's variables, by which spark-submit finds Java, Python and its settings.
var sparkNames = []string{"JAVA_HOME", "SPARK_CONF_DIR", "SPARK_LOCAL_IP", "PYSPARK_PYTHON", "HADOOP_CONF_DIR", "YARN_CONF_DIR"}

// sparkSubmit runs a driver on this node, as a command. Its exit code is the only sign of success that counts.
func (r *Runner) sparkSubmit(ctx context.Context, w Work, call *engine.Call, env map[string]string) job.Result {
	c := command{Env: env, Inherited: maps.Clone(r.inherited), KillBackground: true}
	var err error
	if c.Program, c.Script, err = call.SparkCommand(); err != nil {
		return Unable(err)
	}
	for _, name := range sparkNames {
		if value := os.Getenv(name); value != "" {
			c.Inherited[name] = value
		}
	}
	c.Inherited["LANG"] = cmp.Or(c.Inherited["LANG"], "C.UTF-8") // or Java reads a script as ASCII
	if home := call.SparkHome(); home != "" {
		c.Inherited["SPARK_HOME"] = home
	}
	output := &exceptionFinder{log: call.Log}
	w.Log = output
	result := r.supervise(ctx, w, c)
	if result.Outcome == job.OutcomeFailed && output.last != nil {
		// Spark's own last lines are about shutting down, and say exitCode 0.
		_, _ = call.Log.Write(append([]byte("[taierd: the last error above was]\n"), append(output.last, '\n')...))
		if w.Body.LogsData() { // so the dealer adds no last line of output
			result.Cause += "; " + engine.WithoutValues(string(output.last))
		}
	}
	return result
}

// exceptionFinder passes output on, and keeps the last line that names an error of Java, Python or Spark SQL.
type exceptionFinder struct {
	log        io.Writer
	line, last []byte
}

var exceptionLine = regexp.MustCompile(`^(Exception in thread|Caused by: |Error: |[\w.$]*(Exception|Error)(: |$)|\[[A-Z_.]{5,}\] )`)

func (f *exceptionFinder) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if len(f.line) < 1000 {
			f.line = append(f.line, part...)
		}
		if part[len(part)-1] == '\n' {
			if exceptionLine.Match(f.line) {
				f.last = bytes.Clone(bytes.TrimSpace(f.line[:min(len(f.line), 1000)]))
			}
			f.line = f.line[:0]
		}
	}
	return f.log.Write(p)
}
