//go:build engines

package e2e_test

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/zktest"
)

// sparkApp sums numbers on the executors. It then leaves its pid in a file, and goes on as it is told.
const sparkApp = `import os, sys, time
from pyspark import SparkContext
mode, file = sys.argv[1:3]
spark = SparkContext()
total = spark.parallelize(range(100), 2).map(lambda n: 1 // 0 if mode == "fail" else n).sum()
with open(file, "a") as out:
    print(os.getpid(), spark.master, total, os.environ["TAIER_TASK"], file=out)
while mode == "wait" and not os.path.exists(file + ".go"):
    time.sleep(0.05)
if "TAIER_OUTPUT" in os.environ:
    open(os.environ["TAIER_OUTPUT"] + "/total", "w").write(str(total))
`

// spark is an installation, set up to use loopback only.
type spark struct {
	t             *testing.T
	home, dir     string
	env           []string
	master, rest  string
	ui            string
	masterOptions string
	stopMaster    func()
}

func newSpark(t *testing.T) *spark {
	tools, err := filepath.Abs("../../.tools/spark")
	check(t, err)
	s, python := &spark{t: t, home: os.Getenv("SPARK_HOME"), dir: t.TempDir()}, cmp.Or(os.Getenv("PYSPARK_PYTHON"), "python3")
	if s.home == "" {
		found, _ := filepath.Glob(tools + "/lib/python3*/site-packages/pyspark")
		if found == nil {
			t.Fatal("there is no Spark; run make test-engines")
		}
		s.home, python = found[0], tools+"/bin/python"
	}
	s.env = []string{"SPARK_HOME=" + s.home, "PYSPARK_PYTHON=" + python, "SPARK_LOCAL_IP=" + zktest.Host, "SPARK_CONF_DIR=" + s.dir}
	check(t, os.WriteFile(s.dir+"/app.py", []byte(sparkApp), 0o600))
	// A quick start matters more here than a quick finish.
	check(t, os.WriteFile(s.dir+"/spark-env.sh",
		[]byte("export SPARK_LOCAL_HOSTNAME="+zktest.Host+" JAVA_TOOL_OPTIONS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'\n"), 0o600))
	return s
}

const sparkConf = `{spark.ui.enabled: false, spark.driver.host: 127.0.0.1, spark.driver.bindAddress: 127.0.0.1, spark.cores.max: 1,
      spark.driver.memory: 512m, spark.executor.memory: 512m, spark.sql.catalogImplementation: in-memory}`

// newAddress returns an address that nothing else takes in the seconds that Spark needs to bind it.
func newAddress() string { return zktest.Host + ":" + zktest.Port() }

func (s *spark) daemon(options string, args ...string) (stop func()) {
	cmd := exec.Command(s.home+"/bin/spark-class", append(args, "--host", zktest.Host)...)
	cmd.Dir, cmd.Env = s.dir, append([]string{"PATH=" + os.Getenv("PATH"), "SPARK_MASTER_OPTS=" + options}, s.env...)
	return background(s.t, cmd)
}

func (s *spark) startMaster() {
	port := func(address string) string { return address[strings.LastIndex(address, ":")+1:] }
	s.stopMaster = s.daemon("-Dspark.master.rest.enabled=true -Dspark.master.rest.host="+zktest.Host+
		" -Dspark.master.rest.port="+port(s.rest)+s.masterOptions,
		"org.apache.spark.deploy.master.Master", "--port", port(s.master), "--webui-port", port(s.ui))
}

type sparkState struct {
	Status                          string
	AliveWorkers                    int
	ActiveDrivers, CompletedDrivers []struct{ ID, State string }
}

func (s *spark) await(want func(sparkState) bool) {
	s.t.Helper()
	pgtest.Eventually(s.t, func() error {
		response, err := http.Get(s.ui + "/json/")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var state sparkState
		if err := json.NewDecoder(response.Body).Decode(&state); err != nil || !want(state) {
			return fmt.Errorf("the master has %+v: %w", state, err)
		}
		return nil
	})
}

func (s *spark) startCluster() {
	s.startNewMaster()
	s.await(func(sparkState) bool { return true })
	s.startWorker(s.master)
}

func (s *spark) startNewMaster() {
	s.master, s.rest, s.ui = "spark://"+newAddress(), "http://"+newAddress(), "http://"+newAddress()
	s.startMaster()
}

