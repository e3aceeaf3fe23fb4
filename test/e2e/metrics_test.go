package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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
		if name != "taierd_cluster" && !strings.Contains(scrape, "# TYPE "+name+" ") {
			t.Errorf("a rule or a panel reads %s, which is not served", name)
		}
	}
}

// Neither Debian nor conda-forge has Grafana, so Prometheus is asked what each panel would show.
func TestAShadowShowsInNoPanelOfTheRealCluster(t *testing.T) {
	text, err := os.ReadFile(monitoring + "grafana.json")
	check(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal(text, &dashboard))
	series := func(name, labels, values string) string {
		return fmt.Sprintf("      - {series: '%s{job=\"taierd\", %s}', values: %s}\n", name, labels, values)
	}
	input := series("taierd_cluster_info", `instance="a", taierd_cluster="real-1"`, "1+0x5") +
		series("taierd_cluster_info", `instance="b", taierd_cluster="shadow-2"`, "1+0x5") +
		series("taierd_has_master", `instance="a"`, "0+0x5")
	names := regexp.MustCompile(`taierd_\w+`).FindAllString(string(text), -1)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !strings.HasPrefix(name, "taierd_cluster") {
			input += series(name, `instance="b"`, "1+1x5")
		}
	}
	queries := ""
	for _, panel := range dashboard.Panels {
		expr := strings.ReplaceAll(panel.Targets[0].Expr, "$cluster", "real-1")
		want := "[]"
		if strings.Contains(expr, "taierd_has_master") {
			want = "[{labels: '{}', value: 0}]"
		}
		queries += fmt.Sprintf("      - {eval_time: 5m, expr: %q, exp_samples: %s}\n", expr, want)
	}
	file := filepath.Join(t.TempDir(), "panels.yml")
	check(t, os.WriteFile(file, []byte("tests:\n  - interval: 1m\n    input_series:\n"+input+"    promql_expr_test:\n"+queries), 0o600))
	promtool(t, "", "test", "rules", file)
}
