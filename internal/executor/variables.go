package executor

import (
	"maps"
	"strconv"

	"taierd/internal/task"
)

// variablesOf returns the variables that all steps of a task share. Each step of a staged job adds its name and its folders.
func variablesOf(t Task, secrets map[string]string) task.Variables {
	variables := t.Spec.JobVariables(t.Job, t.Kind, t.Times)
	variables[task.VarAttempt] = strconv.Itoa(t.Attempt)
	maps.Copy(variables, t.Values)
	maps.Copy(variables, secrets)
	if t.Set != nil {
		variables[task.VarPartition] = string(t.Key)
		variables[task.VarPartitions] = strconv.Itoa(t.Set.Partitions)
		variables[task.VarTry] = strconv.Itoa(t.Number)
	}
	return variables
}
