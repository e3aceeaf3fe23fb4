package dolphin

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer/workflow"
)

// runSettings returns those that its schedule gives each run.
func (d *definition) runSettings() schedule {
	if d.schedule == nil {
		return schedule{}
	}
	return *d.schedule
}

// readSchedule returns why a person must give the workflow its schedule, if one must.
func (c *converter) readSchedule(root *instance) error {
	w := root.workflow
	w.Timing.Timezone = c.Zone
	s := root.schedule
	if s == nil {
		return nil
	}
	if s.Timezone != "" {
		zone, err := cycle.LoadZone(s.Timezone)
		if err != nil {
			return errSchedule.With(fmt.Sprintf("its zone is %.100s", s.Timezone))
		}
		w.Timing.Timezone = zone
	}
	if w.Timing.Timezone.IsZero() {
		return errSchedule.With("it names no zone; give the servers' as --timezone")
	}
	const quartzFields = 6
	cron, err := cycle.ParseCron(s.Crontab)
	if err != nil || len(strings.Fields(s.Crontab)) < quartzFields {
		return errSchedule.With(fmt.Sprintf("%.100q is no cron expression of Quartz", s.Crontab))
	}
	start, startErr := time.ParseInLocation(time.DateTime, s.StartTime, w.Timing.Timezone.Location())
	end, endErr := time.ParseInLocation(time.DateTime, s.EndTime, w.Timing.Timezone.Location())
	if startErr != nil || endErr != nil {
		return errSchedule.With(fmt.Sprintf("it runs from %.30q to %.30q", s.StartTime, s.EndTime))
	}
	w.Timing.Schedule = []cycle.Cron{cron}
	w.IsPaused = root.ReleaseState != online || s.ReleaseState != online
	c.limitRuns(w, start, end)
	if workflow.MeetsClockChange(w.Timing, c.Now) {
		w.Differs(differsClockChange)
	}
	return nil
}

func (c *converter) limitRuns(w *workflow.Workflow, start, end time.Time) {
	times := workflow.Endless(w.Timing)
	if first := times.Next(start, 1); len(first) > 0 {
		start = first[0]
	}
	const yearsThatMeanNever = 50 // the form demands an end, and offers one in 100 years
	if end.After(c.Now.AddDate(yearsThatMeanNever, 0, 0)) {
		end = time.Time{}
	} else if last, found := times.Before(end.Add(time.Second)); found {
		end = last
	}
	w.LimitRuns(start, end)
}

// serverZone is the one in which the dates and the windows of a workflow's tasks are worked out.
func (o Options) serverZone(w *workflow.Workflow) cycle.Zone {
	return cmp.Or(o.Zone, w.Timing.Timezone)
}
