package alert

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"taierd/internal/alert/policy"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/forecast"
	"taierd/internal/job"
	"taierd/internal/store"
	"taierd/internal/words"
)

func (w *Watcher) watchDeadlines(ctx context.Context, now time.Time, f *forecast.Forecast) error {
	missed, err := w.Store.UntoldMisses(ctx)
	if err != nil {
		return err
	}
	if err := w.tellDeadlines(ctx, now, apitypes.DeadlineMissed, missed, f); err != nil {
		return err
	}
	if err := w.clearWarnings(ctx, f); err != nil {
		return err
	}
	if err := w.closeDeadlineIncidents(ctx, now); err != nil {
		return err
	}

	var atRisk []job.ID
	for id, outlook := range f.Deadlines {
		if outlook.AtRisk() {
			atRisk = append(atRisk, id)
		}
	}
	if atRisk == nil {
		return nil
	}
	unwarned, err := w.Store.DeadlinesAhead(ctx, atRisk, true)
	if err != nil {
		return err
	}
	return w.tellDeadlines(ctx, now, apitypes.DeadlineAtRisk, unwarned, f)
}

// clearWarnings lets the deadlines that were called at risk, and are safe now, be warned of again.
func (w *Watcher) clearWarnings(ctx context.Context, f *forecast.Forecast) error {
	// A forecast from just after a warning may have been begun before its cause.
	before := f.Now.Time().Add(-time.Minute)
	warned, err := w.Store.WarnedBefore(ctx, before)
	if err != nil {
		return err
	}
	safe := slices.DeleteFunc(warned, func(id job.ID) bool { return !f.OnTime(id) })
	return w.Store.ClearWarnings(ctx, safe, before)
}

// closeDeadlineIncidents tells those who heard of a risk that it has passed. A miss has an alert of its own.
func (w *Watcher) closeDeadlineIncidents(ctx context.Context, now time.Time) error {
	ended, err := w.Store.EndedDeadlineIncidents(ctx)
	if err != nil {
		return err
	}
	for _, incident := range ended {
		var recovery *store.Outgoing
		if met, recovered := incident.Recovered(); recovered {
			recovery = new(w.finish(deadlinesMetAlert(incident, met).to(incident.Topic, incident.Channels), now))
			recovery.Incident = incident.Name
		}
		if err := w.Store.CloseDeadlineIncident(ctx, incident, recovery); err != nil {
			return err
		}
	}
	return nil
}

func deadlinesMetAlert(incident policy.DeadlineIncident, met []policy.WarnedDeadline) *draft {
	d := &draft{Alert: apitypes.Alert{Key: "recovered-" + incident.Name, Event: apitypes.Recovered, DeadlineCount: len(met)}}
	switch len(met) {
	case 0:
		d.Title = "The deadlines that were at risk have ended"
		d.say("Their jobs were skipped, frozen or removed.")
	case 1:
		d.Title = met[0].Name() + " met its deadline"
	default:
		d.Title = fmt.Sprintf("%d deadlines that were at risk were met", len(met))
	}
	if len(met) > 0 {
		d.Job = &apitypes.AlertJob{ID: met[0].JobID, Task: met[0].Task, ScheduledAt: met[0].ScheduledAt, Timezone: met[0].Timezone}
		d.sayOwner(met[0].Owner)
	}
	for _, deadline := range met[:min(len(met), mostDeadlines)] {
		spare := cycle.Duration(deadline.DeadlineAt.Sub(*deadline.SucceededAt).Truncate(time.Second))
		d.say("%s succeeded with %s to spare.", deadline.Name(), spare)
		d.Deadlines = append(d.Deadlines, deadline.DeadlineRisk)
	}
	if ahead := len(incident.Deadlines) - len(met); ahead > 0 {
		d.say("The forecast has %s more on time.", words.Count(ahead, "deadline"))
	}
	return d
}

// tellDeadlines raises one alert for each root cause. The deadlines of a cause that has had one within Repeat wait,
// and are told together.
func (w *Watcher) tellDeadlines(
	ctx context.Context, now time.Time, event apitypes.Event, deadlines []apitypes.DeadlineRisk, f *forecast.Forecast,
) error {
	if len(deadlines) == 0 {
		return nil
	}
	told, err := w.Store.TopicsSince(ctx, now.Add(-w.Repeat))
	if err != nil {
		return err
	}
	for _, group := range policy.GroupByCause(deadlines, f) {
		topic := fmt.Sprint(event, " ", group.Cause(), " ", group.Channels)
		if told[topic] {
			continue
		}
		isOfRootsTeam := w.seesTeamOf(group.Root.Task)
		a := deadlineAlert(event, group, f.ShownTo(isOfRootsTeam)).to(topic, group.Channels)
		w.addOutline(&a, group.Root.Task, group.ChannelsOf(isOfRootsTeam), func() *draft {
			return deadlineAlert(event, group, f.ShownTo(seesNone))
		})
		for _, name := range slices.Compact([]string{group.Root.Task, group.Deadlines[0].Task}) {
			if err := w.addNotes(ctx, &a, name, group.ChannelsOf(w.seesTeamOf(name))); err != nil {
				return err
			}
		}
		if err := w.Store.RaiseDeadlines(ctx, w.finish(a, now), group.Deadlines); err != nil {
			return err
		}
	}
	return nil
}

func deadlineAlert(event apitypes.Event, group *policy.DeadlineGroup, f *forecast.Forecast) *draft {
	const pathSteps = 6
	first := group.Deadlines[0]
	key := fmt.Sprintf("%s-%d-%d-%d", event, first.JobID, first.DeadlineAt.Unix(), first.Warnings)
	d := &draft{Alert: apitypes.Alert{Key: key, Event: event, Title: deadlineTitle(event, group), Job: &group.Root}}
	d.sayOwner(first.Owner)
	if seen := f.Deadline(first.JobID, pathSteps); seen != nil {
		d.RestartBy = seen.RestartBy
		d.Awaited = seen.Awaited
		d.ComeBy = seen.ComeBy
		d.say("Critical path: %s", describePath(seen))
	}
	heading := "At risk"
	if event == apitypes.DeadlineMissed {
		heading = "Missed"
	}
	d.sayDeadlines(heading, group.Deadlines, f)
	d.say("\n`taierd why %d` says what holds it up.", group.Root.ID)
	return d
}

func deadlineTitle(event apitypes.Event, group *policy.DeadlineGroup) string {
	behind := group.Root.Name()
	if group.Queue != "" {
		behind = group.Cause()
	}
	count, missed := len(group.Deadlines), event == apitypes.DeadlineMissed
	switch {
	case count == 1 && missed:
		return group.Deadlines[0].Name() + " missed its deadline"
	case count == 1:
		return group.Deadlines[0].Name() + " is at risk of missing its deadline"
	case missed:
		return fmt.Sprintf("%d deadlines were missed, behind %s", count, behind)
	}
	return fmt.Sprintf("%d deadlines are at risk, behind %s", count, behind)
}

func describePath(d *forecast.Deadline) string {
	var steps []string
	for i, step := range d.Path {
		if i == len(d.Path)/2 && d.PathLength > len(d.Path) {
			steps = append(steps, fmt.Sprintf("(%d more)", d.PathLength-len(d.Path)))
		}
		steps = append(steps, fmt.Sprintf("%s (%s)", step.Task, step.Status))
	}
	return strings.Join(steps, ", then ")
}
