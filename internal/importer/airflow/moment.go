package airflow

import (
	"maps"
	"slices"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer/workflow"
	"taierd/internal/task/dateexpr"
)

// moment is a datetime of a template, or a date.
type moment struct {
	workflow.Time
	isDate bool
	// lacksTime says that its steps lose its time of day, and hasFraction that it is 999,999 microseconds later.
	lacksTime, hasFraction bool
	// isLocal says that it is in the task's zone. Otherwise it is offset seconds ahead of UTC.
	isLocal bool
	offset  int
}

// logicalMoment returns the logical date of a job's run, or of one that was some runs earlier.
func (d *dag) logicalMoment(runsBack int, prefix string) moment {
	at := workflow.Time{}
	if d.followsLastFire {
		at = at.Then(slices.Repeat([]string{string(dateexpr.PreviousFire)}, runsBack+1)...)
	}
	at = at.Then(string(dateexpr.UTC)).MovedBySeconds(-(runsBack+1)*int(d.lag/time.Second), false)
	return moment{Time: workflow.Time{Prefix: prefix, Base: at.Steps}}
}

func (d *dag) endMoment() moment {
	if !d.followsLastFire && d.lag == 0 {
		return d.logicalMoment(0, "")
	}
	return moment{Time: workflow.Time{Prefix: "end_", Base: []string{string(dateexpr.UTC)}}}
}

// dateNamed returns one of the dates of a template's context, or nil.
func (d *dag) dateNamed(name string) term {
	logical, end := d.logicalMoment(0, ""), d.endMoment()
	switch name {
	case "logical_date", "data_interval_start":
		return logical
	case "data_interval_end":
		return end
	case "run_id":
		if d.workflow.IsScheduled() && d.workflow.Follows == "" {
			if d.isAirflow2 {
				end = logical
			}
			return end.strftime("scheduled__%Y-%m-%dT%H:%M:%S%:z")
		}
	}
	if written := logical.filtered(name); written != nil || !d.isAirflow2 {
		return written
	}

	// Airflow 3 has dropped the rest.
	which, form, _ := strings.Cut(name, "_")
	others := map[string]term{"yesterday": logical.add(span{days: -1}), "tomorrow": logical.add(span{days: 1})}
	if d.hasIntervals {
		others["next"] = end
		others["prev"] = d.logicalMoment(1, "previous_")
	}
	switch other, isKnown := others[which].(moment); {
	case name == "execution_date":
		return logical
	case isKnown && form == "execution_date":
		return other
	case isKnown && strings.HasPrefix(form, "ds"):
		return other.filtered(form)
	}
	return nil
}

// filtered applies one of Airflow's filters, which are also the names of its usual strings.
func (m moment) filtered(name string) term {
	switch name {
	case "ds":
		return m.strftime("%Y-%m-%d")
	case "ds_nodash":
		return m.strftime("%Y%m%d")
	case "ts":
		return m.iso("T")
	case "ts_nodash":
		return m.strftime("%Y%m%dT%H%M%S")
	case "ts_nodash_with_tz":
		return m.strftime("%Y%m%dT%H%M%S%z")
	}
	return nil
}

func (m moment) iso(separator string) dateText {
	if m.isDate {
		return m.strftime("%Y-%m-%d")
	}
	fraction := ""
	if m.hasFraction {
		fraction = ".%f"
	}
	return m.strftime("%Y-%m-%d" + separator + "%H:%M:%S" + fraction + "%:z")
}

var numberFields = map[string]string{"year": "%Y", "month": "%-m", "day": "%-d", "hour": "%-H", "minute": "%-M", "second": "%-S"}

func (m moment) field(name string) term {
	pattern, isNumber := numberFields[name]
	if name == "int_timestamp" {
		pattern, isNumber = "%s", true
	}
	if !isNumber {
		return nil
	}
	number := m.strftime(pattern)
	number.isNumber = true
	return number
}

var periods = []string{"day", "week", "month", "year"}

