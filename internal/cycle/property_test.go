package cycle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// The model here is the manual read literally: it walks real time and looks at
// the wall clock, sharing no date arithmetic with Schedule. Every time in it is
// a multiple of tick, as is every offset of its zones.
const tick = 15 * time.Minute

// Each zone, with days on which its clocks change.
var changes = map[string][]string{
	"UTC":                 {"2027-03-01", "2028-02-29"},
	"Asia/Kathmandu":      {"2027-12-31"},
	"America/New_York":    {"2027-03-14", "2027-11-07"},
	"Europe/Berlin":       {"2027-03-28", "2027-10-31"},
	"Australia/Lord_Howe": {"2027-04-04", "2027-10-03"},
	"America/Santiago":    {"2027-04-04", "2027-09-05"},
	"America/Havana":      {"2027-03-14", "2027-11-07"},
	"America/Nuuk":        {"2027-03-28", "2027-10-31"},
}

type modelTask struct {
	zone                           Zone
	every                          time.Duration
	minutes, hours, days, weekdays []int // nil is "*"
	window                         *Window
	start, end, holiday            Day
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func someOf(r *rand.Rand, from ...int) []int {
	r.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
	return from[:1+r.IntN(len(from))]
}

func randomChange(r *rand.Rand) (Zone, Day) {
	var names []string
	for name := range changes {
		names = append(names, name)
	}
	slices.Sort(names)
	name := pick(r, names...)
	return must(LoadZone(name)), must(ParseDay(pick(r, changes[name]...)))
}

func randomTask(r *rand.Rand, zone Zone, near Day) modelTask {
	date := near.UTC().Day()
	m := modelTask{
		zone:     zone,
		every:    pick(r, 0, 0, 0, 0, tick*time.Duration(1+r.IntN(120))),
		minutes:  someOf(r, 0, 15, 30, 45),
		hours:    pick(r, nil, someOf(r, 0, 1, 2, 3, 12, 23), someOf(r, 0, 1, 2, 23)),
		days:     pick(r, nil, nil, someOf(r, date, max(1, date-1), min(31, date+1))),
		weekdays: pick(r, nil, nil, someOf(r, 0, 1, 3, 6)),
		window:   pick(r, nil, nil, &Window{from: Clock(r.IntN(1440)), to: Clock(r.IntN(1440))}),
		start:    near - Day(r.IntN(6)),
		end:      near + Day(r.IntN(4)),
		holiday:  near - 3 + Day(r.IntN(9)),
	}
	return m
}

func (m modelTask) schedule() *Schedule {
	list := func(values []int) string {
		if values == nil {
			return "*"
		}
		var texts []string
		for _, v := range values {
			texts = append(texts, strconv.Itoa(v))
		}
		return strings.Join(texts, ",")
	}
	text := fmt.Sprintf("%s %s %s * %s", list(m.minutes), list(m.hours), list(m.days), list(m.weekdays))
	if m.every > 0 {
		text = "@every " + m.every.String()
	}
	timing := Timing{Schedule: []Cron{must(ParseCron(text))}, Timezone: m.zone, Between: m.window, Start: &m.start, End: &m.end}
	return NewSchedule(timing, &Calendar{Exclude: []Day{m.holiday}})
}

// wall returns what the clocks show at t, as a time in UTC.
func (m modelTask) wall(t time.Time) time.Time {
	return must(time.Parse(time.DateTime, t.In(m.zone.Location()).Format(time.DateTime)))
}

func (m modelTask) open(wall time.Time) bool {
	day, clock := DayOf(wall), Clock(wall.Hour()*60+wall.Minute())
	if w := m.window; w != nil && (clock-w.from+1440)%1440 > (w.to-w.from+1440)%1440 {
		return false
	}
	return m.start <= day && day <= m.end && day != m.holiday
}

func (m modelTask) names(wall time.Time) bool {
	in := func(values []int, v int) bool { return values == nil || slices.Contains(values, v) }
	byDay, byWeekday := in(m.days, wall.Day()), in(m.weekdays, int(wall.Weekday()))
	date := byDay && byWeekday || m.days != nil && m.weekdays != nil && (byDay || byWeekday)
	return date && in(m.hours, wall.Hour()) && in(m.minutes, wall.Minute()) && m.open(wall)
}

func (m modelTask) fires() (fires []time.Time) {
	for _, fire := range m.firesWithDays() {
		fires = append(fires, fire.at)
	}
	return fires
}

// modelFire is a fire time, and the day that asked for it.
type modelFire struct {
	at  time.Time
	day Day
}

func (m modelTask) firesWithDays() (fires []modelFire) {
	var origin time.Time
	t := (m.start - 2).UTC()
	for newest := m.wall(t); t.Before((m.end + 3).UTC()); t = t.Add(tick) {
		wall := m.wall(t)
		fired, asked := false, wall
		if origin.IsZero() && DayOf(wall) == m.start {
			origin = t
		}
		// The wall times not shown before: one as a rule, several after a gap, none in a repeat.
		for ; newest.Before(wall); newest = newest.Add(tick) {
			if !fired && m.names(newest.Add(tick)) && m.hours != nil && m.every == 0 && !m.names(wall) {
				asked = newest.Add(tick)
			}
			fired = fired || m.names(newest.Add(tick))
		}
		if m.hours == nil {
			fired = m.names(wall)
		}
		if m.every > 0 {
			fired = m.open(wall) && t.Sub(origin)%m.every == 0
		}
		if fired {
			fires = append(fires, modelFire{at: t, day: DayOf(asked)})
		}
	}
	return fires
}

func TestFiresAgreeWithBruteForce(t *testing.T) {
	total := 0
	for seed := range uint64(600) {
		r := rand.New(rand.NewPCG(seed, 1))
		zone, near := randomChange(r)
		m := randomTask(r, zone, near)
		cluster, _ := randomChange(r)
		timeline := Always(m.schedule())
		var got []time.Time
		for day := m.start - 3; day <= m.end+3; day++ {
			for _, instance := range must(Expand(timeline, nil, cluster.Span(day))) {
				got = append(got, instance.At)
			}
		}
		if want := m.fires(); !slices.Equal(got, want) {
			t.Fatalf("seed %d, %+v:\n got %v\nwant %v", seed, m, got, want)
		}
		total += len(got)
	}
	if total < 10_000 {
		t.Errorf("only %d fires were compared", total)
	}
}

func modelParents(match Match, child modelTask, childFires, parentFires []modelFire, job modelFire) (times []time.Time) {
	where := func(fires []modelFire, keep func(modelFire) bool) []modelFire {
		return slices.DeleteFunc(slices.Clone(fires), func(f modelFire) bool { return !keep(f) })
	}
	// A parent's time counts for the day that the child's clocks show, unless a change of both has pushed it there.
	onDay := func(day Day) func(modelFire) bool {
		return func(f modelFire) bool {
			shown, justBefore := child.wall(f.at), child.wall(f.at.Add(-tick))
			if shown.Sub(justBefore) > tick && DayOf(justBefore) != DayOf(shown) {
				return min(f.day, DayOf(shown)) == day
			}
			return DayOf(shown) == day
		}
	}
	matched := where(parentFires, func(f modelFire) bool { return !f.at.After(job.at) })
	earlier := where(childFires, func(f modelFire) bool { return f.at.Before(job.at) })
	switch {
	case match == SameDay:
		matched = where(parentFires, onDay(job.day))
	case match == PreviousDay:
		matched = where(parentFires, onDay(job.day-1))
	case match == SincePrevious && len(earlier) > 0:
		matched = where(matched, func(f modelFire) bool { return f.at.After(earlier[len(earlier)-1].at) })
	case match == Previous:
		matched = matched[max(0, len(matched)-2):max(0, len(matched)-1)]
	default:
		matched = matched[max(0, len(matched)-1):]
	}
	for _, f := range matched {
		times = append(times, f.at)
	}
	return times
}

// randomFamily is a child, and a parent whose schedule is edited near a clock change.
func randomFamily(r *rand.Rand) (child modelTask, parent Timeline, parentFires []modelFire) {
	zone, near := randomChange(r)
	other, _ := randomChange(r)
	zones := pick(r, []Zone{zone, other}, []Zone{other, zone}, []Zone{zone, zone})
	child = randomTask(r, zones[0], near)
	before := randomTask(r, zones[1], near)
	after := randomTask(r, zones[1], near)
	edit := near.UTC().Add(time.Duration(r.IntN(192)-96) * tick)
	if _, ran := before.schedule().Last(time.Time{}, edit); !ran { // the past would then follow the new schedule
		before = after
	}
	parent = NewTimeline([]Era{{Schedule: before.schedule()}, {Applied: edit, Schedule: after.schedule()}})

	before.end, after.end = near+7, near+7 // a child sees a parent's times go on past its end
	parentFires = slices.DeleteFunc(before.firesWithDays(), func(f modelFire) bool { return !f.at.Before(edit) })
	parentFires = append(parentFires, slices.DeleteFunc(after.firesWithDays(), func(f modelFire) bool { return f.at.Before(edit) })...)
	return child, parent, parentFires
}

func TestParentsAgreeWithBruteForce(t *testing.T) {
	total := 0
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 2))
		child, parent, parentFires := randomFamily(r)
		childFires := child.firesWithDays()
		timeline := Always(child.schedule())
		for range min(10, len(childFires)) {
			job := pick(r, childFires...)
			for _, match := range []Match{Latest, Previous, SameDay, PreviousDay, SincePrevious} {
				got := Upstream{Timeline: parent, Match: match}.Parents(timeline, job.at)
				want := modelParents(match, child, childFires, parentFires, job)
				if !slices.Equal(got, want) {
					t.Fatalf("seed %d, %s at %v:\n got %v\nwant %v", seed, match, job.at, got, want)
				}
				total += len(got)
			}
		}
	}
	if total < 10_000 {
		t.Errorf("only %d edges were compared", total)
	}
}

func TestDependantsAreThoseWhoseParentsHoldOneOfTheTimes(t *testing.T) {
	total := 0
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 3))
		child, parent, parentFires := randomFamily(r)
		var redone []time.Time
		for _, fire := range parentFires {
			if r.IntN(len(parentFires)) < 2 {
				redone = append(redone, fire.at)
			}
		}
		if redone == nil {
			continue
		}
		up := Upstream{Timeline: parent, Match: pick(r, Matches...), Offset: offsetOf(pick(r, "0s", "0s", "2h", "-1d", "1d", "-45m"))}
		timeline := Always(child.schedule())
		want := slices.DeleteFunc(child.fires(), func(at time.Time) bool {
			return !slices.ContainsFunc(up.Parents(timeline, at), func(p time.Time) bool { return slices.Contains(redone, p) })
		})
		got := slices.Collect(up.Dependants(timeline, redone, (child.end + 3).UTC()))
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d, %s %s of %v:\n got %v\nwant %v", seed, up.Match, up.Offset, redone, got, want)
		}
		total += len(got)
	}
	if total < 1000 {
		t.Errorf("only %d dependants were compared", total)
	}
}
