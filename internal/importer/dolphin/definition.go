// Package dolphin turns the workflows of DolphinScheduler 3.1 to 3.3 into tasks, and reads their runs.
package dolphin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer"
	"taierd/internal/importer/workflow"
)

// Options are those of an import.
type Options struct {
	// Zone is that of the servers, in which they work out dates. Zero means that of each schedule.
	Zone cycle.Zone
	Now  time.Time
}

// code identifies a workflow, a task or a setting. It may have 19 digits, so it is never read as a float.
type code = importer.Scalar

// namesOne is false for the codes that stand for none.
func namesOne(c code) bool { return c != "" && c != "0" && c != "-1" }

// choice is a value of one of DolphinScheduler's enums, by its name.
type choice string

// The choices that the import tells apart. The tables hold their numbers.
const (
	online          choice = "ONLINE"
	yes, no         choice = "YES", "NO"
	timeoutOpen     choice = "OPEN"
	timeoutWarns    choice = "WARN"
	parallel        choice = "PARALLEL"
	serialWait      choice = "SERIAL_WAIT"
	serialDiscard   choice = "SERIAL_DISCARD"
	serialPriority  choice = "SERIAL_PRIORITY"
	endOnFailure    choice = "END"
	noWarning       choice = "NONE"
	stream          choice = "STREAM"
	anyOf           choice = "OR"
	outgoing        choice = "OUT"
	statusOfFailure choice = "FAILURE"
)

var priorities = []choice{"HIGHEST", "HIGH", "MEDIUM", "LOW", "LOWEST"}

// export is one entry of an exported file. From 3.3 on, it says workflow for process.
type export struct {
	Process           *definition       `json:"processDefinition"`
	Workflow          *definition       `json:"workflowDefinition"`
	ProcessRelations  []relation        `json:"processTaskRelationList"`
	WorkflowRelations []relation        `json:"workflowTaskRelationList"`
	Tasks             []*taskDefinition `json:"taskDefinitionList"`
	Schedule          *schedule         `json:"schedule"`
	OfVersion1        json.RawMessage   `json:"processDefinitionJson"`
}

type definition struct {
	Code          code   `json:"code"`
	Name          string `json:"name"`
	Description   string `json:"description"`
	ReleaseState  choice `json:"releaseState"`
	ProjectCode   code   `json:"projectCode"`
	ProjectName   string `json:"projectName"`
	UserName      string `json:"userName"`
	TenantCode    string `json:"tenantCode"`
	GlobalParams  string `json:"globalParams"` // JSON
	Timeout       int    `json:"timeout"`
	ExecutionType choice `json:"executionType"`

	globals   []property
	relations []relation
	tasks     []*taskDefinition
	schedule  *schedule
}

// relation is an edge. A task with no parent has one from the code 0.
type relation struct {
	Parent code `json:"preTaskCode"`
	Child  code `json:"postTaskCode"`
}

type schedule struct {
	Crontab         string `json:"crontab"`
	Timezone        string `json:"timezoneId"`
	StartTime       string `json:"startTime"`
	EndTime         string `json:"endTime"`
	ReleaseState    choice `json:"releaseState"`
	FailureStrategy choice `json:"failureStrategy"`
	WarningType     choice `json:"warningType"`
	Priority        choice `json:"processInstancePriority"`
	NewPriority     choice `json:"workflowInstancePriority"`
	WorkerGroup     string `json:"workerGroup"`
	TenantCode      string `json:"tenantCode"`
	EnvironmentCode code   `json:"environmentCode"`
}

// taskDefinition gives its times in minutes.
type taskDefinition struct {
	Code            code            `json:"code"`
	Name            string          `json:"name"`
	Description     string          `json:"description"`
	Type            taskType        `json:"taskType"`
	Params          json.RawMessage `json:"taskParams"` // an object, or a string that holds one
	Flag            choice          `json:"flag"`
	IsCache         choice          `json:"isCache"`
	Priority        choice          `json:"taskPriority"`
	WorkerGroup     string          `json:"workerGroup"`
	EnvironmentCode code            `json:"environmentCode"`
	Retries         int32           `json:"failRetryTimes"`
	RetryInterval   int32           `json:"failRetryInterval"`
	TimeoutFlag     choice          `json:"timeoutFlag"`
	TimeoutStrategy choice          `json:"timeoutNotifyStrategy"`
	Timeout         int32           `json:"timeout"`
	Delay           int32           `json:"delayTime"`
	GroupID         code            `json:"taskGroupId"`
	CPUQuota        int             `json:"cpuQuota"`
	MemoryMax       int             `json:"memoryMax"`
	ExecuteType     choice          `json:"taskExecuteType"`
}

