package airflow

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer/workflow"
)

const day = 24 * time.Hour

// readDelta reads a timetable of a fixed amount of real time.
func (c *converter) readDelta(d *dag, written value) error {
	length, isFixed := written.number()
	if !isFixed || length < 1 {
		return errTimetable.With("its interval is " + string(written.raw))
	}
	every := time.Duration(seconds(length))
	if d.hasIntervals {
		d.lag = every
	}
	anchor := d.anchor()
	timing := &d.workflow.Timing
	switch {
	case !d.firstDate.IsZero() && countFrom(timing, timing.Timezone.Day(d.firstDate), every, anchor, c.Now):
	case day%every == 0 && every%time.Minute == 0:
		*timing = cycle.Timing{Timezone: cycle.UTC, Schedule: dailyCrons(every, anchor)}
	case every == 7*day:
		weekly := cronOf(fmt.Sprintf("%d %d * * %d", anchor.Minute(), anchor.Hour(), anchor.Weekday()))
		*timing = cycle.Timing{Timezone: cycle.UTC, Schedule: []cycle.Cron{weekly}}
	default:
		return c.searchStart(d, every, anchor)
	}
	return nil
}

// anchor returns one of the times of a delta timetable.
func (d *dag) anchor() time.Time {
	anchor := d.firstDate
	if !d.catchesUp() || anchor.IsZero() {
		d.workflow.Differs(differsPhase)
		if d.hasIntervals || anchor.IsZero() { // Airflow rounds those
			anchor = time.Unix(0, 0)
		}
	}
	if d.NextRun != nil {
		anchor = *d.NextRun
	}
	if anchor.Second() != 0 {
		d.workflow.Differs(differsSeconds)
	}
	return anchor.UTC().Truncate(time.Minute)
}

// countFrom makes a timing an interval that counts from a day, if that gives the anchor.
func countFrom(timing *cycle.Timing, start cycle.Day, every time.Duration, anchor, now time.Time) bool {
	followsCalendar := every%day == 0 && len(workflow.ClockChanges(timing.Timezone, now)) > 0
	if followsCalendar || anchor.Sub(timing.Timezone.Start(start))%every != 0 {
		return false
	}
	text := cycle.Duration(every).String()
	if every%day == 0 {
		text = fmt.Sprint(int(every/day), "d")
	}
	cron, err := cycle.ParseCron("@every " + text)
	if err != nil {
		return false
	}
	timing.Schedule = []cycle.Cron{cron}
	timing.Start = &start
	return true
}

// searchStart looks for an earlier day from whose beginning the interval counts.
func (c *converter) searchStart(d *dag, every time.Duration, anchor time.Time) error {
	const mostDays = 400
	latest := c.Now
	if !d.firstDate.IsZero() {
		latest = d.firstDate
	}
	for _, zone := range []cycle.Zone{d.workflow.Timing.Timezone, cycle.UTC} {
		for back := range cycle.Day(mostDays) {
			if timing := (cycle.Timing{Timezone: zone}); countFrom(&timing, zone.Day(latest)-back, every, anchor, c.Now) {
				d.workflow.Timing = timing
				return nil
			}
		}
	}
	return errTimetable.With(fmt.Sprintf("every %s from %s", cycle.Duration(every), anchor.Format(time.RFC3339)))
}

// dailyCrons lists the times of day in UTC, with one cron for the minutes that share their hours.
func dailyCrons(every time.Duration, anchor time.Time) (crons []cycle.Cron) {
	hoursOf := map[int][]string{}
	for at := anchor.Sub(anchor.Truncate(day)) % every; at < day; at += every {
		minute := int(at % time.Hour / time.Minute)
		hoursOf[minute] = append(hoursOf[minute], strconv.Itoa(int(at/time.Hour)))
	}
	minutesOf := map[string][]string{}
	for _, minute := range slices.Sorted(maps.Keys(hoursOf)) {
		hours := strings.Join(hoursOf[minute], ",")
		if len(hoursOf[minute]) == 24 {
			hours = "*"
		}
		minutesOf[hours] = append(minutesOf[hours], strconv.Itoa(minute))
	}
	for _, hours := range slices.Sorted(maps.Keys(minutesOf)) {
		crons = append(crons, cronOf(strings.Join(minutesOf[hours], ",")+" "+hours+" * * *"))
	}
	return crons
}

// cronOf takes an expression that was made here, of numbers that are in range.
func cronOf(text string) cycle.Cron {
	cron, _ := cycle.ParseCron(text)
	return cron
}
