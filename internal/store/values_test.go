package store

import "testing"

func TestATableIsReplacedWhereverItsWholeNameStands(t *testing.T) {
	query := "SELECT FROM schedule_job\n\tschedule_job_job, (TABLE schedule_job) j, schedule_job k"
	want := "SELECT FROM today\n\tschedule_job_job, (TABLE today) j, today k"
	if got := fromTable(query, "schedule_job", "today"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
