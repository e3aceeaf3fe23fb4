package e2e_test

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// aNight leaves rows in every view but build_failures.
func aNight(t *testing.T) *node {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(`queues: {name: one, limit: 1}
defaults: {schedule: "0 13 * * *", owner: "=cmd|' /C calc'!A0", shell: "true"}
tasks:
  - {name: extract, deadline: 1h, queue: one, results: rows, shell: 'echo rows=3 > "$TAIER_RESULTS"'}
  - {name: orders, queue: one, retries: 1, retry_delay: 0s, shell: "test $TAIER_ATTEMPT = 2"}
  - {name: broken, shell: 'echo "a, \"b\""; false', alerts: pager}
  - {name: summary, depends: extract}
  - {name: sales, depends: [extract, broken], deadline: 1s}
---
tasks:
  - {name: split, schedule: "0 13 * * *", steps: [{name: s, partitions: 2, shell: "true"}]}`)
	n.run("build", "--day", "today")
	n.MoveClock("2027-03-01 13:00:05")
	n.Await("6", `SELECT count(ended_at) FROM report.jobs`)
	n.run("backfill", "extract", "--from", "yesterday", "--to", "yesterday", "--wait")
	n.Await("1", `SELECT count(*) FROM report.alerts WHERE event = 'failed'`)
	n.run("rerun", "extract@today")
	n.Await("summary", `SELECT task FROM report.stale`)
	n.Await("6", `SELECT count(ended_at) FROM report.jobs WHERE kind = 'cycle'`)
	return n
}

func TestEveryReportInEveryForm(t *testing.T) {
	n := aNight(t)
	n.Expect("", `
		SELECT relname, attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
		WHERE relnamespace = 'report'::regnamespace AND (col_description(c.oid, attnum) IS NULL OR obj_description(c.oid) IS NULL)`)
	page, err := os.ReadFile("../../docs/reports.md")
	check(t, err)
	for name := range strings.SplitSeq(n.Text(`SELECT viewname FROM pg_views WHERE schemaname = 'report'`), "; ") {
		var rows []map[string]json.RawMessage
		check(t, json.Unmarshal([]byte(n.run("report", name, "--json")), &rows))
		sheet, err := csv.NewReader(strings.NewReader(n.run("report", name, "--csv"))).ReadAll()
		check(t, err)
		table := n.run("report", name)
		if len(rows) == 0 && name != "build_failures" || len(sheet) != len(rows)+1 ||
			len(rows) > 0 && strings.Count(table, "\n") != len(sheet) {
			t.Errorf("%s: got %d rows as JSON, and\n%v\n%s", name, len(rows), sheet, table)
		}
		if !strings.Contains(string(page), "| `"+name+"` |") || !strings.Contains(string(page), strings.Join(sheet[0], ", ")) {
			t.Errorf("the docs lack %s: %s", name, strings.Join(sheet[0], ", "))
		}
	}
	n.prints(`^2027-03-01,'=cmd\|' /C calc'!A0,2,1,1,0.5000$`, "report", "on_time", "--csv")
	n.prints(`\Aday,kind.*\n2027-02-28,backfill,one,succeeded,1,1,.*\n\z`, "report", "daily_totals", "--csv", "--to", "yesterday")
	n.refuses(`did you mean "deadlines"`, "report", "deadline")
	n.refuses("has no column day", "report", "task_stats", "--from", "today")
}

func TestTheDocsQueriesRunAsTheReadOnlyRole(t *testing.T) {
	n := aNight(t)
	page, err := os.ReadFile("../../docs/reports.md")
	check(t, err)
	blocks := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(blocks) != 11 {
		t.Fatalf("got %d blocks, want the role and ten queries", len(blocks))
	}
	n.Exec(blocks[0][1])
	conn, err := pgx.Connect(t.Context(), n.URL+"&user=reporter")
	check(t, err)
	defer conn.Close(t.Context())
	for _, block := range blocks[1:] {
		tag, err := conn.Exec(t.Context(), strings.ReplaceAll(block[1], "current_date", "date '2027-03-01'"))
		if err != nil || tag.RowsAffected() == 0 {
			t.Errorf("got %v, %v from:\n%s", tag, err, block[1])
		}
	}
	rows, _ := n.Pool.Query(t.Context(), `
		SELECT oid::regclass::text FROM pg_class
		WHERE relkind IN ('r', 'p', 'v') AND relnamespace::regnamespace::text IN ('public', 'schedule_days', 'report')`)
	relations, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if check(t, err); !slices.Contains(relations, "schedule_token") {
		t.Fatal(relations)
	}
	for _, relation := range relations {
		if _, err := conn.Exec(t.Context(), `SELECT * FROM `+relation); (err == nil) != strings.HasPrefix(relation, "report.") {
			t.Errorf("reading %s: got %v", relation, err)
		}
	}
	n.Expect("f", `SELECT bool_or(has_table_privilege('reporter', r, 'INSERT, UPDATE, DELETE')) FROM unnest($1::text[]) r`, relations)
}

func TestSQLOpensTheEmbeddedDatabase(t *testing.T) {
	t.Parallel()
	n := embedded(t)
	n.refuses("no embedded database is running", "sql")
	n.serve()
	n.apply(`tasks: [{name: a, virtual: true}]`)
	n.prints(`^a\|1$`, "sql", "-Atc", "SELECT task, version FROM task_versions")
	n.refuses("read-only transaction", "sql", "-c", "DELETE FROM schedule_audit")
	n.prints("CREATE ROLE", "sql", "--write", "-c", "CREATE ROLE reader")
}
