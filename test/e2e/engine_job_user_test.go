//go:build engines

package e2e_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"taierd/internal/testkit/pgtest"
)

// installPackage really installs the .deb, in a mount namespace whose changes end with the test.
// It returns a command that runs another in there.
func installPackage(t *testing.T) (enter string) {
	if os.Geteuid() != 0 {
		t.Fatal("this test makes users, so it needs root")
	}
	dir := t.TempDir()
	shell(t, "../..", `scripts/dist "$@"`, release, "v1.2.3", dir)
	holder := exec.Command("unshare", "--mount", "sh", "-ec", `
		mkdir layers; mount -t tmpfs none layers
		for top in etc usr var; do
			mkdir layers/$top layers/$top.work
			mount -t overlay none -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work /$top
		done
		mount -t tmpfs none /run # so that the package finds no systemd to talk to
		PATH=$PATH:/usr/sbin:/sbin dpkg -i taierd_*.deb >&2
		echo ready; exec cat`)
	var complaints strings.Builder
	holder.Dir, holder.Stderr = dir, &complaints
	input, err := holder.StdinPipe()
	check(t, err)
	output, err := holder.StdoutPipe()
	check(t, err)
	check(t, holder.Start())
	t.Cleanup(func() { input.Close(); _ = holder.Wait() })
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		t.Fatalf("installing the package: %v: %s", holder.Wait(), &complaints)
	}
	return fmt.Sprintf("nsenter --mount --target %d", holder.Process.Pid)
}

// asSystemd returns the command by which systemd would start the installed unit.
func asSystemd(t *testing.T, enter string) string {
	unit := shell(t, "/", enter+" cat /usr/lib/systemd/system/taierd.service")
	setting := func(name string) string {
		found := regexp.MustCompile(`(?m)^` + name + `=(.*)$`).FindStringSubmatch(unit)
		if found == nil {
			return ""
		}
		return found[1]
	}
	for _, folder := range strings.Fields(setting("StateDirectory")) {
		shell(t, "/", fmt.Sprintf("%s install -d -m %s -o %s -g %[3]s /var/lib/%s",
			enter, setting("StateDirectoryMode"), setting("User"), folder))
	}
	rights := "-all" + strings.ToLower(strings.NewReplacer("CAP_", ",+", " ", "").Replace(setting("AmbientCapabilities")))
	return fmt.Sprintf("setpriv --reuid %s --regid %[1]s --init-groups --inh-caps %s --ambient-caps %[2]s "+
		"env -C %s HOME=/var/lib/taierd %s %s",
		setting("User"), rights, setting("WorkingDirectory"), setting("Environment"), setting("ExecStart"))
}

// asDocker gives the daemon its rights as the image does, by the Dockerfile's own commands.
func asDocker(t *testing.T, enter string) string {
	dockerfile := strings.ReplaceAll(shell(t, "../..", "cat Dockerfile"), "\\\n", "")
	find := func(pattern string) string { return regexp.MustCompile(pattern).FindStringSubmatch(dockerfile)[1] }
	shell(t, "/", enter+` sh -ec "$1"`, "cp /usr/bin/taierd /usr/local/bin; "+find(`RUN (install -D .*)`))
	shell(t, "/", enter+" install -d -m 700 -o taierd -g taierd /var/lib/taierd /var/lib/taierd/work")
	return fmt.Sprintf("setpriv --reuid taierd --regid taierd --init-groups env -C %s %s %s serve --config /etc/taierd/taierd.yaml",
		find(`WORKDIR (/var.*)`), find(`(TAIERD_JOB_USER=\S+)`), find(`ENTRYPOINT .*"(/.*)"`))
}

// useInstalled has the node use the installed package, with serve as some command. It returns a way to run scripts beside that.
func (n *node) useInstalled(enter, serve string) (inside func(script string) string) {
	n.write("taierd", fmt.Sprintf("#!/bin/sh\n[ $1 != serve ] || exec %s %s\nexec %[1]s taierd \"$@\"\n", enter, serve))
	n.binary = filepath.Join(n.home, "taierd")
	check(n.t, os.Chmod(n.binary, 0o755))
	n.env = append(n.env, "TAIERD_DATA_DIR=/var/lib/taierd")
	return func(script string) string {
		n.t.Helper()
		return shell(n.t, "/", enter+` sh -ec "$1"`, script)
	}
}

