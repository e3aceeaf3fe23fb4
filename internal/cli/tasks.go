package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/taskfile"
)

type taskArgument struct {
	Task string `arg:"" complete:"task" help:"The task's name."`
}

type tasksCommand struct {
	Pattern string `arg:"" optional:"" help:"Only those that it fits, with * and ?."`
}

func (c *tasksCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	return showList(inv, server.Tasks(ctx, c.Pattern), taskHeader, taskRow)
}

var taskHeader = []string{"TASK", "VERSION", "SCHEDULE", "TIMEZONE", "QUEUE", "OWNER", "DEPENDS"}

func taskRow(stored apitypes.StoredTask) []string {
	var crons []string
	for _, cron := range stored.Schedule {
		crons = append(crons, cron.String())
	}
	schedule := joinOr(crons, "; ", "by hand")
	if stored.Frozen {
		schedule += " (frozen)"
	}
	var parents []string
	for _, dependency := range stored.Depends {
		parents = append(parents, dependency.Task)
	}
	return []string{
		stored.Name,
		strconv.Itoa(stored.Version),
		schedule,
		stored.Timezone.String(),
		stored.Queue,
		cmp.Or(stored.Owner, "-"),
		strings.Join(parents, " "),
	}
}

type exportCommand struct {
	Tasks   []string `arg:"" optional:"" name:"task" complete:"task" help:"Names, or patterns with * and ?. The default is all."`
	Version uint     `placeholder:"N" help:"An earlier version of one task."`
}

func (c *exportCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	set, err := server.Export(ctx, c.Tasks, c.Version)
	if err != nil {
		return err
	}
	for i := range set.Tasks {
		set.Tasks[i].Source = "" // a task file has no such key
	}
	if inv.JSON {
		return printJSON(inv.stdout, set)
	}
	return taskfile.WriteYAML(inv.stdout, set)
}
