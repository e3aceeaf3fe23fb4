//go:build engines

package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/podmantest"
	"taierd/internal/testkit/zktest"
)

// TestEngineKubernetes shares one cluster among its parts, which each leave it empty.
func TestEngineKubernetes(t *testing.T) {
	t.Parallel()
	engine := podmantest.Start(t)
	importShells(engine)
	k := newKubernetes(t, engine)
	for _, part := range []struct {
		name string
		run  func(*testing.T, *kubernetes)
	}{
		{"a pod that cannot start says why", podsThatCannotStart}, // first, while Pod Security is enforced
		{"bodies run as on an engine", bodiesOnKubernetes},
		{"jobs take no worker slot, and are stopped", jobsAreWatchedAndStopped},
		{"a node is killed between any two calls", killedBetweenCalls},
		{"another node goes on with the same Job", anotherNodeWatchesTheJob},
		{"the manifests hold, and their settings work in a pod", manifestsAndInCluster},
		{"a Spark driver is judged by its container", func(t *testing.T, k *kubernetes) { sparkOnKubernetes(t, k, engine) }},
	} {
		t.Run(part.name, func(t *testing.T) {
			k.t = t
			k.setIntercept(nil)
			part.run(t, k)
			k.awaitEmpty("taierd-jobs")
		})
	}
}

func podsThatCannotStart(t *testing.T, k *kubernetes) {
	n := newNode(t, server)
	n.write("away.yaml", k.Kubeconfig("https://"+newAddress(), k.token))
	n.useConnections(k.connection("containers", "start_timeout: 4s"),
		k.connection("privileged", `pod_template: {spec: {containers: [{name: job, securityContext: {privileged: true}}]}}`),
		k.connection("misspelt", `pod_template: {spec: {nodeSelecter: {disk: ssd}}}`),
		fmt.Sprintf(`forbidden: {kubeconfig: %q, namespace: default}`, k.kubeconfig), `away: {kubeconfig: away.yaml, start_timeout: 1s}`)
	n.serve()
	n.apply(`defaults: {image: "localhost/busybox:1", shell: "true"}
tasks:
  - {name: huge, resources: {memory: 1T}}
  - {name: no_image, image: "localhost/nothing:1"}
  - {name: privileged, runs_on: privileged}
  - {name: misspelt, runs_on: misspelt}
  - {name: forbidden, runs_on: forbidden}
  - {name: away, runs_on: away}
  - {name: no_tar, image: "localhost/bare:1", shell: "", command: [/busybox], files: [away.yaml]}`)
	n.run("run", "huge")
	n.Await("t", `SELECT reason LIKE 'no node takes its pod: %Insufficient memory%' FROM report.jobs`)
	for name, want := range map[string]string{
		"no_image":   `it could not start: its image cannot be pulled: failed to resolve reference "localhost/nothing:1"`,
		"privileged": "it could not start: its pod is refused: pods ",
		"misspelt":   `unknown field "spec.template.spec.nodeSelecter"`,
		"forbidden":  "it could not start: its Job is refused: jobs.batch is forbidden",
		"away":       "it could not start: the Kubernetes API at " + zktest.Host,
		"no_tar":     "its files could not be unpacked, which takes sh, tar and gzip in its image",
	} {
		n.refuses(want, "run", name, "--wait")
	}
	n.Await("t", `SELECT reason LIKE 'it did not start within 4s: no node takes its pod: %' FROM report.jobs WHERE task = 'huge'`)
}

func bodiesOnKubernetes(t *testing.T, k *kubernetes) {
	n := newNode(t, server)
	const sidecar = `pod_template: {metadata: {labels: {team: data}},` +
		` spec: {terminationGracePeriodSeconds: 0, containers: [{name: proxy, image: "localhost/busybox:1", command: [sleep, "600"]}]}}`
	n.useConnections(k.connection("containers", ""), k.connection("with_sidecar", sidecar))
	n.serve()
	k.setIntercept(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		sent, _ := io.ReadAll(r.Body)
		if strings.HasSuffix(r.URL.Path, "/jobs") && strings.Contains(string(sent), "hunter2-$(") {
			t.Errorf("a Job shows a secret: %s", sent)
		}
		r.Body = io.NopCloser(bytes.NewReader(sent))
		forward.ServeHTTP(w, r)
	})
	n.expectBodiesInImages()

	n.apply(`defaults: {image: "localhost/busybox:1"}
tasks:
  - {name: sidecar, runs_on: with_sidecar, shell: "true"}
  - {name: long_result, results: [x], shell: 'for i in $(seq 1000); do echo x=$i; done > $TAIER_RESULTS'}
  - {name: retried, retries: 1, retry_delay: 0s, shell: '[ $TAIER_ATTEMPT = 2 ]'}`)
	n.run("run", "sidecar", "--wait")
	n.refuses("its results have 4096 bytes or more, and Kubernetes keeps no more than that", "run", "long_result", "--wait")
	n.run("run", "retried", "--wait")
	n.Await("0", `SELECT count(*) FROM schedule_submission`)
}

