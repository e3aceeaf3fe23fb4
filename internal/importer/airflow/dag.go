// Package airflow turns the serialized DAGs of Airflow 2 and 3 into tasks, and reads their runs.
package airflow

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer/workflow"
)

// Options are those of an import.
type Options struct {
	// Zone is for a DAG that names none.
	Zone cycle.Zone
	Now  time.Time
}

// The versions of the serialized form that are known: Airflow 2 writes 1, 3.0 writes 2, and 3.1 writes 3.
const firstVersion, lastVersion = 1, 3

// document is a row of serialized_dag.
type document struct {
	Version        *int `json:"__version"`
	DAG            *dag `json:"dag"`
	ClientDefaults struct {
		Tasks fields `json:"tasks"`
	} `json:"client_defaults"`
	// State is added by deploy/airflow/export.py, which also adds the fields that Airflow leaves out.
	State *state `json:"taierd"`
}

// state is what Airflow knows of a DAG besides its code.
type state struct {
	IsPaused    bool                  `json:"is_paused"`
	NextRun     *time.Time            `json:"next_run"`
	Pools       map[string]int32      `json:"pools"`
	Connections map[string]connection `json:"connections"`
	// OwnNames are those of the macros and the filters that the DAG defines, which may replace Airflow's.
	OwnNames []string `json:"own_names"`
}

type connection struct {
	Type   string `json:"type"`
	Host   string `json:"host"`
	Port   int    `json:"port"`
	Schema string `json:"schema"`
	Login  string `json:"login"`
	Path   string `json:"path"` // of a folder
	// HasExtra says that it has further settings, which are not read.
	HasExtra bool `json:"has_extra"`
}

type dag struct {
	ID               string   `json:"dag_id"`
	OldID            string   `json:"_dag_id"`
	Description      string   `json:"description"`
	OldDescription   string   `json:"_description"`
	Tags             []string `json:"tags"`
	Timezone         value    `json:"timezone"`
	Timetable        value    `json:"timetable"`
	ScheduleInterval value    `json:"schedule_interval"`
	DatasetTriggers  value    `json:"dataset_triggers"`
	StartDate        value    `json:"start_date"`
	EndDate          value    `json:"end_date"`
	Catchup          *bool    `json:"catchup"`
	MaxActiveRuns    int      `json:"max_active_runs"`
	MaxActiveTasks   int      `json:"max_active_tasks"`
	OldActiveTasks   int      `json:"_max_active_tasks"`
	Timeout          float64  `json:"dagrun_timeout"`
	FailsFast        bool     `json:"fail_fast"`
	FailureCallback  bool     `json:"has_on_failure_callback"`
	SuccessCallback  bool     `json:"has_on_success_callback"`
	JinjaOptions     value    `json:"jinja_environment_kwargs"`
	Params           value    `json:"params"`
	Group            value    `json:"task_group"`
	OldGroup         value    `json:"_task_group"`
	Tasks            []value  `json:"tasks"`

	state
	isAirflow2 bool
	isExported bool // so a field that is missing has its default
	operators  []*operator
	byID       map[string]*operator
	schedule
	workflow *workflow.Workflow
}

// operator is one of a DAG's tasks.
type operator struct {
	reader
	dag       *dag
	id, kind  string
	parents   []*operator
	members   []*operator // if it is mapped over literal values
	task      *workflow.Task
	templates *renderer
}

// isAirflows tells the operators of Airflow and its providers from a user's own of the same name.
func (op *operator) isAirflows() bool { return strings.HasPrefix(op.text("_task_module"), "airflow.") }

var layout = workflow.Layout{
	Keys:  []string{"dag", "__version"},
	Start: regexp.MustCompile(`\{\s*(?:"__version"\s*:|"dag"\s*:\s*\{)`),
	Name:  regexp.MustCompile(`"_?dag_id"\s*:\s*"([^"]+)"`),
}

// ReadFile imports JSON: a serialized DAG, or a list or a map of them.
func ReadFile(file io.Reader, options Options) (*workflow.Import, error) {
	c := newConverter(options)
	if err := c.ReadFile(file, layout, func(text json.RawMessage) { c.take(text, "", state{}) }); err != nil {
		return nil, err
	}
	return c.convert()
}

