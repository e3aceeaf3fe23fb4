package alert

import (
	"fmt"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/forecast"
	"taierd/internal/store"
	"taierd/internal/words"
)

// A title holds only names, which are safe in a header. A key is the same whichever node words the alert.

// mostDeadlines is how many an alert names. It counts the rest.
const mostDeadlines = 10

// draft is an alert whose text is being written.
type draft struct {
	store.Alert
	lines []string
}

func (d *draft) say(format string, args ...any) {
	d.lines = append(d.lines, fmt.Sprintf(format, args...))
}

func (d *draft) done() store.Outgoing {
	if d.Text, d.Link = strings.TrimSpace(strings.Join(d.lines, "\n")), "/cluster"; d.Job != nil {
		d.Link = fmt.Sprint("/jobs/", d.Job.ID)
	}
	return store.Outgoing{Alert: d.Alert}
}

func stamp(zone cycle.Zone, at time.Time) string {
	return zone.In(at).Format("2006-01-02 15:04:05 MST")
}

func (d *draft) sayOwner(owner string) {
	if d.Owner = owner; owner != "" {
		d.say("Owner: %s", words.Line(owner))
	}
}

func (d *draft) sayDeadlines(heading string, threats []store.Threat, f *forecast.Forecast) {
	if d.DeadlineCount = len(threats); len(threats) == 0 {
		return
	}
	d.say("\n%s:", heading)
	for _, t := range threats[:min(len(threats), mostDeadlines)] {
		line := fmt.Sprintf("  %s, due %s", t.Name(), stamp(t.Timezone, t.DeadlineAt))
		if t.Owner != "" && t.Owner != d.Owner {
			line += " (" + words.Line(t.Owner) + ")"
		}
		// A forecast from before a failure would say that all is well.
		if seen := f.Deadline(t.JobID, 0); seen != nil && (d.Event != store.JobFailed || seen.Outlook == forecast.Blocked) {
			t.Forecast = seen.Text
			line += ": " + seen.Text
		}
		d.say("%s", line)
		d.Deadlines = append(d.Deadlines, t)
	}
	if len(threats) > mostDeadlines {
		d.say("  and %d more, which `taierd forecast` lists", len(threats)-mostDeadlines)
	}
}

func failureAlert(i store.Incident, damage store.Damage, f *forecast.Forecast) store.Outgoing {
	d := draft{Alert: store.Alert{
		Key: fmt.Sprintf("failed-%d-%d", i.Failed.ID, i.Failed.Number), Event: store.JobFailed, Title: i.Job.Name() + " failed",
		Job: &i.Job, Log: damage.Log, Failures: i.Failures, Blocked: damage.Blocked,
	}}
	if damage.Blocked > 0 {
		d.Title += ", and blocks " + words.Count(damage.Blocked, "job")
	}
	d.say("Cause: %s", damage.Cause)
	if d.sayOwner(i.Owner); i.Failures > 1 {
		d.say("Its task has failed %d times since its last alert.", i.Failures)
	}
	if startBy := f.StartBy(i.Job.ID); startBy != nil && len(damage.Threats) > 0 {
		if d.RestartBy = startBy; startBy.After(f.Now.Time()) {
			d.say("Rerun it by %s to meet every deadline.", stamp(i.Job.Timezone, *startBy))
		} else {
			d.say("A deadline will be missed even if it is rerun now.")
		}
	}
	d.sayDeadlines("Deadlines at risk", damage.Threats, f)
	if len(damage.Log) > 0 {
		d.say("\nIts last output:\n  %s", strings.Join(damage.Log, "\n  "))
	}
	d.say("\n`taierd rerun %d` runs it again, and then what it blocks.", i.Job.ID)
	return d.done()
}

func recoveryAlert(i store.Incident, blocked int) store.Outgoing {
	d := draft{Alert: store.Alert{
		Key: fmt.Sprintf("recovered-%d-%d", i.Failed.ID, i.Failed.Number), Event: store.Recovered, Title: i.Job.Task + " has recovered",
		Job: &i.Job, Failures: i.Failures, Blocked: blocked,
	}}
	if blocked > 0 {
		d.Title += ", but its failure still blocks " + words.Count(blocked, "job")
	}
	if d.say("%s succeeded.", i.Job.Name()); i.Job.ID != i.Failed.ID {
		d.say("That is a later job than the one that failed, which `taierd why %d` explains.", i.Failed.ID)
	}
	if d.sayOwner(i.Owner); i.Failures > 0 {
		d.say("Its task had %s more since its last alert.", words.Count(i.Failures, "failure"))
	}
	return d.done()
}