func jobsAreWatchedAndStopped(t *testing.T, k *kubernetes) {
	n := newNode(t, server)
	n.useConnections(k.sharingHome(n.home))
	n.serve("--slots", "1")
	n.apply(`defaults: {image: "localhost/busybox:1"}
tasks:
  - name: held
    overlap: allow
    resources: {memory: 64M, cpu: 0.5}
    shell: 'cd /home; seq 3; echo started >> ran; ` + untilGo + `; seq 4 6'
  - {name: polite, command: [sh, -c, 'trap "exit 0" TERM; echo started >> /home/ran; sleep 600 & wait']}
  - {name: on_node, image: "", shell: "true"}`)
	for _, name := range []string{"held", "held", "held", "polite"} {
		n.run("run", name)
	}
	n.await("ran", 4)
	n.run("restart", "n1", "--wait")
	n.run("run", "on_node", "--wait")
	n.prints(`^n1 +alive +1 +0 `, "status")
	inJob := func(id int, verb, kind string, more ...string) string {
		return k.Kubectl(append([]string{verb, kind, "--namespace", "taierd-jobs", "--selector", fmt.Sprint("taierd/job=", id)}, more...)...)
	}
	const wanted = `{"limits":{"cpu":"500m","memory":"64Mi"},"requests":{"cpu":"500m","memory":"64Mi"}} false`
	path := "jsonpath={.items[0].spec.containers[0].resources} {.items[0].spec.automountServiceAccountToken}"
	if got := inJob(1, "get", "pods", "--output", path); got != wanted {
		t.Errorf("the pod has %s", got)
	}

	n.run("kill", "2")
	n.Await("killed", `SELECT status FROM report.jobs WHERE id = 2`)
	if left := inJob(2, "get", "pods", "--output", "name"); left != "" {
		t.Errorf("%s outlived its killed job", left)
	}
	inJob(3, "delete", "jobs")
	inJob(4, "delete", "pods")
	n.Await("failed; failed", `SELECT status FROM report.jobs WHERE id IN (3, 4)`)
	n.Expect("its pod was stopped by someone else", `SELECT reason FROM report.jobs WHERE id = 4`)

	// The watches and the log break, and the job ends while the API is away.
	k.setIntercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	k.proxy.CloseClientConnections()
	n.Await("502 Bad Gateway", `SELECT reason FROM report.jobs WHERE id = 1`)
	n.write("go", "")
	k.Kubectl("wait", "--namespace", "taierd-jobs", "--selector", "taierd/job=1", "--for", "condition=Complete", "jobs")
	k.setIntercept(nil)
	n.Await("succeeded|1", `SELECT status, attempts FROM report.jobs WHERE id = 1`)
	n.prints(`\A1\n2\n3\n4\n5\n6\n\z`, "logs", "1")
	n.Await("0", `SELECT count(*) FROM schedule_submission`)
}