func TestEngineAJobCannotReachTheDaemonsFiles(t *testing.T) {
	t.Parallel()
	for name, startedAs := range map[string]func(*testing.T, string) string{"systemd": asSystemd, "docker": asDocker} {
		t.Run(name, func(t *testing.T) {
			n, enter := embedded(t), installPackage(t)
			inside := n.useInstalled(enter, startedAs(t, enter))
			n.env = append(n.env, "TAIERD_KILL_GRACE=1s", "TAIERD_LEASE=8s", "ONLY_OURS=daemon-variable")
			inside(`cd /etc/taierd; echo hunter2 > password; echo 'secrets: {PASSWORD: {file: password}}' >> taierd.yaml`)
			n.serve()
			apply := func(text string) {
				n.write("tasks.yaml", text)
				n.run("apply", filepath.Join(n.home, "tasks.yaml"))
			}
			output := func(script string) string {
				apply(fmt.Sprintf("tasks: [{name: a, shell: %q}]", "#!/bin/sh\n"+script+"\ntrue"))
				return n.run("logs", n.runTask("a", "--wait"))
			}
			expectKeptOut(t, output, n.daemon.Process.Pid)
			expectSensorsAndResultsKeptOut(n, apply, inside)
			expectWorkAsUsual(n, apply, inside)

			// A secret that every job could read keeps the daemon from starting.
			inside(`echo hunter2 > /var/lib/open.password; sed -i 's|file: password|file: /var/lib/open.password|' /etc/taierd/taierd.yaml`)
			n.refuses("job_user taierd-job can read /var/lib/open.password", "serve")
		})
	}
}

func expectKeptOut(t *testing.T, output func(script string) string, daemon int) {
	output(`cd ${dri} && rm -rf ./*`) // which leaves the database alone, or nothing below would run
	const want = "taierd-job /var/lib/taierd-job /var/lib/taierd-job\n"
	if got := output(`echo $(id -Gn) $HOME $PWD; grep '^Cap\(Inh\|Prm\|Eff\|Amb\).*[1-9a-f]$' /proc/self/status`); got != want {
		t.Errorf("a job is %q, want %q", got, want)
	}
	for _, script := range []string{
		"cat /var/lib/taierd/admin.token", "ls /var/lib/taierd", "touch /var/lib/taierd/work/x",
		"cat /etc/taierd/taierd.yaml", "cat /etc/taierd/taierd.env", "cat /etc/taierd/password", "touch /etc/taierd/x",
		fmt.Sprintf("cat /proc/%d/environ", daemon), fmt.Sprintf("ls /proc/%d/cwd/", daemon), "cat /proc/$PPID/environ",
		"! test -e /usr/local/libexec/taierd && echo Permission denied || /usr/local/libexec/taierd version",
	} {
		if got := output(script); !strings.Contains(got, "Permission denied") {
			t.Errorf("%s gives %q", script, got)
		}
	}
}

// expectSensorsAndResultsKeptOut is for the files that the daemon itself reads for a job. It has only that user's rights then.
func expectSensorsAndResultsKeptOut(n *node, apply func(string), inside func(string) string) {
	inside(`cd /var/lib; echo value=private > taierd/private; chown taierd taierd/private; chmod 600 taierd/private
		install -d -m 700 -o taierd-job taierd-job/in; touch taierd-job/in/a.csv; ln -s /var/lib/taierd taierd-job/link`)
	apply(`tasks:
  - {name: own, wait: {file: "~/in/*.csv", stable: 0s}, results: value, shell: 'echo "value=$TAIER_FILES" > "$TAIER_RESULTS"'}
  - {name: same_folder, run_as: daemon, wait: {file: "/var/lib/taierd-job/in/*.csv", stable: 0s, timeout: 1s}}
  - {name: listed, wait: {file: "/var/lib/taierd/priv*", stable: 0s, timeout: 1s}}
  - {name: named, wait: {file: /var/lib/taierd/private, stable: 0s, timeout: 1s}}
  - {name: linked, wait: {file: link/private, stable: 0s, timeout: 1s}}
  - {name: script, wait: {shell: 'test "$(id -un)" = taierd-job', timeout: 1s}}
  - {name: read_link, results: value, shell: 'stat -c "%U %a" "$TAIER_RESULTS"; ln -sf /var/lib/taierd/private "$TAIER_RESULTS"'}`)
	keptOut := []string{"same_folder", "listed", "named", "linked"}
	for _, task := range keptOut {
		n.run("run", task, "--key", "first")
	}
	n.prints(`^  value=/var/lib/taierd-job/in/a\.csv$`, "job", n.runTask("own", "--wait"))
	n.run("run", "script", "--wait")
	n.refuses("$TAIER_RESULTS cannot be read", "run", "read_link", "--wait")
	n.prints(`\Ataierd-job 600$`, "logs", "read_link@today")
	for _, task := range keptOut {
		n.refuses("permission denied", "run", task, "--key", "first", "--wait")
	}
	if got := inside(`cat /var/lib/taierd/private`); got != "value=private\n" {
		n.t.Errorf("the file behind the link holds %q", got)
	}
}

