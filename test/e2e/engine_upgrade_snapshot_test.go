//go:build engines

package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// restSnapshot is all that a user can read of what is at rest. It must be the same after the upgrade.
type restSnapshot struct {
	*upgrade
	// columns holds each report view's released columns, as a list for a SELECT.
	columns map[string]string
	// rows holds each view's rows at rest, as JSON.
	rows map[string][]string
	// logs and documents hold the API's answers, by path. The first are text, and the second JSON.
	logs, documents map[string]string
}

const selectReportColumns = `
	SELECT table_name, string_agg(quote_ident(column_name), ', ' ORDER BY ordinal_position)
	FROM information_schema.columns WHERE table_schema = 'report' GROUP BY table_name`

// selectRowsAtRest leaves out what is moving, and the days that are built during the upgrade.
const selectRowsAtRest = `
	SELECT fields::text
	FROM (SELECT to_jsonb(released) AS fields FROM (SELECT %s FROM report.%s) released) report_row
	WHERE strpos(fields::text, 'moving') = 0 AND COALESCE(fields->>'day' <= '2027-03-04', true)`

// A moving job's attempts and tries that have ended are at rest too, so their logs count.
const selectLogPaths = `
	SELECT format('/jobs/%s/log?attempt=%s', job_id, attempt) FROM report.attempts WHERE ended_at IS NOT NULL
	UNION ALL
	SELECT format('/jobs/%s/stage-tasks/%s/log', job_id, id) FROM report.stage_tasks WHERE ended_at IS NOT NULL`

const selectDocumentPaths = `
	SELECT path FROM (
		SELECT task, format('/jobs/%s/why', id) FROM report.jobs
		UNION ALL
		SELECT task, format('/jobs/%s', id) FROM report.jobs
		UNION ALL
		SELECT task, format('/jobs/%s/forecast', id) FROM report.jobs
		WHERE status <> 'succeeded' AND id IN (SELECT job_id FROM report.deadlines)
		UNION ALL
		SELECT task, format('/export?task=%s&version=%s', task, version) FROM report.task_versions WHERE NOT removed
		UNION ALL
		SELECT DISTINCT backfill, format('/backfills/%s', backfill) FROM report.backfills
	) documents (subject, path)
	WHERE strpos(subject, 'moving') = 0`

func (u *upgrade) takeSnapshot() *restSnapshot {
	s := &restSnapshot{upgrade: u, columns: map[string]string{}, rows: map[string][]string{}}
	rows, _ := u.Pool.Query(u.t.Context(), selectReportColumns)
	var view, columns string
	_, err := pgx.ForEachRow(rows, []any{&view, &columns}, func() error {
		s.columns[view] = columns
		return nil
	})
	check(u.t, err)
	for view := range s.columns {
		s.rows[view] = s.rowsAtRest(view)
		// The fill makes no build fail, so that one view stays empty.
		if len(s.rows[view]) == 0 && view != "build_failures" {
			u.t.Errorf("the fill left no row at rest in report.%s", view)
		}
	}
	s.logs = readAnswers(u.first, u.selectStrings(selectLogPaths))
	s.documents = readAnswers(u.first, u.selectStrings(selectDocumentPaths))
	return s
}

func (u *upgrade) selectStrings(sql string) []string {
	u.t.Helper()
	rows, _ := u.Pool.Query(u.t.Context(), sql, pgx.QueryExecModeSimpleProtocol)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		u.t.Fatalf("%s: %v", sql, err)
	}
	return values
}

func (s *restSnapshot) rowsAtRest(view string) []string {
	s.t.Helper()
	return s.selectStrings(fmt.Sprintf(selectRowsAtRest, s.columns[view], view))
}

func readAnswers(m *member, paths []string) map[string]string {
	m.t.Helper()
	answers := map[string]string{}
	for _, path := range paths {
		got := m.request(m.token(), http.MethodGet, "/api/v1"+path, "")
		if got.status != http.StatusOK {
			m.t.Fatalf("%s answers %s with %+v", m.name, path, got)
		}
		answers[path] = got.body
	}
	return answers
}

// expectUnchanged ends the test at a difference, since later steps would wait in vain for what is lost.
func (s *restSnapshot) expectUnchanged(members ...*member) {
	s.t.Helper()
	differences := s.viewDifferences()
	for _, m := range members {
		differences = append(differences, s.answerDifferences(m)...)
	}
	slices.Sort(differences)
	for _, difference := range differences {
		s.t.Error(difference)
	}
	if len(differences) > 0 {
		s.t.FailNow()
	}
}

func (s *restSnapshot) viewDifferences() []string {
	var differences []string
	for view, before := range s.rows {
		after := s.rowsAtRest(view)
		for _, row := range linesMissingFrom(after, before) {
			differences = append(differences, fmt.Sprintf("report.%s has lost the row %s", view, row))
		}
		for _, row := range linesMissingFrom(before, after) {
			differences = append(differences, fmt.Sprintf("report.%s has gained the row %s", view, row))
		}
	}
	return differences
}

// linesMissingFrom counts repeats, so a line that is wanted twice must be there twice.
func linesMissingFrom(have, want []string) []string {
	missing := slices.Clone(want)
	for _, line := range have {
		if i := slices.Index(missing, line); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		}
	}
	return missing
}

func (s *restSnapshot) answerDifferences(m *member) []string {
	var differences []string
	for path, after := range readAnswers(m, slices.Collect(maps.Keys(s.logs))) {
		if before := s.logs[path]; after != before {
			differences = append(differences, fmt.Sprintf("%s %s was %q, and is %q", m.name, path, before, after))
		}
	}
	for path, text := range readAnswers(m, slices.Collect(maps.Keys(s.documents))) {
		var before, after map[string]any
		check(s.t, json.Unmarshal([]byte(s.documents[path]), &before))
		check(s.t, json.Unmarshal([]byte(text), &after))
		// A busy node leaves the forecast out of why. The route that waits for it is compared instead.
		if strings.HasSuffix(path, "/why") {
			delete(before, "forecast")
		}
		differences = append(differences, jsonLosses(m.name+" "+path+" ", before, after)...)
	}
	return differences
}

// jsonLosses lists what is gone or changed between two decoded values. An object may gain fields.
func jsonLosses(path string, before, after any) []string {
	var losses []string
	switch old := before.(type) {
	case map[string]any:
		if now, isObject := after.(map[string]any); isObject {
			for key, value := range old {
				if _, kept := now[key]; !kept {
					losses = append(losses, fmt.Sprintf("%s.%s is gone", path, key))
					continue
				}
				losses = append(losses, jsonLosses(path+"."+key, value, now[key])...)
			}
			return losses
		}
	case []any:
		if now, isArray := after.([]any); isArray && len(now) == len(old) {
			for i := range old {
				losses = append(losses, jsonLosses(fmt.Sprintf("%s[%d]", path, i), old[i], now[i])...)
			}
			return losses
		}
	default:
		// A script gains the line that says what the release ran it with.
		if text, isText := after.(string); before == after || isText && before == strings.ReplaceAll(text, "#!/bin/sh\n", "") {
			return nil
		}
		// For a job in a full or closed queue, the advice now names the override.
		if strings.HasPrefix(fmt.Sprint(before), "`taierd front ") && strings.Contains(fmt.Sprint(after), "`taierd queue limit ") {
			return nil
		}
		// The child of a purged parent no longer needs a rerun after the backfill.
		if strings.HasPrefix(fmt.Sprint(before), "Backfill that slot") && strings.HasPrefix(fmt.Sprint(after), "`taierd backfill ") {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %v, and is %v", path, before, after)}
}