// call calls a method of pendulum's.
func (m moment) call(name string, c call, zone cycle.Zone, now time.Time) term {
	text, hasText := c.argument(0, "").(words)
	hasText = hasText && c.count() == 1
	length, isSpan := spanOf(c).(span)
	switch {
	case name == "strftime" && hasText:
		return m.strftime(string(text))
	case name == "format" && hasText:
		return m.pendulumFormat(string(text))
	case (name == "start_of" || name == "end_of") && hasText && slices.Contains(periods, string(text)):
		m.Time = m.Then(name + "_" + string(text))
		m.hasFraction = name == "end_of"
		return m
	case (name == "in_timezone" || name == "in_tz") && hasText && !m.isDate:
		return m.in(string(text), zone, now)
	case name == "add" && isSpan:
		return m.add(length)
	case name == "subtract" && isSpan:
		return m.add(length.times(-1))
	case name == "replace" && c.count() == 1 && c.keywords["day"] == term(whole(1)):
		m.Time = m.Then("start_of_month")
		m.lacksTime = true
		return m
	case c.count() > 0:
	case name == "isoformat":
		return m.iso("T")
	case name == "to_date_string":
		return m.strftime("%Y-%m-%d")
	case name == "to_datetime_string":
		return m.strftime("%Y-%m-%d %H:%M:%S")
	case name == "date":
		m.isDate = true
		return m
	}
	return nil
}

// in returns the moment in a zone: the task's own, or any whose clocks do not change.
func (m moment) in(name string, own cycle.Zone, now time.Time) term {
	zone, err := cycle.LoadZone(name)
	if err != nil || m.isLocal || m.lacksTime {
		return nil
	}
	m.Prefix += "local_"
	if zone == own && len(m.Steps) == 0 {
		m.Base = slices.DeleteFunc(slices.Clone(m.Base), func(step string) bool { return step == string(dateexpr.UTC) })
		m.isLocal = true
		return m
	}
	if len(workflow.ClockChanges(zone, now)) > 0 {
		return nil
	}
	_, offset := zone.In(now).Zone()
	m.Time = m.MovedBySeconds(offset-m.offset, false)
	m.offset = offset
	return m
}

// span is a timedelta, a relativedelta, or the arguments of pendulum's add.
type span struct {
	months, days, seconds int
	isTimedelta           bool // so its days are 24 hours in any zone
}

var units = map[string]span{
	"years": {months: 12}, "months": {months: 1}, "weeks": {days: 7}, "days": {days: 1},
	"hours": {seconds: 3600}, "minutes": {seconds: 60}, "seconds": {seconds: 1},
}

// spanOf takes the units of the arguments that may be given by their places, which only a timedelta has.
func spanOf(c call, byPlace ...string) term {
	if len(c.args) > len(byPlace) {
		return nil
	}
	counts := maps.Clone(c.keywords)
	for i, argument := range c.args {
		counts[byPlace[i]] = argument
	}
	sum := span{isTimedelta: len(byPlace) > 0}
	for name, argument := range counts {
		count, isWhole := argument.(whole)
		unit, isUnit := units[name]
		if !isWhole || !isUnit {
			return nil
		}
		unit = unit.times(int(count))
		sum.months += unit.months
		sum.days += unit.days
		sum.seconds += unit.seconds
	}
	return sum
}

func (s span) times(n int) span {
	return span{months: s.months * n, days: s.days * n, seconds: s.seconds * n, isTimedelta: s.isTimedelta}
}

func (m moment) add(s span) term {
	if (m.isDate || m.lacksTime) && s.seconds != 0 {
		return nil
	}
	if s.isTimedelta && m.isLocal && !m.isDate {
		s = span{seconds: s.seconds + s.days*int(day/time.Second)}
	}
	m.Time = m.Moved(s.months, "M").Moved(s.days, "d").MovedBySeconds(s.seconds, false)
	return m
}

// zoneText writes the offset of a moment that is not local.
func (m moment) zoneText(separator string) string {
	return time.Unix(0, 0).In(time.FixedZone("", m.offset)).Format("-07" + separator + "00")
}