func (s *spark) startWorker(masters string) {
	s.daemon("", "org.apache.spark.deploy.worker.Worker", masters,
		"--webui-port", zktest.Port(), "--cores", "8", "--memory", "6g", "--work-dir", s.dir+"/work")
	s.await(func(state sparkState) bool { return state.AliveWorkers == 1 })
}

// app writes a task that runs sparkApp, with a file of the task's name in a folder.
func (s *spark) app(name, connection, mode, dir string) string {
	return fmt.Sprintf("\n  - {name: %s, connection: %s, spark: {app: %s/app.py, args: [%s, %s/%[1]s]}}",
		name, connection, s.dir, mode, dir)
}

func TestEngineSparkInLocalMode(t *testing.T) {
	t.Parallel()
	s, n := newSpark(t), newNode(t, server)
	n.env = append(n.env, s.env...)
	n.serve("--connections", "local: {master: 'local[2]', conf: "+sparkConf+"}")
	n.apply(`tasks:` + s.app("good", "local", "wait", n.home) + s.app("bad", "local", "fail", n.home) + `
  - name: query
    connection: local
    steps:
      - name: a
        retries: 0
        partitions:
          - |-
            ` + awkward + `
        spark: {sql: "select concat('«', ${TAIER_PARTITION}, '>'), year(date '${TAIER_DAY}') - 2025; -- so; far\nselect * from nowhere"}`)
	n.refuses("[TABLE_OR_VIEW_NOT_FOUND]", "run", "query", "--wait")
	if log := n.run("logs", "1", "--step", "a"); !strings.Contains(log, "«"+awkward+">\t2\n") {
		t.Errorf("got %s", log)
	}
	n.refuses("ZeroDivisionError", "run", "bad", "--wait")
	n.write("try.yaml", `tasks: [{name: tried, connection: local, spark: {sql: select 6 * 7}}]`)
	n.prints(`^42$`, "try", "try.yaml", "--task", "tried", "--connections", "local: {master: 'local[1]', conf: "+sparkConf+"}")
	// Outside a call to Spark, a Python driver outlives a spark-submit that is killed alone.
	n.run("run", "good")
	pid, said, _ := strings.Cut(n.await("good", 1)[0], " ")
	if n.run("kill", "good@today", "--wait"); alive(pid) || said != "local[2] 4950 good" {
		t.Errorf("it said %q; alive: %t", said, alive(pid))
	}
}

func TestEngineSparkStandalone(t *testing.T) {
	t.Parallel()
	s := newSpark(t)
	s.startCluster()
	f := newFleet(t, 2, zktest.Start(t, 1), append(s.env, "TAIERD_LEASE=10s",
		"TAIERD_OUTPUTS_DIR=shared", "TAIERD_OUTPUTS_SHARED=true",
		fmt.Sprintf(`TAIERD_CONNECTIONS=client: {master: %q, conf: %s}
cluster: {master: %[1]q, conf: %[2]s, rest: %q}`, s.master, sparkConf, s.rest))...).from(noon)
	f.serve()
	n := f.members[0]
	n.apply(`defaults: {connection: cluster, on_lost: retry}
tasks:` + s.app("client", "client", "end", n.home) + `
  - name: survivor
    steps:
      - {name: sum, spark: {app: ` + s.dir + `/app.py, args: [wait, ` + n.home + `/survivor, "${TAIER_OUTPUT}"]}}
      - {name: show, shuffle: sum, shell: cat $TAIER_INPUTS/sum/0/total}
  - {name: bad, spark: {sql: select * from nowhere}}
  - {name: no_jar, spark: {app: /nowhere.jar, class: Main}}
  - {name: sleeper, spark: {app: ` + s.dir + `/sleep.py}}
  - {name: fragile, on_lost: fail, spark: {app: ` + s.dir + `/sleep.py}}
  - {name: stuck, spark: {app: /a.py, conf: {spark.driver.cores: 99}}}`)
	check(t, os.WriteFile(s.dir+"/sleep.py", []byte("import time\ntime.sleep(600)\n"), 0o600))
	drivers := func(active, completed int) {
		t.Helper()
		s.await(func(state sparkState) bool {
			return len(state.ActiveDrivers) == active && len(state.CompletedDrivers) == completed
		})
	}
	submitted := func(count string) {
		t.Helper()
		f.Await(count, `SELECT count(*) FROM schedule_submission WHERE id <> '' AND state = ''`)
	}

	n.run("run", "client", "--wait")
	n.refuses("is FAILED", "run", "bad", "--wait")
	n.refuses("is ERROR", "run", "no_jar", "--wait")
	n.run("run", "sleeper")
	drivers(1, 2)
	n.run("kill", "sleeper@today", "--wait")
	n.prints(`is KILLED$`, "logs", "sleeper@today")

	// Its node dies. The other goes on watching one driver, and kills that of a job which may not be retried.
	other := f.members[1]
	other.kill()
	other.serve("--slots", "0")
	n.run("run", "survivor")
	n.run("run", "fragile")
	submitted("2")
	n.await("survivor", 1)
	n.kill()
	other.kill()
	other.serve()
	f.Await("fragile|failed|1; survivor|running|2",
		`SELECT task, status, attempts FROM report.jobs WHERE task IN ('fragile', 'survivor') ORDER BY 1`)
	drivers(1, 4)
	n.write("survivor.go", "")
	f.Await("succeeded|n2", `SELECT status, node FROM report.jobs WHERE task = 'survivor'`)
	drivers(0, 5)
	other.prints(`\A4950\z`, "logs", "survivor@today", "--step", "show")
	for _, name := range []string{"client", "survivor"} {
		if _, said, _ := strings.Cut(n.read(name), " "); said != s.master+" 4950 "+name+"\n" {
			t.Errorf("%s said %q", name, said)
		}
	}

	// A master that restarts with no recovery forgets its drivers.
	other.run("run", "stuck")
	submitted("1")
	s.stopMaster()
	s.startMaster()
	f.Await("unknown", `SELECT outcome FROM report.attempts WHERE task = 'stuck'`)
	other.prints("no longer knows driver-", "why", "stuck@today")
	f.Await("0", `SELECT count(*) FROM schedule_submission`)
}