func threatAlert(event store.Event, c cause, threats []store.Threat, f *forecast.Forecast) store.Outgoing {
	first, behind := threats[0], c.root.Name()
	if c.queue != "" {
		behind = c.topic()
	}
	d := draft{Alert: store.Alert{Key: fmt.Sprintf("%s-%d-%d-%d", event, first.JobID, first.DeadlineAt.Unix(), first.Warnings), Event: event, Job: &c.root}}
	one, many, heading := "%s is at risk of missing its deadline", "%d deadlines are at risk, behind %s", "At risk"
	if event == store.DeadlineMissed {
		one, many, heading = "%s missed its deadline", "%d deadlines were missed, behind %s", "Missed"
	}
	if d.Title = fmt.Sprintf(one, first.Name()); len(threats) > 1 {
		d.Title = fmt.Sprintf(many, len(threats), behind)
	}
	d.sayOwner(first.Owner)
	if seen := f.Deadline(first.JobID, 6); seen != nil {
		var path []string
		for i, step := range seen.Path {
			if i == len(seen.Path)/2 && seen.PathLength > len(seen.Path) {
				path = append(path, fmt.Sprintf("(%d more)", seen.PathLength-len(seen.Path)))
			}
			path = append(path, fmt.Sprintf("%s (%s)", step.Task, step.Status))
		}
		d.RestartBy = seen.RestartBy
		d.say("Critical path: %s", strings.Join(path, ", then "))
	}
	d.sayDeadlines(heading, threats, f)
	d.say("\n`taierd why %d` says what holds it up.", c.root.ID)
	return d.done()
}

func troubleAlert(t store.Trouble, now time.Time) store.Outgoing {
	d := draft{Alert: store.Alert{Key: fmt.Sprintf("%s-%x-%d", t.Event, t.Subject, t.Since.UnixMilli()), Event: t.Event}}
	var over, text string
	switch t.Event {
	case store.NoMaster:
		d.Title, over = "The cluster has no master", "The cluster has a master again"
		text = "Jobs run on, but no day is built and no edit reaches its jobs. Check ZooKeeper, and the nodes' logs."
	case store.NodeLost:
		d.Title, over = "Node "+t.Subject+" is lost", "Node "+t.Subject+" is back"
		text = "Its lease ran out. The jobs that it ran start again elsewhere " +
			"if their tasks have retries or on_lost: retry, and otherwise fail."
	case store.DiskLow:
		d.Title, over = "Node "+t.Subject+" is short of disk", "Node "+t.Subject+" has enough disk again"
		text = "It runs jobs, but stores no logs, because " + t.Detail + ".\nFree some space, or lower keep_logs and run `taierd purge`."
	case store.BuildPartial:
		d.Title, over = t.Subject+" is only partly built", t.Subject+" is wholly built"
		text = "Tasks that could not be built: " + t.Detail + "\nThe rest run, and these are tried again. `taierd status` lists them."
	default:
		d.Title, over = "The build of "+t.Subject+" is overdue", t.Subject+" is built"
		text = "None of its jobs can run until it is built. `taierd status` shows the master and the builds."
	}
	if t.Over {
		text = fmt.Sprintf("That ends this, after %s: %s.", cycle.Duration(now.Sub(t.Since).Round(time.Second)), d.Title)
		d.Key, d.Event, d.Title = "recovered-"+d.Key, store.Recovered, over
	}
	d.say("%s", text)
	return d.done()
}

// digest makes one message of many, for channels that people read.
func digest(deliveries []store.Delivery) store.Alert {
	first := deliveries[0].Alert
	d := store.Alert{Key: fmt.Sprintf("%s-and-%d", first.Key, len(deliveries)-1), Event: first.Event, At: first.At}
	d.Title = fmt.Sprintf("%d alerts, the first: %s", len(deliveries), first.Title)
	d.Text, d.Link = first.Text+"\n"+first.Link+"\n\nThe others:", ""
	for _, other := range deliveries[1:] {
		d.Text += fmt.Sprintf("\n%s %s", other.Alert.Title, other.Alert.Link)
	}
	return d
}
