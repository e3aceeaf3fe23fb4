package scenario_test

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// checkTransitions has the database note every change of a job's status. When the test ends, each must be in job.Transitions.
func (w *world) checkTransitions() {
	w.Exec(`
		CREATE TABLE status_changes (was text, became text, id bigserial PRIMARY KEY);
		CREATE FUNCTION note_status_change() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN INSERT INTO status_changes VALUES (OLD.status, NEW.status); RETURN NULL; END';
		CREATE TRIGGER note_status_change AFTER UPDATE ON schedule_job FOR EACH ROW
		WHEN (OLD.status <> NEW.status AND current_setting('application_name') <> '') -- the test's own statements have no name
		EXECUTE FUNCTION note_status_change()`)
	w.t.Cleanup(func() {
		var was, became job.Status
		rows, _ := w.Pool.Query(context.Background(), `SELECT DISTINCT was, became FROM status_changes`)
		_, err := pgx.ForEachRow(rows, []any{&was, &became}, func() error {
			if !was.CanBecome(became) {
				w.t.Errorf("a job went from %s to %s, which is not in job.Transitions", was, became)
			}
			return nil
		})
		check(w.t, err)
	})
}

func TestTheStoresChangesOfStatusAreNoted(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *"}]`)
	w.at("2027-03-01 01:00")
	w.fail("a@01T01:00")
	w.Expect("running|failed; waiting|running", `SELECT was, became FROM status_changes ORDER BY was`)
}

func TestTheManualDrawsTheTransitions(t *testing.T) {
	page, err := os.ReadFile("../../docs/concepts.md")
	check(t, err)
	drawn := map[[2]job.Status]bool{}
	for _, arrow := range regexp.MustCompile(`(?m)^ +([a-z_]+) --> ([a-z_]+):`).FindAllStringSubmatch(string(page), -1) {
		drawn[[2]job.Status{job.Status(arrow[1]), job.Status(arrow[2])}] = true
	}
	for _, from := range job.Statuses {
		for _, to := range job.Statuses {
			isDrawn := drawn[[2]job.Status{from, to}]
			toldInWords := from.Final() && to == job.Waiting || from != job.Running && to == job.Succeeded
			if isDrawn != from.CanBecome(to) && (isDrawn || !toldInWords) {
				t.Errorf("%s to %s: the manual draws it %v, and the table has it %v", from, to, isDrawn, from.CanBecome(to))
			}
		}
	}
}

func TestTheManualListsEveryReasonCode(t *testing.T) {
	page, err := os.ReadFile("../../docs/reasons.md")
	check(t, err)
	listed := regexp.MustCompile("(?m)^\\| `[a-z_]+` \\|").FindAllString(string(page), -1)
	if len(listed) != len(job.ReasonCodes) {
		t.Errorf("it lists %d codes, and there are %d", len(listed), len(job.ReasonCodes))
	}
	for _, code := range job.ReasonCodes {
		if !strings.Contains(string(page), "\n| `"+string(code)+"` |") {
			t.Errorf("it lacks %s", code)
		}
	}
}
