package task

import "slices"

// Variables are the values that arrive at run time, by name: the scheduler's
// own, and the task's secrets. Unlike parameters, they are never pasted as they are.
type Variables map[string]string

// The scheduler's variables.
const (
	VarTask        = "TAIER_TASK"
	VarJobID       = "TAIER_JOB_ID"
	VarAttempt     = "TAIER_ATTEMPT"
	VarScheduledAt = "TAIER_SCHEDULED_AT"
	VarDay         = "TAIER_DAY"
	VarKind        = "TAIER_KIND"

	VarStep       = "TAIER_STEP"
	VarPartition  = "TAIER_PARTITION"
	VarPartitions = "TAIER_PARTITIONS"
	VarTry        = "TAIER_TRY"
	VarOutput     = "TAIER_OUTPUT"
	VarInputs     = "TAIER_INPUTS"
)

// Fill replaces each ${NAME} of a variable by its escaped value, in one pass.
func (v Variables) Fill(text string, escape func(string) string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		if value, known := v[placeholderName(found)]; known {
			return escape(value)
		}
		return found
	})
}

// variables returns those that a body of the task will have, with made-up values.
func (s *Spec) variables(inStep bool) Variables {
	names := slices.Concat(s.Secrets, []string{VarTask, VarJobID, VarAttempt, VarScheduledAt, VarDay, VarKind})
	if inStep {
		names = append(names, VarStep, VarPartition, VarPartitions, VarTry, VarOutput, VarInputs)
	}
	variables := Variables{}
	for _, name := range names {
		variables[name] = "1"
	}
	return variables
}
