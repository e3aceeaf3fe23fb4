package e2e_test

import (
	"fmt"
	"strings"
	"time"
)

// watchWriters has the database itself note each write of a build that does not
// come from the master.
func (c *chaos) watchWriters() {
	c.Exec(`
		CREATE TABLE stale_write (writer text, master text);
		CREATE FUNCTION note_writer() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
			INSERT INTO stale_write
			SELECT (SELECT min(node) FROM schedule_node_session WHERE client = current_setting('application_name')), s.node
			FROM schedule_cluster JOIN schedule_node_session s ON s.id = master_session
			WHERE s.client <> current_setting('application_name');
			RETURN NULL;
		END$$;
		CREATE TRIGGER note_writer AFTER INSERT ON schedule_job_coverage EXECUTE FUNCTION note_writer();
		CREATE TRIGGER note_writer AFTER UPDATE OF revision, started_at ON schedule_job_graph_trigger EXECUTE FUNCTION note_writer()`)
}

func (c *chaos) list(sql string, args ...any) []string {
	c.t.Helper()
	if text := c.Text(sql+` LIMIT 10`, args...); text != "" {
		return strings.Split(text, "; ")
	}
	return nil
}

// chaosParents is the workload's edges, written apart from the product's reading of them.
func chaosParents(name string) (parents []string) {
	task, at, _ := strings.Cut(name, "@")
	if slot, _ := time.Parse(time.RFC3339, at); task == "serial" {
		return []string{"serial@" + slot.Add(-2*time.Second).Format(time.RFC3339)}
	}
	for _, parent := range map[string][]string{
		"left": {"source"}, "right": {"source"}, "middle": {"source"}, "flaky": {"source"}, "join": {"left", "right", "middle"},
		"run_second": {"run_first"}, "run_third": {"run_second"},
	}[task] {
		parents = append(parents, parent+"@"+at)
	}
	return parents
}

const (
	slotName = `task || to_char(scheduled_at, '@YYYY-MM-DD"T"HH24:MI:SS"Z"')`
	// firstSlot is the first even second after the workload was applied.
	firstSlot = `(SELECT to_timestamp(2 * ceil(extract(epoch FROM min(applied_at)) / 2)) FROM schedule_apply)`
)

// readRecord goes through what the commands wrote, in the order that they wrote it.
func (c *chaos) readRecord() (ended map[string]bool, violations []string) {
	ended, needed := map[string]bool{}, map[string]bool{}
	firstSerial := c.Text(`SELECT ` + slotName + ` FROM (SELECT 'serial' AS task, ` + firstSlot + ` AS scheduled_at) j`)
	for line := range strings.Lines(c.members[0].read("record")) {
		switch event, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); {
		case !strings.HasSuffix(line, "\n"): // it is being written
		case event == "end":
			ended[name] = true
		case event != "start":
			violations = append(violations, event+" "+name)
		case needed[name]:
			violations = append(violations, name+" started again after its child")
		case name != firstSerial:
			for _, parent := range chaosParents(name) {
				if needed[parent] = true; !ended[parent] {
					violations = append(violations, name+" started before the end of "+parent)
				}
			}
		}
	}
	return ended, violations
}

