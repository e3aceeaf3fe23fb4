package dolphin

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"taierd/internal/importer"
	"taierd/internal/importer/workflow"
	"taierd/internal/task"
	"taierd/internal/task/shellcode"
)

type sparkParams struct {
	scriptParams
	ProgramType    choice          `json:"programType"`
	SQLSource      choice          `json:"sqlExecutionType"`
	App            resource        `json:"mainJar"`
	Class          string          `json:"mainClass"`
	Args           string          `json:"mainArgs"`
	Options        string          `json:"others"`
	DeployMode     string          `json:"deployMode"`
	AppName        string          `json:"appName"`
	Queue          string          `json:"queue"`
	YarnQueue      string          `json:"yarnQueue"`
	DriverCores    importer.Scalar `json:"driverCores"`
	DriverMemory   string          `json:"driverMemory"`
	Executors      importer.Scalar `json:"numExecutors"`
	ExecutorCores  importer.Scalar `json:"executorCores"`
	ExecutorMemory string          `json:"executorMemory"`
}

func (p sparkParams) conf() map[string]string {
	conf := map[string]string{
		"spark.app.name":           p.AppName,
		"spark.yarn.queue":         cmp.Or(p.YarnQueue, p.Queue),
		"spark.driver.cores":       string(p.DriverCores),
		"spark.driver.memory":      p.DriverMemory,
		"spark.executor.instances": string(p.Executors),
		"spark.executor.cores":     string(p.ExecutorCores),
		"spark.executor.memory":    p.ExecutorMemory,
	}
	maps.DeleteFunc(conf, func(_, text string) bool { return text == "" || text == "0" })
	return conf
}

func (c *converter) addSpark(s *step) error {
	params, err := paramsOf[sparkParams](s.taskDefinition)
	if err != nil {
		return err
	}
	app := &task.Spark{Conf: params.conf()}
	for _, key := range slices.Sorted(maps.Keys(app.Conf)) {
		app.Conf[key] = s.values.fill(app.Conf[key])
	}
	mode := cmp.Or(params.DeployMode, "local")
	s.task.Spark = app
	s.task.Connection = c.Connection("spark_"+mode, "Spark in "+mode+" mode")
	s.leaveOutEnvironment()
	switch {
	case params.SQLSource == "FILE" || params.ProgramType != "SQL" && params.App.path() == "":
		return errResources
	case params.ProgramType == "SQL":
		app.SQL = s.values.fill(params.text())
	default:
		app.App = s.values.fill(params.App.path())
		app.Args = s.values.split(params.Args)
		if !app.Python() {
			app.Class = params.Class
		}
		s.task.Differs(differsSparkApp, params.App.path())
	}
	optionsErr := addSparkOptions(app, s.values.split(params.Options))
	return cmp.Or(optionsErr, s.checkResources(params.Resources, params.Args+" "+params.Options))
}

// split cuts a part of a command into words, unless the shell would have done more with it than that.
func (v *values) split(text string) []string {
	filled := v.fill(strings.ReplaceAll(text, "\\\n", " "))
	words, isWhole := shellcode.Split(filled)
	if !isWhole || strings.ContainsAny(filled, "$`|;<>") {
		v.fail(workflow.ErrOption.With("arguments that a shell works out"))
	}
	return words
}

// addSparkOptions turns those of spark-submit into settings.
func addSparkOptions(app *task.Spark, words []string) error {
	for len(words) > 0 {
		option, text, isJoined := strings.Cut(words[0], "=")
		words = words[1:]
		if !isJoined && len(words) > 0 {
			text = words[0]
			words = words[1:]
		}
		key := workflow.SparkSettings[strings.ReplaceAll(strings.TrimPrefix(option, "--"), "-", "_")]
		switch option {
		case "--conf":
			key, text, _ = strings.Cut(text, "=")
		case "--queue":
			key = "spark.yarn.queue"
		case "--name":
			key = "spark.app.name"
		}
		if key == "" || workflow.HasValues(key) || task.ReservedSparkKey(key) {
			return workflow.ErrOption.With(option + " " + key)
		}
		app.Conf[key] = text
	}
	return nil
}