// killedBetweenCalls kills the daemon and its worker just before each call, and just before it hears the answer.
func killedBetweenCalls(t *testing.T, k *kubernetes) {
	n := newNode(t, server)
	n.useConnections(k.sharingHome(n.home))
	n.serve()
	n.write("data", "5")
	n.apply(`tasks: [{name: a, image: "localhost/busybox:1", on_lost: retry, files: [data], results: [x],
  shell: 'echo $TAIER_JOB_ID >> /home/ran; echo x=$(cat data) | tee $TAIER_RESULTS'}]`)
	calls := []struct {
		pattern string
		skipped int64
	}{
		{`POST .*/jobs\?`, 0}, {`POST .*/secrets\?`, 0}, {`POST .*/secrets\?`, 1}, {`PATCH `, 0},
		{`GET .*/pods\?labelSelector`, 0}, {`GET .*follow=false`, 0}, {`DELETE `, 0},
	}
	jobs := 0
	for _, call := range calls {
		for _, arrives := range []bool{false, true} {
			n.run("restart", "n1", "--wait") // so that a new worker must list the pods
			madeBefore := k.jobsMade.Load()
			caught := make(chan struct{})
			var matches atomic.Int64
			k.setIntercept(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
				if !regexp.MustCompile(call.pattern).MatchString(r.Method+" "+r.RequestURI) || matches.Add(1) != call.skipped+1 {
					forward.ServeHTTP(w, r)
					return
				}
				if arrives {
					forward.ServeHTTP(httptest.NewRecorder(), r)
				}
				close(caught)
				<-r.Context().Done()
			})
			id := n.runTask("a")
			jobs++
			if call.pattern == `DELETE ` {
				n.Await("succeeded", `SELECT status FROM report.jobs WHERE id = $1`, id)
				n.run("restart", "n1") // which spares the wait for the next clean-up
			}
			n.awaitCaught(caught)
			n.kill()
			n.serve()
			n.Await("succeeded|5", `SELECT status, value FROM report.jobs JOIN report.results ON job_id = id WHERE id = $1`, id)
			n.prints(`^x=5$`, "logs", id)
			if made, ran := k.jobsMade.Load()-madeBefore, strings.Count(n.read("ran"), "\n"); made != 1 || ran != jobs {
				t.Fatalf("killed at %v, arrived %t: %d Jobs were made, and %d scripts have run for %d jobs", call, arrives, made, ran, jobs)
			}
			n.run("restart", "n1", "--wait")
			n.Await("0", `SELECT count(*) FROM schedule_submission`)
		}
	}
}

func (n *node) awaitCaught(caught <-chan struct{}) {
	n.t.Helper()
	pgtest.Eventually(n.t, func() error {
		select {
		case <-caught:
			return nil
		default:
			return fmt.Errorf("no call was caught: %s", n.Text(`SELECT status, reason FROM report.jobs ORDER BY id DESC LIMIT 1`))
		}
	})
}

func anotherNodeWatchesTheJob(t *testing.T, k *kubernetes) {
	f := newFleet(t, 2, zktest.Start(t, 1), "TAIERD_LEASE=4s").from("2027-03-01 12:00")
	first, second := f.members[0], f.members[1]
	first.useConnections(k.sharingHome(first.home))
	second.useConnections(k.sharingHome(first.home))
	first.serve()
	first.apply(`defaults: {image: "localhost/busybox:1", shell: 'cd /home; echo one; echo started >> ran; ` + untilGo + `; echo two'}
tasks: [{name: watched, on_lost: retry}, {name: vanished, on_lost: retry}, {name: given_up}]`)
	madeBefore := k.jobsMade.Load()
	for _, name := range []string{"watched", "vanished", "given_up"} {
		first.run("run", name)
	}
	first.await("ran", 3)
	first.kill()
	k.Kubectl("delete", "jobs", "--namespace", "taierd-jobs", "--selector", "taierd/job=2", "--cascade=foreground")

	// This one is what a request of the dead node would leave, if it landed late.
	labels := k.Kubectl("get", "jobs", "--namespace", "taierd-jobs", "--output", "jsonpath={.items[0].metadata.labels}")
	_, err := k.Call(http.MethodPost, "/apis/batch/v1/namespaces/taierd-jobs/jobs", `{"metadata": {"name": "stray", "labels": `+labels+`},
		"spec": {"suspend": true, "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}}}`)
	check(t, err)

	second.serve()
	f.Await("1|lost; 1|running; 2|lost; 2|unknown; 3|lost", `SELECT job_id, outcome FROM report.attempts ORDER BY job_id, attempt`)
	pgtest.Eventually(t, func() error {
		if left := k.names("taierd-jobs", "jobs"); len(left) != 1 {
			return fmt.Errorf("the Jobs are %v", left)
		}
		return nil
	})
	second.write("go", "")
	f.Await("succeeded; failed; failed", `SELECT status FROM report.jobs ORDER BY id`)
	second.prints(`\A\[taierd: going on with the Job taierd-1-watched-\w+ of an earlier attempt\]\none\ntwo\n\z`, "logs", "1")
	if made := k.jobsMade.Load() - madeBefore; made != 3 {
		t.Errorf("%d Jobs were made", made)
	}
	f.Await("0", `SELECT count(*) FROM schedule_submission`)
}

