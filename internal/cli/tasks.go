package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/client"
)

type taskArgument struct {
	Task string `arg:"" complete:"task" help:"The task's name."`
}

type tasksCommand struct {
	Pattern string `arg:"" optional:"" help:"Only those that it fits, with * and ?."`
	searchFlag
	labelFlags
}

func (c *tasksCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	search := apitypes.TaskSearch{Task: c.Pattern, Text: c.Search, Labels: apitypes.Labels(c.labelFlags)}
	return showList(inv, server.Tasks(ctx, search), taskHeader, taskRow)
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
	for _, dependency := range stored.WithPatterns().Depends {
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
