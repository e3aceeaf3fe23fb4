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
}

func (c *planCommand) Run(ctx context.Context, inv *invocation) error {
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
	err = show(inv, plan, func(w io.Writer) { printPlan(w, plan) })
	inv.warnAboutTasks(files.Place(plan.Warnings)) // last, where they are seen
	return err
}

func printPlan(w io.Writer, plan apitypes.ApplyPlan) {
	var added, rewired, dropped int
	for _, taskPlan := range plan.Tasks {
		printTaskPlan(w, taskPlan)
		added += taskPlan.Added.Count
		rewired += taskPlan.Rewired.Count
		dropped += taskPlan.Dropped.Count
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
	printTeamChanges(w, plan.ApplyResult)
	fmt.Fprintf(w, "Tasks: %d to add, %d to change, %d to remove, %d unchanged.\n",
		len(plan.Added), len(plan.Changed), len(plan.Removed), plan.Unchanged)
	fmt.Fprintf(w, "Built jobs: %d to add, %d to rewire, %d to drop.\n", added, rewired, dropped)
	printAffected(w, plan.Affects)
	printBlocked(w, plan.Blocked, "If the new tasks' earlier work was done elsewhere, apply with --assume-done.")
	if !plan.Empty() {
		fmt.Fprintf(w, "To apply it only if nothing has changed since, give --if-revision %d.\n", plan.Revision)
	}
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
