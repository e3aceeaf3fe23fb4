package e2e_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func shell(t testing.TB, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("sh", append([]string{"-euc", script, "sh"}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

func TestPackagesInstallAServiceThatRuns(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	shell(t, "../..", `scripts/dist "$@"`, release, "v1.2.3", dist)
	for name, p := range map[string]struct{ prefix, install string }{
		"tarball": {"usr/local", `tar -xzf "$1"/taierd-1.2.3-*.tar.gz; DESTDIR=$PWD taierd-*/install
			systemd-sysusers --root="$PWD" taierd.conf`},
		"deb": {"usr", `mkdir -p var/lib/dpkg
			dpkg --root="$PWD" --log=/dev/null --force-not-root --force-script-chrootless --force-depends -i "$1"/taierd_1.2.3_*.deb`},
	} {
		t.Run(name, func(t *testing.T) {
			n := embedded(t)
			shell(t, n.home, p.install, dist)
			shell(t, n.home, `echo 'slots: 7' >> etc/taierd/taierd.yaml; `+p.install, dist) // an upgrade keeps settings
			if passwd := n.read("etc/passwd"); !strings.HasPrefix(passwd, "taierd:") || !strings.Contains(passwd, "\ntaierd-job:") {
				t.Errorf("the users are %q", passwd)
			}
			if info, err := os.Stat(filepath.Join(n.home, "etc/taierd/taierd.env")); err != nil || info.Mode() != 0o600 {
				t.Errorf("the file of secrets: %v, %v", info, err)
			}
			if complaints := shell(t, n.home, `
				mkdir -p usr/bin; cp /bin/true usr/bin/sh
				mkdir -p etc/systemd/system; printf '[Unit]\n' > etc/systemd/system/sysinit.target
				systemd-analyze verify --root="$PWD" taierd.service`); complaints != "" {
				t.Errorf("systemd says: %s", complaints)
			}

			// Run the unit's own command, with the test in systemd's place.
			unit := n.read(p.prefix + "/lib/systemd/system/taierd.service")
			start := regexp.MustCompile(`(?m)^ExecStart=taierd serve (.*)$`).FindStringSubmatch(unit)
			systemd, err := net.ListenPacket("unixgram", "@"+n.home)
			check(t, err)
			defer systemd.Close()
			hear := func(want string) {
				t.Helper()
				check(t, systemd.SetDeadline(time.Now().Add(2*time.Minute)))
				for message := make([]byte, 200); ; {
					size, _, err := systemd.ReadFrom(message)
					check(t, err)
					if string(message[:size]) == want {
						return
					}
				}
			}
			n.binary = filepath.Join(n.home, p.prefix, "bin/taierd")
			n.env = append(n.env, "NOTIFY_SOCKET=@"+n.home)
			n.start(strings.Fields(strings.ReplaceAll(start[1], " /", " "))...)
			hear("READY=1")
			n.env = append(n.env, "TAIERD_DATA_DIR=var/lib/taierd")
			n.prints(`^n1 +alive +7 `, "status")
			hear("WATCHDOG=1")
			n.apply(`tasks: [{name: a, shell: '[ -z "${NOTIFY_SOCKET-}" ]'}]`)
			n.run("run", "a", "--wait")
			if !strings.Contains(unit, "\nExecReload=sh -c 'kill -USR2 $MAINPID'\n") {
				t.Error("the unit has another way to reload")
			}
			n.signal(syscall.SIGUSR2)
			hear("RELOADING=1")
			hear("READY=1")
			n.signal(syscall.SIGTERM)
			hear("STOPPING=1\nEXTEND_TIMEOUT_USEC=110000000")
			check(t, n.wait())
		})
	}
}

// A misspelt variable would be ignored, and no test runs these files.
func TestDeploymentFilesNameRealSettings(t *testing.T) {
	t.Parallel()
	n := embedded(t)
	for _, file := range []string{"Dockerfile", "docker-compose.yml", "deploy/taierd.env"} {
		text, err := os.ReadFile(filepath.Join("../..", file))
		check(t, err)
		variables := regexp.MustCompile(`TAIERD_[A-Z_]*`).FindAllString(string(text), -1)
		if len(variables) == 0 {
			t.Fatalf("%s names no TAIERD_ variable, so this test checks nothing in it", file)
		}
		// A configuration file, unlike the environment, is refused for a name that is no setting.
		var settings strings.Builder
		slices.Sort(variables)
		for _, variable := range slices.Compact(variables) {
			settings.WriteString(strings.ToLower(strings.TrimPrefix(variable, "TAIERD_")) + ": null\n")
		}
		n.write("all.yaml", settings.String())
		n.run("version", "--config", "all.yaml")
	}
}
