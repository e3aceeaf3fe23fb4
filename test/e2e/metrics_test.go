package e2e_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const monitoring = "../../deploy/prometheus/"

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	program, err := exec.LookPath("promtool")
	if err != nil {
		program = "../../.tools/promtool/promtool"
	}
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v: %s", args, err, output)
	}
}

func TestMetricsAndWhatReadsThem(t *testing.T) {
	n := aNight(t)
	if got := n.request("", "GET", "/metrics", ""); got.status != 401 {
		t.Errorf("with no token: got %+v", got)
	}
	scrape := n.request(n.token(), "GET", "/metrics", "").body
	for _, want := range []string{
		`taierd_attempts_total{outcome="failed"} 2`, `taierd_jobs_today{status="upstream_failed"} 1`, `taierd_master 1`,
		`taierd_deadlines{outlook="missed"} 1`, `taierd_queue_depth{queue="one"} 0`, `taierd_outbox_depth{channel="(other)"} 1`,
	} {
		if !strings.Contains(scrape, "\n"+want+"\n") {
			t.Errorf("no %s in:\n%s", want, scrape)
		}
	}
	if stray := regexp.MustCompile(`(?m)^[^#t].*|.*(extract|sales).*`).FindString(strings.TrimSpace(scrape)); stray != "" {
		t.Errorf("this lacks the prefix, or names a task: %s", stray)
	}
	promtool(t, scrape, "check", "metrics")
	promtool(t, "", "test", "rules", monitoring+"rules_test.yml")

	rules, err := os.ReadFile(monitoring + "rules.yml")
	check(t, err)
	text, err := os.ReadFile(monitoring + "grafana.json")
	check(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal(text, &dashboard))
	all := string(rules) + "  - name: panels\n    rules:\n"
	for _, panel := range dashboard.Panels {
		all += "      - record: panel\n        expr: |\n          " +
			strings.ReplaceAll(panel.Targets[0].Expr, "$__rate_interval", "5m") + "\n"
	}
	n.write("all.yml", all)
	promtool(t, "", "check", "rules", "--lint=none", filepath.Join(n.home, "all.yml"))
	for _, name := range regexp.MustCompile(`taierd_\w+`).FindAllString(all, -1) {
		if !strings.Contains(scrape, "# TYPE "+name+" ") {
			t.Errorf("a rule or a panel reads %s, which is not served", name)
		}
	}
}
