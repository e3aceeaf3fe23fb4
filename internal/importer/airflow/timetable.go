package airflow

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer/workflow"
)

// schedule is what a DAG's timetable comes to. A job's time is when Airflow starts the run: the end of its interval.
type schedule struct {
	// followsLastFire says that a run's logical date is the time of the run before. Otherwise it is lag before its own.
	followsLastFire bool
	lag             time.Duration
	// hasIntervals says that each run's interval ends where the next one's starts.
	hasIntervals bool
	// firstDate and lastDate limit the logical dates. Either is zero if there is no such limit.
	firstDate, lastDate time.Time
	assets              value
	// gate is why a person must give the DAG its schedule, if one must.
	gate   error
	events []string
}

// logicalDate returns that of the run which starts at a time.
func (s schedule) logicalDate(times cycle.Timeline, at time.Time) time.Time {
	if s.followsLastFire {
		last, _ := times.FireBefore(at)
		return last
	}
	return at.Add(-s.lag)
}

func (f fields) time(name string) time.Time {
	if seconds, isSet := f[name].number(); isSet {
		return time.Unix(int64(seconds), 0)
	}
	return time.Time{}
}

// readDates takes the widest of the DAG's and its tasks', as Airflow does.
func (d *dag) readDates() {
	own := fields{"start_date": d.StartDate, "end_date": d.EndDate}
	d.firstDate = own.time("start_date")
	isEndless := false
	for _, op := range d.operators {
		if start := op.time("start_date"); !start.IsZero() && (d.firstDate.IsZero() || start.Before(d.firstDate)) {
			d.firstDate = start
		}
		end := cmp.Or(op.time("end_date"), own.time("end_date"))
		isEndless = isEndless || end.IsZero()
		if end.After(d.lastDate) {
			d.lastDate = end
		}
	}
	if isEndless {
		d.lastDate = time.Time{}
	}
}

func (c *converter) readSchedule(d *dag) {
	d.readDates()
	w := d.workflow
	w.Timing.Timezone, d.gate = zoneOf(d.Timezone, c.Zone)
	if d.gate == nil {
		d.gate = c.readTimetable(d, d.timetable())
	}
	if d.gate != nil {
		w.Timing.Schedule = nil
	}
	if len(w.Timing.Schedule) > 0 {
		d.setDays()
	}
}

// zoneOf reads a name, or an offset in seconds.
func zoneOf(written value, usual cycle.Zone) (cycle.Zone, error) {
	name, isName := written.text()
	if offset, isOffset := written.number(); isOffset && int(offset)%3600 == 0 {
		name = strings.TrimSuffix(fmt.Sprintf("Etc/GMT%+d", -int(offset)/3600), "+0")
	} else if written.isNone() {
		return cmp.Or(usual, cycle.UTC), nil
	} else if !isName {
		name = string(written.raw)
	}
	zone, err := cycle.LoadZone(name)
	if err != nil {
		return cycle.UTC, errTimetable.With("its zone is " + name)
	}
	return zone, nil
}

// timetable also stands for Airflow 2's schedule_interval.
func (d *dag) timetable() value {
	written := d.ScheduleInterval
	wrap := func(kind, field string) value {
		return value{kind: "airflow.timetables." + kind, raw: fmt.Appendf(nil, `{%q: %s}`, field, written.raw)}
	}
	switch text, isText := written.text(); {
	case !d.Timetable.isNone():
		return d.Timetable
	case written.raw == nil: // which was the default
		written.raw = []byte("86400")
	case written.isNone():
		return wrap("simple.NullTimetable", "schedule")
	case text == "@once":
		return wrap("simple.OnceTimetable", "schedule")
	case text == "Dataset":
		return wrap("simple.DatasetTriggeredTimetable", "schedule")
	case isText:
		return wrap("interval.CronDataIntervalTimetable", "expression")
	}
	return wrap("interval.DeltaDataIntervalTimetable", "delta")
}

func (c *converter) readTimetable(d *dag, timetable value) error {
	own, _ := timetable.dict()
	kind := timetable.kind[strings.LastIndex(timetable.kind, ".")+1:]
	if !strings.HasPrefix(timetable.kind, "airflow.timetables.") {
		return errTimetable.With(timetable.kind)
	}
	lag, isFixed := own["interval"].number()
	if !isFixed && !own["interval"].isNone() {
		return errTimetable.With("its interval is a relativedelta")
	}
	d.lag = time.Duration(seconds(lag))
	d.hasIntervals = strings.Contains(kind, "DataInterval")

	switch kind {
	case "NullTimetable":
	case "OnceTimetable":
		d.workflow.Differs(differsOnce)
	case "CronDataIntervalTimetable", "CronTriggerTimetable", "MultipleCronTriggerTimetable":
		d.followsLastFire = d.hasIntervals
		return c.readCrons(d, own)
	case "DeltaDataIntervalTimetable", "DeltaTriggerTimetable":
		return c.readDelta(d, own["delta"])
	case "AssetTriggeredTimetable", "DatasetTriggeredTimetable":
		d.assets = firstSet(own["asset_condition"], own["dataset_condition"], d.DatasetTriggers)
		if d.assets.isNone() {
			return errTimetable.With("it names no asset")
		}
	case "AssetOrTimeSchedule", "DatasetOrTimeSchedule":
		d.workflow.Differs(differsOnlyByTime)
		return c.readTimetable(d, own["timetable"])
	default:
		return errTimetable.With(kind)
	}
	return nil
}

func firstSet(values ...value) value {
	for _, v := range values {
		if v.isSet() {
			return v
		}
	}
	return value{}
}

func (c *converter) readCrons(d *dag, timetable fields) (err error) {
	timing := &d.workflow.Timing
	if timing.Timezone, err = zoneOf(timetable["timezone"], timing.Timezone); err != nil {
		return err
	}
	expressions, _ := decode[[]string](timetable["expressions"])
	if expression, isOne := timetable["expression"].text(); isOne || len(expressions) == 0 {
		expressions = []string{expression}
	}
	for _, expression := range expressions {
		crons, err := readCron(expression)
		if err != nil {
			return errTimetable.With(fmt.Sprintf("%.100q: %v", expression, err))
		}
		timing.Schedule = append(timing.Schedule, crons...)
	}
	if workflow.MeetsClockChange(*timing, c.Now) {
		d.workflow.Differs(differsClockChange)
	}
	return nil
}

// setDays gives a scheduled DAG its start and its end. Airflow's limit the logical dates, and ours the days of the jobs.
func (d *dag) setDays() {
	times := workflow.Endless(d.workflow.Timing)
	runAfter := func(logical time.Time) time.Time {
		switch next := times.Next(logical.Add(time.Second), 1); {
		case d.followsLastFire && len(next) > 0:
			return next[0]
		case d.hasIntervals:
			return logical.Add(d.lag)
		}
		return logical
	}
	var firstRun, lastRun time.Time
	if first := times.Next(d.firstDate, 1); !d.firstDate.IsZero() && len(first) > 0 {
		firstRun = runAfter(first[0])
	}
	if !d.lastDate.IsZero() {
		last, _ := times.Before(d.lastDate.Add(time.Second))
		lastRun = runAfter(cmp.Or(last, d.lastDate))
	}
	d.workflow.LimitRuns(firstRun, lastRun)
}