func TestEngineSparkWithAStandbyMasterAndAToken(t *testing.T) {
	t.Parallel()
	key := []byte(strings.Repeat("k", 32))
	encode := base64.RawURLEncoding.EncodeToString
	token := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode([]byte("{}"))
	signer := hmac.New(sha256.New, key)
	signer.Write([]byte(token))
	token += "." + encode(signer.Sum(nil))

	first := newSpark(t)
	first.masterOptions = " -Dspark.deploy.recoveryMode=ZOOKEEPER -Dspark.deploy.zookeeper.url=" +
		zktest.Start(t, 1, "maxSessionTimeout=6000")[0].Address +
		" -Dspark.master.rest.filters=org.apache.spark.ui.JWSFilter -Dspark.org.apache.spark.ui.JWSFilter.param.secretKey=" + encode(key)
	second := *first
	first.startNewMaster()
	first.await(func(state sparkState) bool { return state.Status == "ALIVE" })
	second.startNewMaster()
	both := first.master + "," + strings.TrimPrefix(second.master, "spark://")
	first.startWorker(both)
	second.await(func(state sparkState) bool { return state.Status == "STANDBY" })
	check(t, os.WriteFile(first.dir+"/sleep.py", []byte("import time\ntime.sleep(600)\n"), 0o600))

	n := newNode(t, server)
	n.env = append(n.env, "TOKEN="+token)
	rest := second.rest + "," + strings.TrimPrefix(first.rest, "http://")
	n.serve("--secrets", "{TOKEN: {env: TOKEN}}", "--connections", fmt.Sprintf(`bare: {master: %q, rest: %q}
both: {master: %[1]q, rest: %[2]q, token_secret: TOKEN, conf: %s}`, both, rest, sparkConf))
	n.apply(`defaults: {spark: {app: ` + first.dir + `/sleep.py}}
tasks: [{name: bare, connection: bare}, {name: sleeper, connection: both}]`)
	n.refuses("check the connection's token_secret", "run", "bare", "--wait")
	n.run("run", "sleeper")
	isRunning := func(state sparkState) bool {
		return state.Status == "ALIVE" && len(state.ActiveDrivers) == 1 && state.ActiveDrivers[0].State == "RUNNING"
	}
	first.await(isRunning)
	n.Await("1", `SELECT count(*) FROM schedule_submission WHERE id <> ''`)
	first.stopMaster()
	second.await(isRunning)
	n.run("kill", "sleeper@today", "--wait")
	n.prints(`is KILLED$`, "logs", "sleeper@today")
	n.Expect("failed; killed", `SELECT outcome FROM report.attempts ORDER BY job_id`)
}
