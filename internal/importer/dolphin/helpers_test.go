package dolphin

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"taierd/internal/testkit/importtest"
)

type object = map[string]any

// codeOf gives each name a code that is too long for a float.
func codeOf(name string) json.Number {
	sum := uint64(0)
	for _, r := range name {
		sum = sum*31 + uint64(r)
	}
	return json.Number(fmt.Sprint(9_000_000_000_000_000_001 + sum%1_000_000))
}

func typed(name string, kind taskType, params object, more ...object) object {
	t := object{"code": codeOf(name), "name": name, "taskType": kind, "taskParams": params, "flag": "YES", "taskPriority": "MEDIUM"}
	for _, fields := range more {
		maps.Copy(t, fields)
	}
	return t
}

func shell(name, script string, more ...object) object {
	return typed(name, shellType, object{"rawScript": script}, more...)
}

func param(name, value string) object {
	return object{"prop": name, "value": value, "direct": "IN", "type": "VARCHAR"}
}

// flow is an exported workflow. Its edges are as in "a>b b>c", and it has no schedule if cron is empty.
func flow(name, cron, edges string, tasks ...object) object {
	var relations []object
	for _, t := range tasks {
		relations = append(relations, object{"preTaskCode": 0, "postTaskCode": t["code"]})
	}
	for edge := range strings.FieldsSeq(edges) {
		parent, child, _ := strings.Cut(edge, ">")
		relations = append(relations, object{"preTaskCode": codeOf(parent), "postTaskCode": codeOf(child)})
	}
	exported := object{
		"processDefinition":       object{"code": codeOf("flow " + name), "name": name, "releaseState": "ONLINE"},
		"processTaskRelationList": relations,
		"taskDefinitionList":      tasks,
	}
	if cron != "" {
		exported["schedule"] = object{
			"crontab": cron, "timezoneId": "Asia/Shanghai", "startTime": "2024-01-01 00:00:00", "endTime": "2124-01-01 00:00:00",
		}
	}
	return exported
}

func with(exported object, part, key string, value any) object {
	exported[part].(object)[key] = value
	return exported
}

func withGlobals(exported object, params ...object) object {
	return with(exported, "processDefinition", "globalParams", asJSON(params))
}

func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

const nightly = "0 0 2 * * ? *"

func importText(t *testing.T, text string, options Options) importtest.Night {
	t.Helper()
	options.Now = importtest.Now
	im, err := ReadFile(strings.NewReader(text), options)
	if err != nil {
		t.Fatal(err)
	}
	return importtest.Of(t, im)
}

func imported(t *testing.T, flows ...object) importtest.Night {
	t.Helper()
	return importText(t, asJSON(flows), Options{})
}
