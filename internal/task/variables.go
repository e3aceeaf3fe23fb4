package task

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"taierd/internal/job"
)

// Variables are the values that arrive at run time, by name: the scheduler's
// own, and the task's vars and secrets. Unlike parameters, they are never pasted as they are.
type Variables map[string]string

// The scheduler's variables.
const (
	VarTask        = "TAIER_TASK"
	VarJobID       = "TAIER_JOB_ID"
	VarAttempt     = "TAIER_ATTEMPT"
	VarScheduledAt = "TAIER_SCHEDULED_AT"
	VarDay         = "TAIER_DAY"
	VarKind        = "TAIER_KIND"

	VarFiles   = "TAIER_FILES"
	VarResults = "TAIER_RESULTS"

	VarStep       = "TAIER_STEP"
	VarPartition  = "TAIER_PARTITION"
	VarPartitions = "TAIER_PARTITIONS"
	VarTry        = "TAIER_TRY"
	VarOutput     = "TAIER_OUTPUT"
	VarInputs     = "TAIER_INPUTS"
)

// variablesOfAttempts are those that the check of a condition does not have.
var variablesOfAttempts = []string{VarAttempt, VarFiles, VarStep, VarPartition, VarPartitions, VarTry, VarOutput, VarInputs}

// JobVariables returns the scheduler's variables that are the same for all attempts and checks of a job.
func (s *Spec) JobVariables(id job.ID, kind job.Kind, times Times) Variables {
	variables := s.timeVariables(times)
	variables[VarJobID] = strconv.FormatInt(int64(id), 10)
	variables[VarKind] = string(kind)
	return variables
}

func (s *Spec) timeVariables(times Times) Variables {
	return Variables{
		VarTask:        s.Name,
		VarScheduledAt: s.Timezone.In(times.Scheduled).Format(time.RFC3339),
		VarDay:         times.DayIn(s.Timezone).String(),
	}
}

// arrivesAtRunTime reports whether a name is the scheduler's own, or among the task's vars or secrets.
func (s *Spec) arrivesAtRunTime(name string) bool {
	_, isVar := s.Vars[name]
	return isVar || strings.HasPrefix(name, "TAIER_") || slices.Contains(s.Secrets, name)
}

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
	names = slices.AppendSeq(names, maps.Keys(s.Vars))
	if s.WaitsFor(OnFile) {
		names = append(names, VarFiles)
	}
	if s.Results != nil && s.Body.Command != nil {
		names = append(names, VarResults)
	}
	if inStep {
		names = append(names, VarStep, VarPartition, VarPartitions, VarTry, VarOutput, VarInputs)
	}
	variables := Variables{}
	for _, name := range names {
		variables[name] = "1"
	}
	return variables
}
