package cli

import (
	"context"
	"strconv"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/job"
)

// partitionFlags pick some of the tries at a job's partitions.
type partitionFlags struct {
	Step      string `placeholder:"NAME" help:"A step of the job."`
	Partition string `placeholder:"KEY" help:"A partition's key."`
}

func (f partitionFlags) picksPartition() bool { return f.Step != "" || f.Partition != "" }

type partitionsCommand struct {
	jobArgument
	partitionFlags
	Outcome string `placeholder:"OUTCOME" help:"${outcome_help}"`
}

func (c *partitionsCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	filter := client.StageTaskFilter{Step: c.Step, Partition: c.Partition, Outcome: job.Outcome(c.Outcome)}
	return showList(inv, server.StageTasks(ctx, c.Job, filter), tryHeader, tryRow)
}

var tryHeader = []string{"STAGE", "STEPS", "PARTITION", "TRY", "VERSION", "NODE", "TOOK", "OUTCOME", "CAUSE"}

func tryRow(try apitypes.StageTask) []string {
	outcome := string(try.Outcome)
	if try.Discarded {
		outcome += " (discarded)"
	}
	return []string{
		strconv.Itoa(try.Stage),
		strings.Join(try.Steps, ","),
		string(try.Partition),
		strconv.Itoa(try.Attempt),
		strconv.Itoa(try.Version),
		try.Node,
		formatElapsed(&try.StartedAt, try.EndedAt),
		outcome,
		orDash(try.Cause),
	}
}
