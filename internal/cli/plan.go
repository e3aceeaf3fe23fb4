package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/task"
	"taierd/internal/words"
)

type planCommand struct {
	definitionFlags
	Strict   bool `help:"Fail on a warning too."`
	Markdown bool `help:"Print it as Markdown, for a comment on a pull request."`
}

func (c *planCommand) Run(ctx context.Context, inv *invocation) error {
	if c.Markdown && inv.JSON {
		return newUsageError("--markdown and --json cannot go together")
	}
	files, err := c.load()
	if err != nil {
		return err
	}
	server, err := inv.connect()
	if err != nil {
		return err
	}
	definitions := c.definitions(files)
	if definitions.Contents, err = contentsToCompare(ctx, server, &files.Code); err != nil {
		return err
	}
	plan, err := server.Plan(ctx, definitions)
	if problems := taskProblems(err); problems != nil {
		return files.Place(problems)
	}
	if err != nil {
		return err
	}
	warnings := files.Place(slices.Clone(plan.Warnings))
	err = show(inv, plan, func(w io.Writer) {
		if c.Markdown {
			printPlanAsMarkdown(w, plan, warnings)
			return
		}
		printPlan(w, plan)
		if !plan.Empty() {
			fmt.Fprintf(w, "To apply it only if nothing has changed since, give --if-revision %d.\n", plan.Revision)
		}
	})
	inv.warnAboutTasks(warnings) // last, where they are seen
	if err == nil && c.Strict && len(warnings) > 0 {
		return errStrict
	}
	return err
}

func printPlan(w io.Writer, plan apitypes.ApplyPlan) {
	printPlannedChanges(w, plan)
	for _, total := range planTotals(plan) {
		fmt.Fprintln(w, total)
	}
	printConsequences(w, plan)
	printSection(w, "Deadlines up to tomorrow", deadlineLines(plan))
}

func planTotals(plan apitypes.ApplyPlan) []string {
	var added, rewired, dropped int
	for _, taskPlan := range plan.Tasks {
		added += taskPlan.Added.Count
		rewired += taskPlan.Rewired.Count
		dropped += taskPlan.Dropped.Count
	}
	const tasks = "Tasks: %d to add, %d to change, %d to remove, %d unchanged."
	return []string{
		fmt.Sprintf(tasks, len(plan.Added), len(plan.Changed), len(plan.Removed), plan.Unchanged),
		fmt.Sprintf("Built jobs: %d to add, %d to rewire, %d to drop.", added, rewired, dropped),
	}
}

func printConsequences(w io.Writer, plan apitypes.ApplyPlan) {
	printAffected(w, plan.Affects)
	printBlocked(w, plan.Blocked, "If the new tasks' earlier work was done elsewhere, apply with --assume-done.")
}

// deadlineLines has one sentence for each task: that of its worst deadline.
func deadlineLines(plan apitypes.ApplyPlan) (lines []string) {
	const mostListed = 20
	listed := map[string]bool{}
	others := plan.DeadlineCount - len(plan.Deadlines)
	for _, change := range plan.Deadlines {
		switch {
		case listed[change.Task]:
		case len(lines) == mostListed:
			others++
		default:
			listed[change.Task] = true
			lines = append(lines, change.Text+".")
		}
	}
	if others > 0 {
		lines = append(lines, fmt.Sprintf("%d more change too; --json lists up to 1,000.", others))
	}
	for _, note := range plan.DeadlineNotes {
		lines = append(lines, "Note: "+note+".")
	}
	return lines
}

func printPlannedChanges(w io.Writer, plan apitypes.ApplyPlan) {
	for _, taskPlan := range plan.Tasks {
		printTaskPlan(w, taskPlan)
	}
	for _, limit := range plan.Limits {
		queue := limit.Field
		fmt.Fprintln(w, "set queue", queue)
		printDifferences(w, []task.Difference{{Field: "limit", From: limit.From, To: limit.To}})
	}
	for _, name := range plan.Calendars {
		fmt.Fprintln(w, "set calendar", name)
		if i := slices.IndexFunc(plan.CalendarPlans, func(c apitypes.CalendarPlan) bool { return c.Name == name }); i >= 0 {
			printDates(w, "adds", plan.CalendarPlans[i].Added)
			printDates(w, "removes", plan.CalendarPlans[i].Removed)
		}
	}
	printRemovals(w, "remove", plan.ApplyResult)
	printTeamChanges(w, plan.ApplyResult)
}

func printDates(w io.Writer, verb string, days []cycle.Day) {
	const mostListed = 30
	if len(days) > 0 {
		fmt.Fprintf(w, "  %s %s: %s\n", verb, words.Count(len(days), "date"), words.List(toStrings(days), mostListed))
	}
}

func printTaskPlan(w io.Writer, plan apitypes.TaskPlan) {
	fmt.Fprintln(w, plan.Action, plan.Name)
	printDifferences(w, plan.Changes)
	printFileChanges(w, plan.Files)
	if plan.FilesAs != "" {
		fmt.Fprintf(w, "  its files change as those of %s do\n", plan.FilesAs)
	}
	if len(plan.Next) > 0 {
		fmt.Fprintf(w, "  next: %s (%s)\n", formatScheduledTimes(plan.Timezone, plan.Next), plan.Timezone)
	}
	printAffectedJobs(w, "adds", plan.Timezone, plan.Added)
	printAffectedJobs(w, "rewires", plan.Timezone, plan.Rewired)
	printAffectedJobs(w, "drops", plan.Timezone, plan.Dropped)
	for _, condition := range plan.Wait {
		fmt.Fprintln(w, "  next job: waits for", printable(condition))
	}
	for _, note := range plan.Notes {
		fmt.Fprintln(w, "  next job:", note)
	}
}

func printAffectedJobs(w io.Writer, verb string, zone cycle.Zone, jobs apitypes.FireTimes) {
	if jobs.Count == 0 {
		return
	}
	times := formatScheduledTimes(zone, jobs.First)
	if jobs.Count > len(jobs.First) {
		times += ", ..."
	}
	fmt.Fprintf(w, "  %s %s: %s\n", verb, words.Count(jobs.Count, "job"), times)
}

// formatScheduledTimes writes local times, with their seconds only where those are not 0.
func formatScheduledTimes(zone cycle.Zone, times []time.Time) string {
	var texts []string
	for _, t := range times {
		text := zone.In(t).Format("2006-01-02T15:04:05")
		texts = append(texts, strings.TrimSuffix(text, ":00"))
	}
	return strings.Join(texts, ", ")
}