// violations returns what must never be so, even in the middle of a fault.
func (c *chaos) violations() []string {
	_, violations := c.readRecord()
	violations = append(violations, c.brokenPromises()...)
	return append(violations, c.list(`
		SELECT 'a replaced master wrote: ' || writer || ' under ' || master FROM stale_write
		UNION ALL
		SELECT 'jobs were stranded' FROM schedule_cluster WHERE repairs > 0
		UNION ALL
		SELECT 'a wrong clock left a day ' || day || ' that is ' || status FROM report.builds
		WHERE day NOT IN ('2027-03-01', '2027-03-02') OR status = 'missed' OR purged_at IS NOT NULL
		UNION ALL
		SELECT 'a wrong clock left the times of job ' || id FROM schedule_job
		WHERE attempt_started_at NOT BETWEEN scheduled_at AND schedule_now() OR ended_at NOT BETWEEN scheduled_at AND schedule_now()
		UNION ALL
		SELECT 'a wrong clock left its time on revision ' || revision FROM (
			SELECT revision, applied_at, lag(applied_at) OVER (ORDER BY revision) AS before FROM schedule_apply) a
		WHERE applied_at NOT BETWEEN before AND schedule_now()
		UNION ALL
		SELECT `+slotName+` || ' was started ' || count(*) || ' times with one key' FROM report.jobs
		WHERE task = 'run_first' GROUP BY task, scheduled_at HAVING count(*) > 1
		UNION ALL
		SELECT `+slotName+` || ' has succeeded without both results of its last attempt' FROM report.jobs j
		WHERE task IN ('source', 'run_first') AND status = 'succeeded'
		  AND (SELECT count(*) FROM report.results WHERE job_id = j.id AND value = `+slotName+` || '#' || j.attempts) <> 2
		UNION ALL
		SELECT 'job ' || job_id || ' has overlapping attempts' FROM (
			SELECT job_id, started_at < lag(COALESCE(ended_at, 'infinity')) OVER (PARTITION BY job_id ORDER BY attempt) AS early
			FROM report.attempts) a WHERE early`)...)
}

// recovery returns how long after a time the ticks were on time again: two in a row, each started within its second.
func (c *chaos) recovery(since string) time.Duration {
	c.t.Helper()
	const first = `
		SELECT extract(epoch FROM min(started_at) - $1::timestamptz) FROM (
			SELECT started_at, bool_and(started_at < scheduled_at + '1 s' IS TRUE) OVER two AS on_time, count(*) OVER two AS count
			FROM report.jobs WHERE task = 'tick' AND scheduled_at BETWEEN $1::timestamptz AND $1::timestamptz + '3 minutes'
			WINDOW two AS (ORDER BY scheduled_at ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING)
		) ticks WHERE on_time AND count = 2`
	c.Await("t", `SELECT (`+first+`) IS NOT NULL`, since)
	recovery, err := time.ParseDuration(c.Text(first, since) + "s")
	check(c.t, err)
	return recovery.Round(10 * time.Millisecond)
}

// finish waits for every job that is due, and accounts for each slot.
func (c *chaos) finish() []string {
	c.stopEdits()
	now := c.Text(`SELECT schedule_now()`)
	c.vendor.finish(c.t, c.now())
	const due = ` FROM report.jobs WHERE scheduled_at <= $1 AND `
	c.Await("", `SELECT `+slotName+`, status, reason`+due+`ended_at IS NULL ORDER BY scheduled_at LIMIT 10`, now)
	violations := append(c.violations(), c.list(`
		SELECT `+slotName+` || ' has ' || count(id) || ' jobs' FROM unnest('{source,left,right,middle,join,serial,flaky,long}'::text[]) task
		CROSS JOIN generate_series(`+firstSlot+`, $1::timestamptz, '2 seconds') scheduled_at
		LEFT JOIN report.jobs USING (task, scheduled_at) GROUP BY task, scheduled_at HAVING count(id) <> 1
		UNION ALL
		SELECT `+slotName+` || ' has ' || count(id) || ' jobs' FROM unnest('{sensing,run_first,run_second,run_third}'::text[]) task
		CROSS JOIN generate_series(`+firstSlot+`, $1::timestamptz, '2 seconds') scheduled_at
		LEFT JOIN report.jobs USING (task, scheduled_at) WHERE extract(second FROM scheduled_at) % 4 = 0
		GROUP BY task, scheduled_at HAVING count(id) <> 1
		UNION ALL
		SELECT `+slotName+` || ' is ' || status || ': ' || reason`+due+`status NOT IN ('succeeded', 'upstream_failed')
			AND reason NOT LIKE '%not retried after 5 losses'`, now)...)
	ended, _ := c.readRecord()
	succeeded := c.Text(`SELECT `+slotName+due+`status = 'succeeded' AND task NOT IN ('edited', 'tick', 'chatty')`, now)
	for name := range strings.SplitSeq(succeeded, "; ") {
		if !ended[name] {
			violations = append(violations, fmt.Sprintf("%q succeeded, but no command ended", name))
		}
	}
	return violations
}