// manifestsAndInCluster runs the daemon on this machine, with the files and variables that a pod would have.
func manifestsAndInCluster(t *testing.T, k *kubernetes) {
	k.Kubectl("apply", "--validate=strict", "-f", "../../deploy/kubernetes")
	n := newNode(t, server)
	n.write("taierd.yaml", k.Kubectl("get", "configmap", "taierd", "--namespace", "taierd", "--output", `jsonpath={.data.taierd\.yaml}`))
	n.write("token", k.token)
	host, port, _ := strings.Cut(strings.TrimPrefix(k.URL, "https://"), ":")
	n.env = append(n.env, "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
	n.write("in-pod", fmt.Sprintf(`#!/bin/sh
exec unshare --mount sh -ec 'mount -t tmpfs none /run; dir=/var/run/secrets/kubernetes.io/serviceaccount
	mkdir -p $dir; cp token $dir; cp %s $dir/ca.crt; exec "$@"' sh %s "$@"`, k.Certificate, release))
	n.binary = filepath.Join(n.home, "in-pod")
	check(t, os.Chmod(n.binary, 0o755))
	n.serve("--config", "taierd.yaml")
	n.apply(`tasks: [{name: a, image: "localhost/busybox:1", shell: echo in the cluster}]`)
	n.prints(`\Ain the cluster\n\z`, "logs", n.runTask("a", "--wait"))
	n.Await("0", `SELECT count(*) FROM schedule_submission`)
}

// sparkOnKubernetes has the real spark-submit make the pod. Its image holds no Spark, but a script that takes the same arguments.
func sparkOnKubernetes(t *testing.T, k *kubernetes, engine *podmantest.Engine) {
	engine.Import("localhost/spark:1", func(t testing.TB, root string) {
		podmantest.AddBusybox(t, root)
		const script = "#!/bin/sh\nfor last; do :; done\necho \"$1 $TAIER_TASK ${#KEY} $last\"; echo started >> /home/ran\n" +
			"cd /home; " + untilGo + "; [ $TAIER_TASK != bad ]\n"
		check(t, os.WriteFile(filepath.Join(root, "entrypoint"), []byte(script), 0o755))
	}, `ENTRYPOINT ["/entrypoint"]`)
	k.Kubectl("label", "namespace", "taierd-spark", "pod-security.kubernetes.io/enforce-")
	n := newNode(t, server)
	n.env = append(n.env, newSpark(t).env...)
	const volume = "spark.kubernetes.driver.volumes.hostPath.home."
	n.useConnections(fmt.Sprintf(`spark: {master: "k8s://%s", deploy_mode: cluster, kubeconfig: %q, namespace: taierd-spark, conf: {`+
		`spark.kubernetes.container.image: "localhost/spark:1", spark.kubernetes.authenticate.driver.serviceAccountName: spark, `+
		`%[3]smount.path: /home, %[3]soptions.path: %q}}`, k.proxy.URL, k.kubeconfig, volume, n.home))
	n.serve()
	n.write("mount.yaml", `tasks: [{name: a, connection: spark, spark: {app: "local:///a.py", conf: {`+volume+`options.path: /}}}]`)
	n.refuses("only the connection's conf may set spark.kubernetes.driver.volumes", "apply", "mount.yaml")
	n.apply(`defaults: {connection: spark, secrets: [KEY], on_lost: retry, spark: {app: "local:///a.py", args: ["it's $(HOME) ${TAIER_DAY}"]}}
tasks: [{name: good}, {name: bad}, {name: unsent, spark: {app: /nowhere/a.py}}]`)

	// The first spark-submit is cut off between the pod and its ConfigMap.
	caught := make(chan struct{})
	var once sync.Once
	k.setIntercept(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		isFirst := false
		if strings.Contains(r.URL.Path, "/configmaps") {
			once.Do(func() { isFirst = true })
		}
		if !isFirst {
			forward.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice that the client has gone
		close(caught)
		<-r.Context().Done()
	})
	n.run("run", "good")
	n.awaitCaught(caught)
	n.kill()
	n.serve()
	n.await("ran", 1)
	if pod := k.Kubectl("get", "pods", "--namespace", "taierd-spark", "--output", "yaml"); strings.Contains(pod, "hunter2") {
		t.Errorf("the driver's pod shows a secret:\n%s", pod)
	}
	n.kill()
	n.serve()
	n.Await("lost; lost; running", `SELECT outcome FROM report.attempts ORDER BY attempt`)
	n.write("go", "")
	n.Await("succeeded", `SELECT status FROM report.jobs`)
	n.prints(fmt.Sprintf(`^driver good %d it's \$\(HOME\) 2027-03-01$`, len(theKey)), "logs", "1")
	if ran := n.read("ran"); ran != "started\n" {
		t.Errorf("the driver wrote %q", ran)
	}

	n.refuses("is failed: exit code 1", "run", "bad", "--wait")
	n.refuses("it could not be submitted: ", "run", "unsent", "--wait")
	k.awaitEmpty("taierd-spark")
}
