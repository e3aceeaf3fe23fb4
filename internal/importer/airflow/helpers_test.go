package airflow

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"taierd/internal/testkit/importtest"
)

type object = map[string]any

func merged(base object, more []object) object {
	for _, fields := range more {
		maps.Copy(base, fields)
	}
	return base
}

func op(id, kind string, more ...object) object {
	return merged(object{"task_id": id, "task_type": kind, "_task_module": "airflow.providers.some"}, more)
}

func bash(id, command string, more ...object) object {
	return merged(op(id, "BashOperator", object{"bash_command": command, "template_fields": []string{"bash_command", "env"}}), more)
}

func before(children ...string) object { return object{"downstream_task_ids": children} }

func wrapped(kind string, value any) object { return object{"__type": kind, "__var": value} }

func interval(cron string) object {
	return object{"timetable": wrapped("airflow.timetables.interval.CronDataIntervalTimetable", object{"expression": cron})}
}

func trigger(cron string) object {
	return object{"timetable": wrapped("airflow.timetables.trigger.CronTriggerTimetable", object{"expression": cron})}
}

// serialized is a DAG of Airflow 3 in Shanghai.
func serialized(id string, own object, tasks ...object) object {
	return object{"__version": 3, "dag": merged(object{"dag_id": id, "timezone": "Asia/Shanghai", "tasks": tasks}, []object{own})}
}

func exported(document object, state object) object {
	document["taierd"] = merged(object{"pools": object{}}, []object{state})
	return document
}

func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func importText(t *testing.T, text string) importtest.Night {
	t.Helper()
	im, err := ReadFile(strings.NewReader(text), Options{Now: importtest.Now})
	if err != nil {
		t.Fatal(err)
	}
	return importtest.Of(t, im)
}

func imported(t *testing.T, documents ...object) importtest.Night {
	t.Helper()
	return importText(t, asJSON(documents))
}
