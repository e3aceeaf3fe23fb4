package scenario_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"taierd/internal/job"
)

// Random graphs, with results in random order, must settle to what reading the
// rules task by task gives. Some jobs skip themselves, and some wait for a file that is there, is late, or never comes.
func TestRandomNightsSettleAsTheRulesSay(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 7))
			w := begin(t, "2027-03-01 00:30")
			w.dealer.FreeSlots = 1 + random.IntN(5)
			text := "queues: {name: q, limit: 2}\ntasks:\n"
			var want []string
			statuses, outcomes := map[int]job.Status{}, map[string]job.Outcome{}
			var late []string
			for i := range 50 {
				name, catchup := fmt.Sprintf("t%02d", i), "all"
				var status job.Status
				outcomes[name], status = randomEnd(random)
				var sensor string
				switch random.IntN(16) {
				case 0:
					sensor, status = ", wait: {file: /in/never, timeout: 5m}", job.Failed
				case 1:
					sensor, status = ", wait: {file: /in/never, timeout: 5m, on_timeout: skip}", job.Skipped
				case 2:
					sensor = ", wait: {file: /in/early}"
					w.outside[name] = landed("/in/early")
				case 3:
					sensor = ", wait: {file: /in/late}"
					late = append(late, name)
				}
				parents := randomParents(random, i)
				if given := byParents(parents, func(parent int) job.Status { return statuses[parent] }); given != job.Running {
					status = given
				}
				if random.IntN(12) == 0 {
					catchup, status = "none", job.Skipped
				}
				statuses[i], want = status, append(want, fmt.Sprintf("%s@01T01:00 %s", name, status))
				text += fmt.Sprintf("  - {name: %s, schedule: '0 1 * * *', catchup: %s, queue: %s, depends: [%s]%s}\n",
					name, catchup, []string{"q", "default"}[random.IntN(2)], dependsText(parents), sensor)
			}
			w.apply(text)
			now := march(1, 2, 0)
			for w.senseAt(now.Format(time.DateTime)); w.Text(`SELECT bool_or(ended_at IS NULL) FROM report.jobs`) == "t"; {
				if len(w.running) == 0 { // only waits are left
					if now = now.Add(10 * time.Minute); now.After(march(1, 12, 0)) {
						t.Fatalf("the night does not end: %s", w.Text(listJobs+`WHERE ended_at IS NULL`))
					}
					for _, name := range late {
						w.outside[name] = landed("/in/late")
					}
					w.senseAt(now.Format(time.DateTime))
					continue
				}
				w.Expect("t",
					`SELECT count(*) <= $1 AND count(*) FILTER (WHERE queue = 'q') <= 2 FROM report.jobs WHERE status = 'running'`,
					w.dealer.FreeSlots)
				names := w.runningNames()
				name := names[random.IntN(len(names))]
				w.end(name, outcomes[name[:3]])
				w.sense()
			}
			w.due(strings.Join(want, "; "))
			w.Expect("", `SELECT task FROM report.jobs WHERE status <> 'succeeded' AND reason IS NULL OR ended_at IS NULL`)
		})
	}
}