// expectWorkAsUsual shows that the right to change user is all that the daemon needs. It leaves the daemon stopped.
func expectWorkAsUsual(n *node, apply func(string), inside func(string) string) {
	apply(`tasks:
  - {name: secret, secrets: PASSWORD, shell: 'test ${#PASSWORD} = 7; echo ok > /dev/stderr; false'}
  - {name: root, run_as: root, shell: id}
  - {name: other, run_as: daemon, shell: id -un}
  - {name: slow, timeout: 1s, shell: "(setsid sleep 600 & echo $!); trap '' TERM; sleep 600"}
  - {name: endless, shell: "echo $$; exec sleep 600"}
  - name: steps
    steps:
      - {name: list, shell: 'umask 077; seq 2 > "$TAIER_OUTPUT/keys"'}
      - {name: make, partitions: {from: list}, shell: 'umask 077; cd "$TAIER_OUTPUT"; mkdir d; echo row > d/rows; chmod a-w d'}
      - {name: load, shuffle: make, shell: 'cat "$TAIER_INPUTS"/make/*/d/rows; ! touch "$TAIER_OUTPUT/../x" 2>/dev/null'}`)
	n.refuses("exit code 1 at line 1; last output: ok", "run", "secret", "--wait")
	n.refuses("only a daemon that runs as root runs commands as root", "run", "root", "--wait")
	n.prints(`\Adaemon$`, "logs", n.runTask("other", "--wait"))
	n.prints(`row\n.*row\n`, "logs", n.runTask("steps", "--wait"))
	pgtest.Eventually(n.t, func() error { return expectText(inside(`find /var/tmp -user taierd-job 2>&1 || true`), "") })
	n.refuses("timed out", "run", "slow", "--wait")
	n.awaitDeath(strings.Fields(n.run("logs", "slow@today"))[0])

	// The embedded database has none of the daemon's rights.
	got := inside(`grep CapPrm /proc/$(sed 1q /var/lib/taierd/postgres/data/postmaster.pid)/status`)
	if !strings.HasSuffix(got, "0000000000000000\n") {
		n.t.Errorf("PostgreSQL has %s", got)
	}
	id, pid := n.runTask("endless"), ""
	pgtest.Eventually(n.t, func() error {
		if pid = strings.TrimSpace(n.run("logs", id)); pid == "" {
			return errors.New("it has printed nothing")
		}
		return nil
	})

	// After a restart in place it still has the right to change user, and the job's user gets a copy of its files.
	n.run("restart", "n1", "--wait")
	n.write("code", "id -un")
	apply(`tasks: [{name: coded, files: [code], shell: 'sh code; stat -c %U code; mkdir kept; touch kept/x; chmod a-w kept'}]`)
	n.prints(`\Ataierd-job\ntaierd-job\n\z`, "logs", n.runTask("coded", "--wait"))
	if left := inside(`find /var/tmp -user taierd-job`); left != "" || !alive(pid) {
		n.t.Errorf("the job under way is alive: %t; the copy has left %q", alive(pid), left)
	}
	n.killDaemon()
	n.awaitDeath(pid)
}