type taskType string

// The types that are translated.
const (
	shellType       taskType = "SHELL"
	pythonType      taskType = "PYTHON"
	sqlType         taskType = "SQL"
	httpType        taskType = "HTTP"
	sparkType       taskType = "SPARK"
	dependentType   taskType = "DEPENDENT"
	conditionsType  taskType = "CONDITIONS"
	switchType      taskType = "SWITCH"
	subProcessType  taskType = "SUB_PROCESS"
	subWorkflowType taskType = "SUB_WORKFLOW"
)

func (d *taskDefinition) isEnabled() bool { return d.Flag != no }

func (d *taskDefinition) paramsText() []byte {
	var text string
	if json.Unmarshal(d.Params, &text) == nil {
		return []byte(text)
	}
	return d.Params
}

// paramsOf reads those of a task's params that one kind of body needs. Other kinds give the same keys other types.
func paramsOf[Params any](d *taskDefinition) (params Params, _ error) {
	if err := workflow.Decode(d.paramsText(), &params); err != nil {
		return params, fmt.Errorf("its taskParams: %w", err)
	}
	return params, nil
}

var layout = workflow.Layout{
	Keys:  []string{"processDefinition", "workflowDefinition", "processDefinitionJson"},
	Start: regexp.MustCompile(`\{\s*"(?:process|workflow)Definition"\s*:`),
	Name:  regexp.MustCompile(`"name"\s*:\s*"([^"]+)"`),
}

// ReadFile imports an export.
func ReadFile(file io.Reader, options Options) (*workflow.Import, error) {
	c := newConverter(options)
	if err := c.ReadFile(file, layout, c.takeExport); err != nil {
		return nil, err
	}
	return c.convert()
}

func (c *converter) takeExport(text json.RawMessage) {
	var e export
	err := workflow.Decode(text, &e)
	d := cmp.Or(e.Process, e.Workflow, &definition{})
	switch {
	case e.OfVersion1 != nil:
		err = errors.New("it is an export of version 1, and taierd knows 3.1 to 3.3")
	case err == nil && e.Tasks == nil:
		err = errors.New("it has no taskDefinitionList")
	}
	if err != nil {
		c.leaveOut(d, err)
		return
	}
	d.relations = slices.Concat(e.ProcessRelations, e.WorkflowRelations)
	d.tasks = e.Tasks
	d.schedule = e.Schedule
	if d.schedule != nil { // an export calls every schedule offline
		d.schedule.ReleaseState = online
	}
	c.take(d)
}

// take adds a workflow, or reports why it cannot.
func (c *converter) take(d *definition) {
	err := d.check()
	if err == nil && d.GlobalParams != "" {
		if err = workflow.Decode([]byte(d.GlobalParams), &d.globals); err != nil {
			err = fmt.Errorf("its globalParams: %w", err)
		}
	}
	switch {
	case err != nil:
		c.leaveOut(d, err)
	case c.definitions[d.Code] != nil:
		c.Refuse(d.place(), errors.New("it comes twice, and only the first is imported"))
	default:
		c.definitions[d.Code] = d
	}
}

func (d *definition) place() string {
	return fmt.Sprintf("workflow %.250s", cmp.Or(d.Name, "with no name"))
}

func (c *converter) leaveOut(d *definition, why error) {
	c.Refuse(d.place(), fmt.Errorf("%w; it is left out", why))
}

// check finds what would lose a task or an edge.
func (d *definition) check() error {
	if d.Name == "" || !namesOne(d.Code) {
		return errors.New("it lacks its name or its code")
	}
	hasTask := map[code]bool{}
	for i, t := range d.tasks {
		if t == nil || !namesOne(t.Code) || hasTask[t.Code] {
			return fmt.Errorf("its task number %d has no code of its own", i+1)
		}
		hasTask[t.Code] = true
	}
	if len(d.tasks) > 1 && len(d.relations) == 0 {
		return errors.New("it has no list of relations between its tasks")
	}
	for _, r := range d.relations {
		for _, end := range []code{r.Parent, r.Child} {
			if namesOne(end) && !hasTask[end] {
				return fmt.Errorf("one of its relations names the task %.30s, which it does not have", end)
			}
		}
	}
	return nil
}
