package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	fileSensors = 10_000
	events      = 300
)

// sensors plays seven minutes. A chain runs six times in the first. The sensors begin in the second, and are measured
// in the third. In the fourth the chain runs six times beside them, and in the fifth the events come. The sensors are
// then killed, and the chain runs six more times, so that a drift in the machine's speed counts on both sides.
func sensors(s *site) []figure {
	stop := s.serve()
	s.applySensors()
	s.run("build", "--day", "today")
	stop() // so that the memory of the applies does not count as the daemon's own
	defer s.start()()
	s.exec(`CHECKPOINT`)
	memoryWithout := s.mebibytes("VmRSS")

	s.setClock(noon - 3*time.Minute - 2*time.Second)
	s.sleepUntil(noon - time.Minute + time.Second)
	waiting := query[int](s, `SELECT count(*) FROM report.jobs WHERE day = $1 AND reason LIKE '%found no file'`, s.day)
	if waiting != fileSensors {
		panic(fmt.Sprintf("%d sensors are waiting", waiting))
	}
	daemon, database := s.percentOfACore(func() { s.sleepUntil(noon - time.Second) })
	memory := s.mebibytes("VmRSS") - memoryWithout

	s.sleepUntil(noon + time.Minute)
	lags := s.eventLags()
	s.run("kill", "--task", "w*", "--day", "today")
	s.sleepUntil(noon + 4*time.Minute)
	chainBeside := s.chainSeconds(noon)
	chainWithout := (s.chainSeconds(noon-3*time.Minute) + s.chainSeconds(noon+3*time.Minute)) / 2
	return []figure{
		{"10,000 file sensors: % of a core (under 5)", daemon}, {"  that of its connections in PostgreSQL", database},
		{"  more MiB (under 50)", memory},
		{"  a chain beside them: s", chainBeside}, {"  without them: s", chainWithout},
		{"  beside/without (at most 1.1)", chainBeside / chainWithout},
		{"from an event to its job's start: p50 ms", quantile(lags, 0.5)}, {"  p99 ms (under 50)", quantile(lags, 0.99)},
	}
}

// applySensors has half of the sensors begin in one second, and the rest all over a minute.
// They look into a folder that holds as many files of the day before.
func (s *site) applySensors() {
	landing := filepath.Join(s.dir, "landing")
	check(os.Mkdir(landing, 0o700))
	yesterday := s.day.AddDate(0, 0, -1).Format("20060102")
	for i := range fileSensors {
		check(os.WriteFile(filepath.Join(landing, fmt.Sprintf("vendor%d_%s.csv", i, yesterday)), nil, 0o600))
	}
	s.apply("waits", "", fileSensors, func(i int) string {
		second := max(i%120-60, 0)
		wait := fmt.Sprintf(`{file: "%s/vendor%d_${day}*.csv", every: 1m}`, landing, i)
		return fmt.Sprintf(`schedule: "%d 58 11 * * ?", params: {day: "$[yyyyMMdd]"}, wait: %s, shell: "true"`, second, wait)
	})
	s.apply("tasks", "", links, func(i int) string {
		fields := `schedule: ["*/10 57 11 * * ?", "*/10 0,3 12 * * ?"], shell: "true"`
		if i > 0 {
			fields += fmt.Sprintf(", depends: t%d", i-1)
		}
		return fields
	})
	s.apply("events", "", events, func(i int) string {
		return fmt.Sprintf(`schedule: "0 58 11 * * ?", wait: {event: ready%d}, shell: "true"`, i)
	})
}

func (s *site) now() time.Time { return query[time.Time](s, `SELECT schedule_now()`) }

func (s *site) sleepUntil(at time.Duration) { time.Sleep(s.day.Add(at).Sub(s.now())) }

// chainSeconds returns the mean time of the chains of one minute, from their scheduled times to their ends.
// A median would leave out the one that meets the burst.
func (s *site) chainSeconds(minute time.Duration) float64 {
	return query[float64](s, `
		SELECT avg(extract(epoch FROM ended_at - scheduled_at)) FROM report.jobs
		WHERE day = $1 AND task = $2 AND date_trunc('minute', scheduled_at) = $3`,
		s.day, fmt.Sprint("t", links-1), s.day.Add(minute))
}

// eventLags sends five events a second for a minute, so that some meet each burst of checks. It returns the
// milliseconds from just before each request to the start of its job.
func (s *site) eventLags() []float64 {
	inFolder := func(name string) string {
		return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(s.dir, ".local/state/taierd", name)))))
	}
	address, token := inFolder("server.url")+"/api/v1/events", inFolder("admin.token")
	var tasks []string
	var sent []time.Time
	for i := range events {
		event := fmt.Sprintf(`{"name": "ready%d", "key": %q}`, i, s.date())
		request := must(http.NewRequest(http.MethodPost, address, strings.NewReader(event)))
		request.Header.Set("Authorization", "Bearer "+token)
		request.Header.Set("Content-Type", "application/json")
		tasks = append(tasks, fmt.Sprint("e", i))
		sent = append(sent, s.now())
		response, err := http.DefaultClient.Do(request)
		check(err)
		check(response.Body.Close())
		if response.StatusCode != http.StatusCreated {
			panic("an event was answered " + response.Status)
		}
		time.Sleep(time.Minute / events)
	}
	await(func() bool {
		return query[bool](s, `SELECT bool_and(status = 'succeeded') FROM report.jobs WHERE day = $1 AND task = ANY($2)`, s.day, tasks)
	})
	return query[[]float64](s, `
		SELECT array_agg(1000 * extract(epoch FROM j.started_at - e.sent))
		FROM unnest($2::text[], $3::timestamptz[]) e (task, sent) JOIN report.jobs j USING (task) WHERE j.day = $1`, s.day, tasks, sent)
}
