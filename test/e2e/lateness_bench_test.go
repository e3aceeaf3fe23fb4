package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/taskfile"
	"taierd/internal/testkit/zktest"
)

// ticking is a node with a task that fires each second, and has nothing to do with any other.
type ticking struct {
	*node
	b *testing.B
}

const tick = `tasks: [{name: tick, schedule: "* * * * * ?", overlap: allow, shell: "true"}]`

func (n ticking) startTicking() {
	n.write("tick.yaml", tick)
	n.run("apply", "tick.yaml")
	n.run("build", "--day", "today")
	n.Exec(`CHECKPOINT`)
	n.awaitTicks(3)
}

// awaitTicks lets so many more seconds' jobs start. It polls seldom, since it shares the cores with them.
func (n ticking) awaitTicks(count int) {
	time.Sleep(time.Duration(count) * time.Second)
	n.Await("0", `SELECT count(*) FROM report.jobs WHERE task = 'tick' AND scheduled_at <= $1 AND started_at IS NULL`,
		n.Text(`SELECT schedule_now()`))
}

// beside reports how long some work took, and how late the ticks were at worst, during it and for some seconds after.
func (n ticking) beside(name string, after int, work func()) {
	const goal = 250 * time.Millisecond
	from, began := n.Text(`SELECT schedule_now()`), time.Now()
	work()
	took := time.Since(began)
	n.awaitTicks(after)
	worst, err := time.ParseDuration(n.Text(`
		SELECT extract(epoch FROM max(started_at - scheduled_at)) || 's' FROM report.jobs
		WHERE task = 'tick' AND scheduled_at >= $1`, from))
	check(n.b, err)
	n.b.Logf("%-34s took %5.1f s; at worst %4d ms late, %.2f of the goal",
		name, took.Seconds(), worst.Milliseconds(), worst.Seconds()/goal.Seconds())
}

// built waits for today to follow the last apply, for longer than a command may take in a test.
func (n ticking) built() {
	for n.Text(`SELECT count(*) FROM report.builds WHERE status <> 'built'`) != "0" {
		time.Sleep(time.Second)
	}
}

func manyTasks(count int, name, fields string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "  - {name: %s%d, %s}\n", name, i, fields)
	}
	return text.String()
}

