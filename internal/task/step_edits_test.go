package task_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhichEditsChangeAStepsOutput(t *testing.T) {
	const typed = `params: {day: x, unused: x}, env: {E: x}, connection: c, steps: [` +
		`{name: cut, partitions: 4, shell: "#!/bin/sh\ncut"}, {name: load, after: cut, sql: "select '${day}'", timeout: 1h}]`
	for edit, want := range map[[2]string]string{
		{"partitions: 4", "partitions: 8"}: "map[cut:true load:false]",
		{"select", "SELECT"}:               "map[cut:false load:true]",
		{"day: x", "day: y"}:               "map[cut:false load:true]",
		{"E: x", "E: y"}:                   "map[cut:true load:false]",
		{"unused: x", "unused: y"}:         "map[cut:false load:false]",
		{"timeout: 1h", "retries: 5"}:      "map[cut:false load:false]",
	} {
		edited := oneTask(t, strings.Replace(typed, edit[0], edit[1], 1)).EditedSteps(oneTask(t, typed))
		if got := fmt.Sprint(edited); got != want {
			t.Errorf("%v: got %s", edit, got)
		}
	}
}

func TestAnOutputThatMayBeUsedUpIsMadeAgainForANewReader(t *testing.T) {
	const typed = `steps: [{name: a, shell: x}, {name: b, after: a, shell: x}, {name: load, shuffle: [b], shell: x}]`
	edited := oneTask(t, strings.Replace(typed, "[b]", "[a, b]", 1)).EditedSteps(oneTask(t, typed))
	if got := fmt.Sprint(edited); got != "map[a:true b:false load:true]" {
		t.Errorf("got %s", got)
	}
}
