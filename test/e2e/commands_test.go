package e2e_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestMissingWorkdirFailsOnlyItsOwnJob(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve("--slots", "1")
	text := "defaults: {schedule: '0 13 * * *', shell: 'true'}\ntasks:\n  - {name: bad, priority: 1, workdir: /no/where}\n"
	for i := range 5 {
		text += fmt.Sprintf("  - {name: good%d}\n", i)
	}
	n.apply(text)
	n.MoveClock("2027-03-01 13:00")
	n.Await("failed|it could not start: workdir /no/where: no such file or directory|1; succeeded||5",
		`SELECT status, reason, count(*) FROM report.jobs GROUP BY 1, 2 ORDER BY 1`)
}

func TestEveryAttemptSeesItsScheduledTime(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(`tasks:
  - name: late
    schedule: "50 23 * * *"
    timezone: Asia/Shanghai
    retries: 1
    retry_delay: 30m
    params: {day: "$[yyyyMMdd]"}
    shell: echo "$TAIER_TASK $TAIER_JOB_ID $TAIER_ATTEMPT $TAIER_SCHEDULED_AT $TAIER_DAY ${day} $(env | grep -c ^TAIERD_)" >> seen; exit 7`)
	n.MoveClock("2027-03-01 23:50+08")
	n.Await("retrying", `SELECT status FROM report.jobs`)
	n.MoveClock("2027-03-02 00:50+08")
	n.Await("failed|7|exit code 7", `SELECT status, exit_code, reason FROM report.jobs`)
	const line = "late %s %d 2027-03-01T23:50:00+08:00 2027-03-01 20270301 0\n"
	if id := n.Text(`SELECT id FROM report.jobs`); n.read("seen") != fmt.Sprintf(line+line, id, 1, id, 2) {
		t.Errorf("got %s", n.read("seen"))
	}
}

func TestTriggerBuildsTomorrowByItself(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve("--trigger-interval", "100ms", "--build-time", "20:00")
	n.apply(`tasks: [{name: a, schedule: "0 1 * * *", virtual: true}]`)
	n.MoveClock("2027-03-01 20:00")
	n.Await("2027-03-02|waiting", `SELECT day, status FROM report.jobs`)
	n.MoveClock("2027-03-02 01:00")
	n.Await("1|succeeded", `SELECT attempt, outcome FROM report.attempts`)
}

func peakMiB(t testing.TB, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	check(t, err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	check(t, err)
	return kib / 1024
}

func TestTheMasterPurgesAndAnAdminMayProfile(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve("--keep-jobs", "0")
	n.apply(`tasks: [{name: a, shell: "true"}]`)
	n.run("run", "a", "--wait")
	n.MoveClock("2027-03-02 12:00") // only the days on which it runs count
	n.run("build", "--day", "today")
	n.kill()
	n.MoveClock("2027-03-03 12:00")
	n.serve("--keep-jobs", "1")
	n.prints(`^2027-03-01 +jobs +1 +-\nDry run, .* the jobs of 1 day`, "purge", "--dry-run")
	if got := n.request(n.token(), "GET", "/api/v1/debug/pprof/goroutine?debug=1", ""); !strings.Contains(got.body, "JobDealer") {
		t.Errorf("got %+v", got)
	}
	n.Expect("1", `SELECT count(*) FROM report.jobs`)
	n.kill()
	n.serve("--keep-jobs", "1", "--trigger-interval", "100ms")
	n.Await("0", `SELECT count(*) FROM report.jobs`)
}