// BenchmarkLateness measures how late other people's requests, actions and edits make an unrelated task.
func BenchmarkLateness(b *testing.B) {
	for _, c := range []struct {
		name string
		run  func(ticking)
	}{
		{"clients", besideClients}, {"rerun10", besideARerun(10)}, {"rerun50", besideARerun(50)},
		{"children", besideAWideParent}, {"edges", besideEditsOfEdges}, {"mistake", besideAMistake},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				n := ticking{newNode(b, server), b}
				n.binary = release
				n.MoveClock("2027-03-01 00:01")
				n.serve("--outage-days", "60")
				c.run(n)
				n.kill()
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func besideClients(n ticking) {
	n.apply("tasks:" + bulk)
	chatty := n.runTask("chatty", "--wait")
	n.startTicking()
	n.beside("nothing", 20, func() {})
	n.beside("400 + 400 stalled readers", 2, func() {
		defer n.stall(400, "GET", "/reports/jobs", "")()
		defer n.stall(400, "GET", "/jobs/"+chatty+"/log", "")()
		for range 30 {
			time.Sleep(time.Second)
			check(n.b, n.ready())
		}
	})

	n.write("large.yaml", "tasks:\n"+manyTasks(20_000, "t", `schedule: "0 13 * * *", shell: "true"`))
	body, err := json.Marshal(taskfile.Load(filepath.Join(n.home, "large.yaml")).Set)
	check(n.b, err)
	var answered atomic.Int32
	n.beside("200 plans of 20,000 tasks", 2, func() {
		var planners sync.WaitGroup
		for range 200 {
			planners.Go(func() {
				if got, err := n.send(n.token(), "POST", apitypes.Prefix+"/plan", string(body)); err == nil && got.status == http.StatusOK {
					answered.Add(1)
				}
			})
		}
		planners.Wait()
	})
	n.b.Logf("%d plans were answered, and the rest told to try again; the daemon peaked at %.0f MiB",
		answered.Load(), peakMiB(n.b, n.daemon.Process.Pid))
}

func besideARerun(days int) func(ticking) {
	return func(n ticking) {
		n.apply(`tasks: [{name: chain, schedule: "* * * * *", depends: {task: chain, match: previous}, shell: "true", frozen: true}]`)
		n.built()
		n.MoveClock(time.Date(2027, 3, 1+days, 0, 1, 0, 0, time.UTC).Format(time.DateTime))
		n.run("build", "--day", "today")
		n.Await("t", `SELECT count(*) >= $1::integer * 1440 FROM schedule_job WHERE status = 'frozen'`, days)
		n.run("unfreeze", "chain")
		n.startTicking()
		n.beside(fmt.Sprintf("a rerun of %d frozen days", days), 30, func() { n.run("rerun", "--task", "chain", "--status", "frozen") })
		n.beside("a kill of what is left of those", 5, func() { n.run("kill", "--task", "chain") })
	}
}

func besideAWideParent(n ticking) {
	n.apply("queues: {name: closed, limit: 0}\ntasks:\n  - {name: root, schedule: '5 0 * * *', queue: closed, shell: 'true'}\n" +
		manyTasks(100, "c", `schedule: "* 4-20 * * *", virtual: true, depends: root`))
	n.startTicking()
	for _, action := range []string{"kill", "rerun", "kill", "mark-success"} {
		n.beside(action+" above 102,000 children", 15, func() { n.run(action, "root@today") })
	}
}

func besideEditsOfEdges(n ticking) {
	const parents = 690 // of 1,440 jobs, which is just below the limit of 1,000,000 edges
	var depends []string
	for i := range parents {
		depends = append(depends, fmt.Sprint("{task: p", i, ", rule: RULE}"))
	}
	edit := func(priority int, rule string) {
		n.apply("tasks:\n" + manyTasks(parents, "p", `schedule: "0 0 * * *", virtual: true`) + fmt.Sprintf(
			`  - {name: wide, schedule: "* * * * *", virtual: true, priority: %d, depends: [%s]}`,
			priority, strings.ReplaceAll(strings.Join(depends, ", "), "RULE", rule)))
	}
	edit(0, "success")
	n.startTicking()
	n.beside("a new priority for 1,000,000 edges", 2, func() { edit(1, "success"); n.built() })
	n.beside("a new rule on all of those", 2, func() { edit(1, "ended"); n.built() })

	n.kill()
	n.serve("--zookeeper", zktest.Host+":"+zktest.Port()) // nothing listens there
	n.awaitTicks(2)
	n.beside("edits of both, with no master", 65, func() {
		edit(2, "success")
		n.write("tick.yaml", strings.Replace(tick, "shell:", "priority: 1, deadline: 1h, shell:", 1))
		n.run("apply", "tick.yaml")
	})
	n.Await("0", `SELECT count(*) FROM report.jobs WHERE task = 'wide' AND scheduled_at < schedule_now() AND status <> 'succeeded'`)
}

func besideAMistake(n ticking) {
	const everySecond = `schedule: "* * * * * ?", shell: "true"`
	n.startTicking()
	n.write("tasks.yaml", "tasks:\n"+manyTasks(2000, "t", everySecond))
	n.beside("2,000 such tasks, refused", 2, func() { n.refuses("max_jobs_per_day", "apply", "tasks.yaml") })
	n.beside("the build of 56, at the limit", 2, func() {
		n.apply("tasks:\n" + manyTasks(56, "t", everySecond))
		time.Sleep(5 * time.Second)
		n.write("small.yaml", `tasks: [{name: small, schedule: "0 23 * * *", shell: "true"}]`)
		began := time.Now()
		n.run("apply", "small.yaml")
		n.Await("1", `SELECT count(*) FROM schedule_job_coverage WHERE task_id = (SELECT id FROM schedule_task_shade WHERE name = 'small')`)
		n.b.Logf("a small edit overtook it in %.1f s", time.Since(began).Seconds())
		n.built()
	})
	n.beside("their prune", 2, func() {
		n.write("tasks.yaml", "tasks: []")
		n.run("apply", "tasks.yaml", "--prune")
		n.built()
	})
}
