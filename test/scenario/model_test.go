package scenario_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"taierd/internal/job"
)

// Random graphs, with results in random order, must settle to what reading the
// rules task by task gives.
func TestRandomNightsSettleAsTheRulesSay(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 7))
			w := begin(t, "2027-03-01 00:30")
			w.dealer.FreeSlots = 1 + random.IntN(5)
			text := "queues: {name: q, limit: 2}\ntasks:\n"
			var want []string
			statuses, fails := map[int]job.Status{}, map[string]bool{}
			for i := range 50 {
				name, catchup, status := fmt.Sprintf("t%02d", i), "all", job.Succeeded
				if fails[name] = random.IntN(8) == 0; fails[name] {
					status = job.Failed
				}
				var depends []string
				for _, parent := range random.Perm(i)[:min(i, random.IntN(4))] {
					rule := []string{"success", "success", "ended"}[random.IntN(3)]
					depends = append(depends, fmt.Sprintf("{task: t%02d, rule: %s}", parent, rule))
					if rule == "success" && statuses[parent].Broken() {
						status = job.UpstreamFailed
					} else if rule == "success" && statuses[parent] == job.Skipped && status != job.UpstreamFailed {
						status = job.Skipped
					}
				}
				if random.IntN(12) == 0 {
					catchup, status = "none", job.Skipped
				}
				statuses[i], want = status, append(want, fmt.Sprintf("%s@01T01:00 %s", name, status))
				text += fmt.Sprintf("  - {name: %s, schedule: '0 1 * * *', catchup: %s, queue: %s, depends: [%s]}\n",
					name, catchup, []string{"q", "default"}[random.IntN(2)], strings.Join(depends, ", "))
			}
			w.apply(text)
			for w.at("2027-03-01 02:00"); len(w.running) > 0; {
				w.Expect("t", `SELECT count(*) <= $1 AND count(*) FILTER (WHERE queue = 'q') <= 2 FROM report.jobs WHERE status = 'running'`,
					w.dealer.FreeSlots)
				names := w.runningNames()
				if name := names[random.IntN(len(names))]; fails[name[:3]] {
					w.fail(name)
				} else {
					w.succeed(name)
				}
			}
			w.due(strings.Join(want, "; "))
			w.Expect("", `SELECT task FROM report.jobs WHERE status <> 'succeeded' AND reason IS NULL OR ended_at IS NULL`)
		})
	}
}