// take reads one DAG, or reports why it cannot. id is known if it comes from a database.
func (c *converter) take(text []byte, id string, known state) {
	d, err := readDAG(text, known)
	if err == nil && c.byID[d.ID] != nil {
		err = errors.New("it comes twice, and only the first is imported")
	} else if err != nil {
		err = fmt.Errorf("%w; it is left out", err)
	}
	if err != nil {
		if name := layout.Name.FindSubmatch(text); id == "" && name != nil {
			id = string(name[1])
		}
		c.Refuse(fmt.Sprintf("DAG %.250s", cmp.Or(id, "with no name")), err)
		return
	}
	c.byID[d.ID] = d
}

func readDAG(text []byte, known state) (*dag, error) {
	var doc document
	err := workflow.Decode(text, &doc)
	switch {
	case doc.Version != nil && (err == nil || *doc.Version != 0) && (*doc.Version < firstVersion || *doc.Version > lastVersion):
		return nil, fmt.Errorf("its __version is %d, and taierd knows 1 to 3, which Airflow 2 to 3.1 write", *doc.Version)
	case err != nil:
		return nil, err
	case doc.Version == nil:
		return nil, errors.New("it has no __version")
	case doc.DAG == nil || doc.DAG.ID+doc.DAG.OldID == "":
		return nil, errors.New("it has no dag with a dag_id")
	case doc.DAG.Tasks == nil:
		return nil, errors.New("it has no list of tasks")
	}
	d := doc.DAG
	for _, date := range []value{d.StartDate, d.EndDate} {
		if _, isNumber := date.number(); !isNumber && !date.isNone() {
			return nil, errors.New("its start_date or its end_date is not a number")
		}
	}
	d.ID = cmp.Or(d.ID, d.OldID)
	d.isAirflow2 = *doc.Version == firstVersion
	d.isExported = doc.State != nil
	d.state = known
	if d.isExported {
		d.state = *doc.State
	}
	return d, d.readOperators(doc.ClientDefaults.Tasks)
}

func (d *dag) readOperators(defaults fields) error {
	d.byID = map[string]*operator{}
	for i, written := range d.Tasks {
		own, _ := written.dict()
		partial, _ := own["partial_kwargs"].dict()
		op := &operator{dag: d, reader: reader{fields: fields{}}}
		for _, layer := range []fields{defaults, partial, own} {
			maps.Copy(op.fields, layer)
		}
		op.id = op.text("task_id")
		op.kind = cmp.Or(op.text("task_type"), op.text("_task_type"))
		if op.id == "" || d.byID[op.id] != nil {
			return fmt.Errorf("its task number %d has no task_id of its own", i+1)
		}
		d.byID[op.id] = op
		d.operators = append(d.operators, op)
	}
	d.Tasks = nil
	for _, op := range d.operators {
		for _, id := range append(op.texts("downstream_task_ids"), op.texts("_downstream_task_ids")...) {
			child := d.byID[id]
			if child == nil {
				return fmt.Errorf("its task %.250s leads to %.250s, which it does not have", op.id, id)
			}
			child.parents = append(child.parents, op)
		}
		if op.err != nil { // what it leads to is not known
			return fmt.Errorf("task %.250s: %w", op.id, op.err)
		}
	}
	return nil
}

// tasksOfGroup returns those of a task group, and of the groups within it.
func (d *dag) tasksOfGroup(id string) (tasks []*operator) {
	var visit func(group value, isWithin bool)
	visit = func(group value, isWithin bool) {
		own, _ := group.dict()
		groupID, _ := own["_group_id"].text()
		isWithin = isWithin || groupID == id
		children, _ := decode[map[string][2]value](own["children"])
		for _, label := range slices.Sorted(maps.Keys(children)) {
			if taskID, isTask := children[label][1].text(); !isTask {
				visit(children[label][1], isWithin)
			} else if isWithin && d.byID[taskID] != nil {
				tasks = append(tasks, d.byID[taskID])
			}
		}
	}
	visit(d.Group, false)
	visit(d.OldGroup, false)
	return tasks
}

// paramsOf reads the defaults of a DAG's or a task's params, which are a list of pairs from Airflow 2.9 on.
func paramsOf(written value) fields {
	params, isDict := written.dict()
	if !isDict {
		params = fields{}
		pairs, _ := decode[[][2]value](written)
		for _, pair := range pairs {
			name, _ := pair[0].text()
			params[name] = pair[1]
		}
	}
	for name, param := range params {
		if own, _ := param.dict(); own["__class"].isSet() {
			params[name] = own["default"]
		}
	}
	return params
}
