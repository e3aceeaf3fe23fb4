package scenario_test

import (
	"flag"
	"fmt"
	"hash/crc32"
	"log/slog"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"taierd/internal/access"
	"taierd/internal/api"
	"taierd/internal/apitypes"
	"taierd/internal/auth"
	"taierd/internal/console"
	"taierd/internal/job"
	"taierd/internal/store"
	"taierd/internal/testkit/chrometest"
)

var earlierNights = flag.Int("nights", 1, "how many nights the console's bad one follows, up to 26")

// failures are those of the last night: a cause, and what the job printed.
var failures = map[string][2]string{
	"extract_payments@28T01:30": {"exit code 2; last output: ERROR: canceling statement due to conflict with recovery",
		"connecting to payments-replica:5432\ncopying payments of 2027-02-27\n412,000 rows\n" +
			"ERROR: canceling statement due to conflict with recovery\n"},
	"carrier_invoices@28T01:45": {"exit code 1; last output: no such file", "fetching invoices/2027-02-27.csv\nno such file\n"},
}

// live moves the clock by 5 minutes at a time, and ends each job after about its MINUTES.
func (w *world) live(from, to time.Time) {
	ends := map[string]time.Time{}
	for now := from; !now.After(to); now = now.Add(5 * time.Minute) {
		if len(w.running) == 0 && now.Minute() > 45 {
			continue
		}
		w.StopClock(now.Format(time.DateTime))
		for _, name := range w.runningNames() {
			if ends[name].After(now) {
				continue
			}
			claim, outcome, output := w.running[name], job.OutcomeSucceeded, "done\n"
			failure, fails := failures[name]
			if fails {
				outcome, output = job.OutcomeFailed, failure[1]
			}
			check(w.t, w.store.WriteLog(w.t.Context(), store.Log{Attempt: claim.Attempt}, []job.LogChunk{{Data: []byte(output)}}, job.LogSpan{}))
			check(w.t, w.store.Finish(w.t.Context(), w.ending(name, outcome, failure[0])))
			delete(ends, name)
		}
		w.pass()
		w.deal()
		for name, claim := range w.running {
			if spec, _ := claim.Spec(); ends[name].IsZero() {
				minutes, _ := strconv.Atoi(spec.Env["MINUTES"])
				ends[name] = now.Add(time.Duration(minutes*(75+int(crc32.ChecksumIEEE([]byte(name))%40))) * time.Minute / 100)
			}
		}
	}
	w.watch()
}

// browse signs an operator in to a console on the world's store.
func (w *world) browse() *chrometest.Browser {
	site := httptest.NewServer((&api.Server{
		Source: w.source(), Ops: w.ops, Auth: &auth.Authenticator{Store: w.store}, Console: console.Handler,
		WakeTrigger: func() {}, WakeDealer: func() {}, WakeSensor: func() {}, Log: slog.Default(),
	}).Handler())
	w.t.Cleanup(site.Close)
	token, err := w.ops.CreateToken(w.t.Context(), as("admin"), apitypes.TokenRequest{Name: "ana", Role: access.Operator})
	check(w.t, err)
	b := chrometest.Start(w.t, site.URL)
	b.SignIn(token.Text)
	return b
}

// TestEveryPageOnABadNight also makes the pictures of `make screenshots`.
func TestEveryPageOnABadNight(t *testing.T) {
	last := time.Date(2027, 2, 28, 0, 0, 0, 0, time.UTC)
	first := last.AddDate(0, 0, -*earlierNights)
	w := begin(t, first.Add(-time.Minute).Format(time.DateTime))
	file, err := os.ReadFile("testdata/warehouse.yaml")
	check(t, err)
	w.apply("---\n" + strings.Replace(string(file), "retries: 2", "retries: 1", 1))
	w.apply("---\n" + string(file))
	w.live(first, last.Add(3*time.Hour))
	w.backfill(fill("orders-fix", 10, 20, "extract_orders", "fx_rates"), parallel(2), func(r *apitypes.BackfillRequest) { r.Overlap = true })
	_, err = w.ops.PauseBackfill(t.Context(), as("ana"), "orders-fix")
	check(t, err)
	for range 3 {
		w.succeed(w.Text(`SELECT ` + jobName + ` FROM report.jobs WHERE kind = 'backfill' AND status = 'running' LIMIT 1`))
	}

	b := w.browse()
	id := func(task string) string {
		return w.Text(`SELECT id FROM report.jobs WHERE task = $1 AND day = '2027-02-28'`, task)
	}
	for _, page := range []struct{ name, path, says string }{
		{"day", "/", "extract_payments 01:30 UTC ✕ failed exit code 2"},
		{"empty-day", "/days/2027-03-05", "This day is not built yet."},
		{"jobs", "/jobs?task=fact", "fact_payments 02:00 UTC ⊘ upstream failed"},
		{"job-blocked", "/jobs/" + id("ledger"), "conflict with recovery"},
		{"job-failed", "/jobs/" + id("extract_payments"), `bin/run "$TAIER_TASK" --day 2027-02-27`},
		{"job-running", "/jobs/" + id("attribution"), "marketing_report is due at 08:00 UTC"},
		{"timeline", "/timeline", "clickstream ×24"},
		{"timeline-night", "/timeline?hours=00-06", "The forecast takes broken jobs to be rerun now."},
		{"critical-path", "/timeline/" + id("restock_orders"), "fact_orders"},
		{"tasks", "/tasks", "revenue_report 0 2 * * * UTC 07:00 finance"},
		{"task", "/tasks/extract_payments", "− retries: 1 + retries: 2"},
		{"backfills", "/backfills", "orders-fix ‖ paused"},
		{"backfill", "/backfills/orders-fix", "3 ✓succeeded"},
		{"cluster", "/cluster", "n1 is master"},
	} {
		b.Visit(page.path)
		b.Sees("main", page.says)
		for _, look := range []struct {
			name, scheme string
			width        int64
		}{{"-phone", "light", 390}, {"-dark", "dark", 1360}, {"", "light", 1360}} {
			b.Resize(look.width, 760)
			b.Prefer(look.scheme)
			b.Shoot(page.name + look.name)
			if got := b.Eval(`document.documentElement.scrollWidth`); got != fmt.Sprint(look.width) {
				t.Errorf("%s%s is %s pixels wide", page.name, look.name, got)
			}
		}
		if slips := b.Eval(`document.body.innerText.match(/undefined|NaN|null|\[object|Invalid Date/) ?? ''`); slips != "" {
			t.Errorf("%s shows %s", page.name, slips)
		}
	}
}
