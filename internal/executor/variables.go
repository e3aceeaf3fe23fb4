package executor

import (
	"maps"
	"strconv"
	"time"

	"taierd/internal/task"
)

// variablesOf returns the variables that all steps of a task share. Each step of a staged job adds its name and its folders.
func variablesOf(t Task, secrets map[string]string) task.Variables {
	zone := t.Spec.Timezone
	variables := task.Variables{
		task.VarTask:        t.Spec.Name,
		task.VarJobID:       strconv.FormatInt(int64(t.Job), 10),
		task.VarAttempt:     strconv.Itoa(t.Attempt),
		task.VarScheduledAt: zone.In(t.Times.Scheduled).Format(time.RFC3339),
		task.VarDay:         t.Times.DayIn(zone).String(),
		task.VarKind:        string(t.Kind),
	}
	maps.Copy(variables, secrets)
	if t.Set != nil {
		variables[task.VarPartition] = string(t.Key)
		variables[task.VarPartitions] = strconv.Itoa(t.Set.Partitions)
		variables[task.VarTry] = strconv.Itoa(t.Number)
	}
	return variables
}
