package cli

import (
	"context"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"taierd/internal/access"
	"taierd/internal/client"
	"taierd/internal/job"
)

// valueKind says which values a flag or an argument takes. Its struct tag gives it, as in complete:"task".
type valueKind string

const (
	roleValue     valueKind = "role"
	statusValue   valueKind = "status"
	taskValue     valueKind = "task"
	jobValue      valueKind = "job"
	backfillValue valueKind = "backfill"
	nodeValue     valueKind = "node"
	teamValue     valueKind = "team"
	tagValue      valueKind = "tag"
	queueValue    valueKind = "queue"
)

// completionTimeout is how long a press of Tab may wait for the server.
const completionTimeout = 2 * time.Second

func (inv *invocation) completeValue(value *kong.Value, unfinished string) []string {
	kind := valueKind(value.Tag.Get("complete"))
	switch {
	case value.Enum != "":
		return value.EnumSlice()
	case value.Flag != nil && value.Flag.PlaceHolder == "DAY":
		return []string{"yesterday", "today", "tomorrow"}
	case kind == roleValue:
		return toStrings(access.Roles)
	case kind == statusValue:
		return toStrings(job.Statuses)
	}

	server, err := inv.connect()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), completionTimeout)
	defer cancel()
	switch kind {
	case taskValue:
		return completeTasks(ctx, server)
	case jobValue:
		return completeJobs(ctx, server, unfinished)
	case backfillValue:
		return completeBackfills(ctx, server)
	case nodeValue:
		return completeNodes(ctx, server)
	case teamValue:
		return completeTeams(ctx, server)
	case tagValue:
		tags, _ := server.Tags(ctx)
		return tags
	case queueValue:
		return completeQueues(ctx, server)
	}
	return nil
}

func completeTasks(ctx context.Context, server *client.Client) []string {
	var names []string
	for name, err := range server.TaskNames(ctx) {
		if err != nil {
			break
		}
		names = append(names, name)
	}
	return names
}

// completeJobs offers yesterday only once the @ is typed, so that a task's name completes to one job.
func completeJobs(ctx context.Context, server *client.Client, unfinished string) []string {
	var names []string
	for _, taskName := range completeTasks(ctx, server) {
		names = append(names, taskName+"@today")
		if strings.Contains(unfinished, "@") {
			names = append(names, taskName+"@yesterday")
		}
	}
	return names
}

func completeBackfills(ctx context.Context, server *client.Client) []string {
	var names []string
	for backfill, err := range server.Backfills(ctx) {
		if err != nil {
			break
		}
		names = append(names, backfill.Name)
	}
	return names
}

func completeNodes(ctx context.Context, server *client.Client) []string {
	status, err := server.Status(ctx)
	if err != nil {
		return nil
	}
	var names []string
	for _, node := range status.Nodes {
		names = append(names, node.Name)
	}
	return names
}

func completeQueues(ctx context.Context, server *client.Client) (names []string) {
	status, _ := server.Status(ctx)
	for _, queue := range status.Queues {
		names = append(names, queue.Name)
	}
	return names
}

func completeTeams(ctx context.Context, server *client.Client) []string {
	var names []string
	for team, err := range server.Teams(ctx) {
		if err != nil {
			break
		}
		names = append(names, string(team.Name))
	}
	return names
}
