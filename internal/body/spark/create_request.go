package spark

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/body"
)

// createRequest asks a standalone master for a driver.
type createRequest struct {
	Action      string            `json:"action"`
	Version     string            `json:"clientSparkVersion"`
	Resource    string            `json:"appResource"`
	MainClass   string            `json:"mainClass"`
	Args        []string          `json:"appArgs"`
	Environment map[string]string `json:"environmentVariables"`
	Properties  map[string]string `json:"sparkProperties"`
}

const (
	submitClass = "org.apache.spark.deploy.SparkSubmit"
	sqlClass    = "org.apache.spark.sql.hive.thriftserver.SparkSQLCLIDriver"
	// maxArgumentBytes is Linux's limit on one argument.
	maxArgumentBytes = 128 << 10
)

// placeholder is a value that Spark would replace by one of its own.
var placeholder = regexp.MustCompile(`^\{\{\w+\}\}$`)

func newCreateRequest(work *body.Work) (*createRequest, error) {
	request := &createRequest{
		Action:      "CreateSubmissionRequest",
		Version:     "4.0.0",
		Environment: work.Env,
		Properties:  properties(work),
	}
	request.Properties["spark.master"] = work.Connection.Master
	request.Properties["spark.driver.supervise"] = "false"
	if err := request.setProgram(work); err != nil {
		return nil, err
	}
	for name, value := range work.Variables {
		if placeholder.MatchString(value) {
			return nil, fmt.Errorf("the value of %s has the form {{NAME}}, which Spark would replace", name)
		}
	}
	return request, nil
}

// setProgram says what the driver runs: a script of SQL, a Python file or a jar.
func (r *createRequest) setProgram(work *body.Work) error {
	spark := work.Body.Spark
	// Python and SQL go through a spark-submit on the worker, which without --master would run them locally.
	submitArgs := []string{"--master", work.Connection.Master, "--deploy-mode", "client"}
	switch {
	case spark.App == "":
		script, err := sqlScript(work)
		if err != nil {
			return err
		}
		if len(script) >= maxArgumentBytes {
			return errors.New("in cluster mode a script is at most 128 KiB")
		}
		r.MainClass = submitClass
		r.Args = slices.Concat(submitArgs, []string{"--class", sqlClass, "spark-internal", "-e", script})
	case spark.Python():
		r.MainClass = submitClass
		r.Args = slices.Concat(submitArgs, []string{spark.App}, appArgs(work))
	default:
		r.Resource = spark.App
		r.MainClass = spark.Class
		r.Args = appArgs(work)
		r.Properties["spark.jars"] = strings.TrimSuffix(spark.App+","+r.Properties["spark.jars"], ",")
	}
	return nil
}
