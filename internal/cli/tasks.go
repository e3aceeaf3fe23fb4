package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"

	"taierd/internal/api"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/words"
)

type tasksCommand struct {
	Pattern string `arg:"" optional:"" help:"Only those that it fits, with * and ?."`
}

func (c *tasksCommand) Run(ctx context.Context, s *session, server *client) error {
	header := []string{"TASK", "VERSION", "SCHEDULE", "TIMEZONE", "QUEUE", "OWNER", "DEPENDS"}
	return showAll(s, list[store.StoredTask](ctx, server, "/tasks", url.Values{"task": {c.Pattern}}), header, func(t store.StoredTask) []string {
		var schedules, parents []string
		for _, cron := range t.Schedule {
			schedules = append(schedules, cron.String())
		}
		for _, d := range t.Depends {
			parents = append(parents, d.Task)
		}
		schedule := cmp.Or(strings.Join(schedules, "; "), "by hand")
		if t.Frozen {
			schedule += " (frozen)"
		}
		return []string{
			t.Name, strconv.Itoa(t.Version), schedule, t.Timezone.String(),
			t.Queue, cmp.Or(t.Owner, "-"), strings.Join(parents, " "),
		}
	})
}

type taskArgument struct {
	Task string `arg:"" complete:"task" help:"The task's name."`
}

func (a taskArgument) path() string { return "/tasks/" + url.PathEscape(a.Task) }

type versionsCommand struct {
	taskArgument
}

func (c *versionsCommand) Run(ctx context.Context, s *session, server *client) error {
	header := []string{"VERSION", "APPLIED AT", "BY", "COMMIT", "CHANGED"}
	return showAll(s, list[store.Version](ctx, server, c.path()+"/versions", url.Values{}), header, func(v store.Version) []string {
		var changed []string
		for _, d := range v.Changes {
			changed = append(changed, d.Field)
		}
		if v.Removed {
			changed = []string{"(removed)"}
		} else if v.Version == 1 {
			changed = []string{"(added)"}
		}
		return []string{strconv.Itoa(v.Version), stamp(v.Spec.Timezone, v.AppliedAt), v.Actor, cmp.Or(v.Commit, "-"), cmp.Or(strings.Join(changed, " "), "-")}
	})
}

type diffCommand struct {
	taskArgument
	From uint `arg:"" optional:"" help:"A version. The default is the one before the newest."`
	To   uint `arg:"" optional:"" help:"Another. The default is the newest."`
}

func (c *diffCommand) Run(ctx context.Context, s *session, server *client) error {
	diff, err := get[store.Comparison](ctx, server, fmt.Sprintf("%s/diff?from=%d&to=%d", c.path(), c.From, c.To))
	if err != nil {
		return err
	}
	return show(s, diff, func(w io.Writer) {
		fmt.Fprintf(w, "From version %d to %d: %s.\n", diff.From, diff.To, words.Count(len(diff.Changes), "difference"))
		printChanges(w, diff.Changes)
	})
}

type exportCommand struct {
	Tasks   []string `arg:"" optional:"" name:"task" complete:"task" help:"Names, or patterns with * and ?. The default is all."`
	Version uint     `placeholder:"N" help:"An earlier version of one task."`
}

func (c *exportCommand) Run(ctx context.Context, s *session, server *client) error {
	query := url.Values{"task": {strings.Join(c.Tasks, ",")}, "version": {fmt.Sprint(c.Version)}}
	set, err := get[task.Set](ctx, server, "/export?"+query.Encode())
	if err != nil {
		return err
	}
	for i := range set.Tasks {
		set.Tasks[i].Source = "" // no key of a task file
	}
	if s.JSON {
		return encodeJSON(s.out, set)
	}
	return taskfile.WriteYAML(s.out, set)
}

type rollbackCommand struct {
	taskArgument
	Version int `arg:"" help:"As versions lists them."`
}

func (c *rollbackCommand) Run(ctx context.Context, s *session, server *client) error {
	if c.Version < 1 {
		return usageError{errors.New("versions count from 1")}
	}
	applied, err := post[store.Applied](ctx, server, c.path()+"/rollback", api.RollbackRequest{Version: c.Version})
	if refusal, ok := errors.AsType[*api.ProblemDetails](err); ok && refusal.Errors != nil {
		return refusal.Errors
	} else if err != nil {
		return err
	}
	s.warn(applied.Warnings)
	return show(s, applied, func(w io.Writer) { printApplied(w, applied) })
}

type freezeCommand struct {
	Tasks []string `arg:"" name:"task" complete:"task" help:"Names, or patterns with * and ?."`
}

type unfreezeCommand struct {
	freezeCommand
}

func (c *freezeCommand) Run(ctx context.Context, s *session, server *client) error {
	return c.run(ctx, s, server, "/freeze", "frozen")
}

func (c *unfreezeCommand) Run(ctx context.Context, s *session, server *client) error {
	return c.run(ctx, s, server, "/unfreeze", "unfrozen")
}

func (c *freezeCommand) run(ctx context.Context, s *session, server *client, path, state string) error {
	done, err := post[store.Frozen](ctx, server, path, api.FreezeRequest{Tasks: c.Tasks})
	if err != nil {
		return err
	}
	for _, warning := range done.Warnings {
		fmt.Fprintln(s.log, "warning:", warning)
	}
	return show(s, done, func(w io.Writer) {
		for _, name := range done.Changed {
			fmt.Fprintln(w, name, "is now", state)
		}
		for _, name := range done.Unchanged {
			fmt.Fprintln(w, name, "was", state, "already")
		}
	})
}
