package e2e_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/zktest"
)

func TestAlertsOutliveAFailoverAndAnOutageOfTheirChannels(t *testing.T) {
	t.Parallel()
	const password = "correct-horse-battery"
	web, mail := webInbox(t), mailInbox(t, password)
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0") // it never answers
	check(t, err)
	defer silent.Close()
	f := newFleet(t, 2, zktest.Start(t, 1), "TAIERD_LEASE=8s", "PASSWORD="+password,
		"TAIERD_SECRETS={PASSWORD: {env: PASSWORD}}", "TAIERD_CLUSTER_ALERTS=web",
		fmt.Sprintf(`TAIERD_CHANNELS={web: {type: webhook, url: '%s', secret: PASSWORD}, silent: {type: slack, url: 'http://%s'},
			mail: {type: email, url: '%s', secret: PASSWORD, from: taierd@example.com, to: ana@example.com}}`,
			web.url, silent.Addr(), mail.url)).from(noon)
	old, next := f.members[0], f.members[1]
	old.serve()
	old.prints("Channel mail took the test alert", "alert", "test", "mail")
	mail.await("Subject: [taierd] A test of channel mail")
	old.refuses(`did you mean "mail"`, "alert", "test", "mial")

	web.down.Store(true)
	mail.down.Store(true)
	old.refuses("it answered 503", "alert", "test", "web")
	old.apply(`defaults: {schedule: "0 13 * * *", alerts: [web, mail, silent], owner: ana}
tasks:
  - {name: extract, secrets: PASSWORD, shell: 'echo "denied for $PASSWORD"; test -e mended'}
  - {name: sales, depends: extract, deadline: "18:00", shell: "true"}`)
	old.run("build", "--day", "today")
	next.serve()
	f.MoveClock("2027-03-01 13:00")
	f.Await("mail; web",
		`SELECT channel FROM report.alerts WHERE event = 'failed' AND channel <> 'silent' AND error IS NOT NULL ORDER BY 1`)
	next.prints(`web.*503`, "status")
	next.prints(`sales@2027-03-01T13:00 .* blocked +extract > sales`, "forecast")
	next.prints(`The deadline of sales@`, "why", "extract@today")

	old.kill()
	f.master(next)
	web.down.Store(false)
	mail.down.Store(false)
	for _, b := range []*inbox{web, mail} {
		b.await("extract@2027-03-01T13:00 failed, and blocks 1 job", "Owner: ana", "denied for ***",
			"sales@2027-03-01T13:00, due 2027-03-01 18:00", "/jobs/")
	}
	web.await("Node n1 is lost", "v1,")
	next.write("mended", "")
	next.run("rerun", "extract@today", "--wait")
	web.await("extract has recovered")
	mail.await("extract has recovered")
	f.Await("t", `SELECT met FROM report.deadlines`)

	next.toZooKeeper((*wire).cut)
	web.await("The cluster has no master")
	f.Expect("2|0", `SELECT count(*), count(sent_at) FROM report.alerts WHERE channel = 'silent'`)
	all := web.all() + mail.all() + old.log() + next.log() + f.Text(`SELECT * FROM schedule_alert, schedule_outbox`)
	if strings.Contains(all, password) {
		t.Errorf("the password is in:\n%s", all)
	}
}

func TestRetryAfterIsKeptToByJobsStepsAndChannels(t *testing.T) {
	t.Parallel()
	var stepRequests atomic.Int32
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/step" {
			stepRequests.Add(1)
		}
		w.Header().Set("Retry-After", "1800")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer busy.Close()
	n := newNode(t, server)
	n.serve("--channels", fmt.Sprintf("{web: {type: webhook, url: %q}}", busy.URL))
	n.apply(fmt.Sprintf(`defaults: {retries: 1, retry_delay: 0s}
tasks:
  - {name: plain, http: {url: %q}}
  - {name: staged, steps: [{name: a, http: {url: "%[1]s/step"}}]}
  - {name: told, retries: 0, alerts: web, shell: "false"}`, busy.URL))
	for _, task := range []string{"plain", "staged", "told"} {
		n.run("run", task)
	}
	n.Await("retrying|1", `SELECT status, attempts FROM report.jobs WHERE task = 'plain'`)
	n.prints("429 Too Many Requests, and asked for a pause of 30m", "why", "plain@today")
	n.Await("t", `SELECT free_at > clock_timestamp() + interval '20 minutes' FROM schedule_channel`)
	pgtest.Eventually(t, func() error {
		if log, err := n.try("logs", "staged@today", "--step", "a"); !strings.Contains(log, "pausing for 30m") {
			return fmt.Errorf("got %q: %w", log, err)
		}
		return nil
	})
	n.run("kill", "staged@today", "--wait")
	n.MoveClock("2027-03-01 12:20")
	n.run("run", "told")
	n.Await("2", `SELECT count(*) FROM report.jobs WHERE task = 'told' AND status = 'failed'`)
	n.Expect("retrying|1", `SELECT status, attempts FROM report.jobs WHERE task = 'plain'`)
	n.MoveClock("2027-03-01 12:40")
	n.Await("failed|2", `SELECT status, attempts FROM report.jobs WHERE task = 'plain'`)
	if stepRequests.Load() != 1 {
		t.Errorf("the step made %d requests", stepRequests.Load())
	}
}
