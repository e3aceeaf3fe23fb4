package airflow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"taierd/internal/importer"
	"taierd/internal/task"
)

// assetNames returns the names by which an asset, or a reference to one, is known. Airflow 2 calls it a dataset.
func assetNames(asset value) (names []string) {
	own, _ := asset.dict()
	kind, _ := own["__type"].text()
	for _, field := range []string{"uri", "name"} {
		if name, _ := own[field].text(); name != "" && strings.HasSuffix(cmp.Or(asset.kind, kind), "alias") {
			names = append(names, "alias "+name)
		} else if name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (c *converter) findProducers(dags []*dag) {
	c.producers = map[string][]*operator{}
	for _, d := range dags {
		for _, op := range d.operators {
			for _, outlet := range op.oneOrMany("outlets") {
				for _, name := range slices.Compact(assetNames(outlet)) {
					c.producers[name] = append(c.producers[name], op)
				}
			}
		}
	}
}

// assetsOf returns the first name of each asset in a condition, and whether it needs them all.
func assetsOf(condition value) (names []string, needsAll bool) {
	own, _ := condition.dict()
	kind, _ := own["__type"].text()
	parts, isList := condition.list()
	if !isList {
		parts, isList = own["objects"].list()
	}
	if !isList {
		names = assetNames(condition)
		return names[:min(len(names), 1)], len(names) > 0
	}
	needsAll = len(parts) == 1 || !strings.HasSuffix(cmp.Or(condition.kind, kind), "_any")
	for _, part := range parts {
		ofPart, needsAllOfPart := assetsOf(part)
		names = append(names, ofPart...)
		needsAll = needsAll && needsAllOfPart
	}
	return names, needsAll
}

// followAssets gives a DAG the schedule of the tasks that update its assets, if they share one. Otherwise it gets a gate.
func (c *converter) followAssets(d *dag) {
	if d.assets.isNone() {
		return
	}
	names, needsAll := assetsOf(d.assets)
	d.assets = value{} // so that DAGs which follow each other come to an end
	d.gate = errAssets.With(strings.Join(names, ", "))
	var producers []*operator
	for _, name := range names {
		// An alias is updated only if the task's code says so.
		if ofAsset := c.producers[name]; len(ofAsset) == 1 && !strings.HasPrefix(name, "alias ") {
			c.followAssets(ofAsset[0].dag)
			producers = append(producers, ofAsset[0])
		}
	}
	if !needsAll || len(producers) != len(names) || len(names) == 0 || !shareSchedule(producers) {
		d.events = names
		return
	}
	d.gate = nil
	d.workflow.Timing = producers[0].dag.workflow.Timing
	d.workflow.Follows = producers[0].task.Name
	d.workflow.Differs(differsByAsset)
	d.lag = producers[0].dag.lag
	d.followsLastFire = producers[0].dag.followsLastFire
	for _, op := range d.operators {
		for _, producer := range producers {
			if len(op.parents) == 0 {
				op.task.DependOn(task.Dependency{Task: producer.task.Name})
			}
		}
	}
}

func shareSchedule(producers []*operator) bool {
	timesOf := func(op *operator) string {
		return fmt.Sprint(op.dag.workflow.Timing.Schedule, op.dag.workflow.Timing.Timezone)
	}
	return !slices.ContainsFunc(producers, func(op *operator) bool { return op.dag.gate != nil || timesOf(op) != timesOf(producers[0]) })
}

// addGate also has it wait for the DAG's assets, as events.
func (d *dag) addGate() {
	gate := d.workflow.AddGate(d.gate)
	for _, name := range d.events {
		gate.Awaits = append(gate.Awaits, task.Condition{Event: importer.Name(strings.TrimPrefix(name, "alias "))})
	}
}
