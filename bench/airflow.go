package main

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// The sizes are what Airflow does in a few minutes.
const (
	wideJobs    = 200
	chainedJobs = 50
)

const airflowDAGs = `
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, chain

with DAG("wide", schedule=None, max_active_tasks=32):
    for i in range(%d):
        BashOperator(task_id=f"t{i}", bash_command="true", do_xcom_push=False)

with DAG("chain", schedule=None):
    chain(*[BashOperator(task_id=f"t{i}", bash_command="true", do_xcom_push=False) for i in range(%d)])
`

// airflow is a real one with the LocalExecutor, on the same PostgreSQL.
type airflow struct {
	*site
	env []string
}

func (l *lab) startAirflow() (_ *airflow, stop func()) {
	s := l.emptySite("airflow")
	check(os.Mkdir(filepath.Join(s.dir, "dags"), 0o700))
	s.writeFile("dags/shapes.py", fmt.Sprintf(airflowDAGs, wideJobs, chainedJobs))
	api := freeAddress()
	a := &airflow{site: s, env: []string{
		"PATH=" + filepath.Join(*airflowDir, "bin") + ":" + os.Getenv("PATH"),
		"HOME=" + s.dir,
		"AIRFLOW_HOME=" + s.dir,
		"PYTHONPYCACHEPREFIX=" + filepath.Join(*airflowDir, "cache"),
		"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=postgresql+psycopg2://taierd@/airflow?host=" + *socket,
		"AIRFLOW__CORE__LOAD_EXAMPLES=false",
		"AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION=false",
		"AIRFLOW__CORE__PARALLELISM=" + strconv.Itoa(airflowSlots),
		"AIRFLOW__API__BASE_URL=http://" + api.String(),
		"AIRFLOW__API_AUTH__JWT_SECRET=" + rand.Text(),
		"AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME=0.05",
	}}
	a.run("db", "migrate")
	a.run("dags", "reserialize")
	stopAPI := background(a.command("api-server", "--host", api.IP.String(), "--port", strconv.Itoa(api.Port), "--workers", "1"))
	await(func() bool { return answers("http://" + api.String() + "/api/v2/version") })
	stopScheduler := background(a.command("scheduler", "--skip-serve-logs"))
	return a, func() {
		stopScheduler()
		stopAPI()
	}
}

// airflowSlots is how many jobs either scheduler runs at once.
const airflowSlots = 8

func answers(url string) bool {
	response, err := http.Get(url)
	return err == nil && response.Body.Close() == nil
}

func (a *airflow) command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(*airflowDir, "bin", "airflow"), args...)
	cmd.Dir = a.dir
	cmd.Env = a.env
	return cmd
}

func (a *airflow) run(args ...string) { mustRun(a.command(args...)) }

// seconds runs a DAG, and returns the time from its first task's start to its last one's end.
func (a *airflow) seconds(dag string) float64 {
	a.run("dags", "trigger", dag)
	await(func() bool { return query[bool](a.site, `SELECT bool_and(end_date IS NOT NULL) FROM dag_run`) })
	return query[float64](a.site, `
		SELECT extract(epoch FROM max(end_date) - min(start_date)) FROM task_instance WHERE dag_id = $1
		AND run_id = (SELECT run_id FROM dag_run ORDER BY id DESC LIMIT 1)
		HAVING bool_and(state = 'success')`, dag)
}

// besideAirflow runs the same wide and chained shell jobs on both, one after the other.
func besideAirflow(l *lab, s *site) []figure {
	a, stop := l.startAirflow()
	a.seconds("wide") // so that its workers have started
	theirWide, theirChain := a.seconds("wide"), a.seconds("chain")
	stop()

	ours := func(count int, fields func(i int) string) float64 {
		defer s.serve("--slots", strconv.Itoa(airflowSlots))()
		s.play("", count, fields, justBefore)
		return s.secondsFrom("started_at")
	}
	ourWide := ours(wideJobs, func(int) string { return atNoon + `shell: "true"` })
	ourChain := ours(chainedJobs, chainedShell)
	return []figure{
		{"200 shell jobs side by side: s", ourWide}, {"  Airflow's", theirWide}, {"  Airflow's/ours", theirWide / ourWide},
		{"a chain of 50: s", ourChain}, {"  Airflow's", theirChain}, {"  Airflow's/ours", theirChain / ourChain},
	}
}
