package alert

import (
	"fmt"
	"strings"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/forecast"
	"taierd/internal/store"
	"taierd/internal/words"
)

// mostDeadlines is how many an alert names. It counts the rest.
const mostDeadlines = 10

// draft is an alert whose text is being written. Its title holds only names, which are safe in a header.
// Its key is the same whichever node writes it.
type draft struct {
	apitypes.Alert
	lines []string
}

func (d *draft) say(format string, args ...any) {
	d.lines = append(d.lines, fmt.Sprintf(format, args...))
}

// to completes the alert, for some channels. Alerts of one topic keep their order.
func (d *draft) to(topic string, channels []string) store.Outgoing {
	d.Text = strings.TrimSpace(strings.Join(d.lines, "\n"))
	d.Link = "/cluster"
	if d.Job != nil {
		d.Link = fmt.Sprint("/jobs/", d.Job.ID)
	}
	return store.Outgoing{Alert: d.Alert, Topic: topic, Channels: channels}
}

func stamp(zone cycle.Zone, at time.Time) string {
	return zone.In(at).Format("2006-01-02 15:04:05 MST")
}

func (d *draft) sayOwner(owner string) {
	d.Owner = owner
	if owner != "" {
		d.say("Owner: %s", words.Line(owner))
	}
}

func (d *draft) sayDeadlines(heading string, deadlines []apitypes.DeadlineRisk, f *forecast.Forecast) {
	d.DeadlineCount = len(deadlines)
	if len(deadlines) == 0 {
		return
	}
	d.say("\n%s:", heading)
	for _, deadline := range deadlines[:min(len(deadlines), mostDeadlines)] {
		line := fmt.Sprintf("  %s, due %s", deadline.Name(), stamp(deadline.Timezone, deadline.DeadlineAt))
		if deadline.Owner != "" && deadline.Owner != d.Owner {
			line += " (" + words.Line(deadline.Owner) + ")"
		}
		// A forecast from before a failure would say that all is well.
		seen := f.Deadline(deadline.JobID, 0)
		if seen != nil && (d.Event != apitypes.JobFailed || seen.Outlook == forecast.Blocked) {
			deadline.Forecast = seen.Text
			line += ": " + seen.Text
		}
		d.say("%s", line)
		d.Deadlines = append(d.Deadlines, deadline)
	}
	if len(deadlines) > mostDeadlines {
		d.say("  and %d more, which `taierd forecast` lists", len(deadlines)-mostDeadlines)
	}
}
