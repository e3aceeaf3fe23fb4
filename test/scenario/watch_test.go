package scenario_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"taierd/internal/alert"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/reader"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/trigger"
)

// watch is one pass of a watcher that has just taken over, so it can rely on nothing but the database.
func (w *world) watch() {
	w.t.Helper()
	w.Exec(`UPDATE schedule_node_session SET heard_at = clock_timestamp() + interval '1 hour' WHERE id = $1`, w.dealer.Session)
	secrets, err := secret.Open(nil)
	check(w.t, err)
	watcher := &alert.Watcher{
		Store: w.store, Forecaster: &reader.Forecaster{Store: w.store}, Secrets: secrets, URL: "http://console/", Repeat: time.Hour,
		ClusterChannels: func() []string { return []string{"ops"} },
		Graces:          map[apitypes.Event]time.Duration{apitypes.NoMaster: time.Minute, apitypes.BuildOverdue: 20 * time.Minute},
		TriggerDay:      func(now time.Time) cycle.Day { return trigger.Day(now, w.store.Zone(), w.trigger.BuildAt) },
		Log:             slog.New(slog.DiscardHandler),
	}
	check(w.t, watcher.Pass(w.t.Context(), w.dealer.Session))
}

// raises checks the titles of the alerts that one pass raises.
func (w *world) raises(want string) {
	w.t.Helper()
	last := w.Text(`SELECT COALESCE(max(id), 0) FROM schedule_alert`)
	w.watch()
	w.Expect(want, `SELECT replace(body->>'title', '2027-03-', '') FROM schedule_alert WHERE id > $1 ORDER BY id`, last)
}

func (w *world) lastAlertSays(parts ...string) {
	w.t.Helper()
	text := w.Text(`SELECT body->>'text', body->>'link' FROM schedule_alert ORDER BY id DESC LIMIT 1`)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestOneFailureThatBlocks400JobsIsOneAlert(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	text := `tasks:
  - {name: root, schedule: "0 1 * * *", owner: ana, retries: 1, alerts: pager}
  - {name: t0, schedule: "0 1 * * *", depends: root, owner: bo, deadline: "07:00", alerts: [pager, mail]}
`
	for i := 1; i < 400; i++ {
		text += fmt.Sprintf("  - {name: t%d, schedule: '0 %d * * *', depends: t%d, deadline: '07:00', alerts: pager}\n", i, 1+i/300, i/2)
	}
	w.apply(text)
	w.at("2027-03-01 01:00")
	w.fail("root@01T01:00")
	w.raises("")
	w.at("2027-03-01 01:01")
	w.fail("root@01T01:00")
	w.raises("root@01T01:00 failed, and blocks 400 jobs")
	w.lastAlertSays("Cause: it broke", "Owner: ana", "t0@2027-03-01T01:00, due 2027-03-01 07:00:00 UTC (bo)",
		"and 390 more", "http://console/jobs/")
	w.Expect("mail; pager", `SELECT channel FROM report.alerts ORDER BY 1`)
	w.at("2027-03-01 06:00")
	w.raises("")
	w.at("2027-03-01 07:01")
	w.raises("400 deadlines were missed, behind root@01T01:00")
	w.raises("")
	w.rerun(apitypes.RerunRequest{Selection: named("root@01T01:00")})
	w.succeed("root@01T01:00")
	w.raises("root has recovered")
	w.Expect("mail; pager", `SELECT channel FROM report.alerts WHERE event = 'recovered' ORDER BY 1`)
}

func TestATaskThatKeepsFailingIsToldOnceAnHour(t *testing.T) {
	for name, c := range map[string]struct {
		fails func(minute int) bool
		want  string
	}{
		"always": {func(m int) bool { return m < 90 }, "01:00 failed; 02:05 failed; 02:30 recovered"},
		"off and on": {func(m int) bool { return m < 90 && m%10 == 0 },
			"01:00 failed; 01:05 recovered; 01:10 failed; 02:15 failed; 03:20 failed; 03:25 recovered"},
	} {
		t.Run(name, func(t *testing.T) {
			w := begin(t, "2027-03-01 00:30")
			w.apply(`tasks: [{name: a, schedule: "*/5 1-3 * * *", alerts: pager}]`)
			for minute := 0; minute < 180; minute += 5 {
				clock := fmt.Sprintf("%02d:%02d", 1+minute/60, minute%60)
				if w.at("2027-03-01 " + clock); c.fails(minute) {
					w.fail("a@01T" + clock)
				}
				w.finish()
				w.watch()
			}
			w.Expect(c.want, `SELECT to_char(at, 'HH24:MI ') || event FROM report.alerts ORDER BY at`)
		})
	}
}

func TestARerunThatFailsIsToldAtOnceAndAMarkRecovers(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *", alerts: pager}]`)
	w.at("2027-03-01 01:00")
	for range 2 {
		w.fail("a@01T01:00")
		w.raises("a@01T01:00 failed")
		w.rerun(apitypes.RerunRequest{Selection: named("a@01T01:00")})
	}
	w.kill(named("a@01T01:00"))
	w.raises("")
	w.mark("a@01T01:00")
	w.raises("a has recovered")
	w.incidents("failed failed recovered")
}

func TestAMailThatSomeRecipientsHaveHoldsUpNoOtherAlert(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *", alerts: mail}]`)
	w.at("2027-03-01 01:00")
	w.fail("a@01T01:00")
	w.watch()
	w.mark("a@01T01:00")
	w.watch()
	try := func(want string, result store.SendResult) {
		t.Helper()
		claimed, err := w.store.ClaimOutbox(t.Context(), "mail", 0, 25)
		check(t, err)
		var got []string
		for _, d := range claimed {
			got = append(got, fmt.Sprint(d.Alert.Event, d.Reached))
		}
		w.equal(strings.Join(got, " "), want)
		check(t, w.store.SettleOutbox(t.Context(), "mail", claimed, result))
	}
	try("failed[]", store.SendResult{Cause: "450", Reached: []string{"ana"}, RetryPause: time.Hour})
	try("recovered[]", store.SendResult{})
	try("", store.SendResult{})
	w.Exec(`UPDATE schedule_outbox SET retry_at = retry_at - interval '1 hour'`)
	try("failed[ana]", store.SendResult{Cause: "the server is down"})
	try("failed[ana]", store.SendResult{})
	w.Expect("0", `SELECT count(*) FROM report.alerts WHERE sent_at IS NULL`)
}

func TestTroublesOfTheClusterNeedNoMaster(t *testing.T) {
	w := begin(t, "2027-03-01 21:00")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *"}]`)
	w.raises("")
	w.Exec(`UPDATE schedule_cluster SET master_session = NULL`)
	w.raises("")
	w.StopClock("2027-03-01 22:00")
	w.raises("The cluster has no master")
	w.StopClock("2027-03-01 22:21")
	w.raises("The build of 02 is overdue")
	w.raises("")

	var err error
	w.epoch, err = w.store.TakeOver(t.Context(), w.dealer.Session)
	check(t, err)
	w.raises("The cluster has a master again")
	w.Exec(`
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'refused'; END$$;
		CREATE TRIGGER refuse AFTER INSERT ON schedule_job FOR EACH ROW EXECUTE FUNCTION refuse()`)
	w.pass()
	w.watch()
	w.raises("02 is only partly built")
	w.Exec(`DROP FUNCTION refuse CASCADE`)
	w.pass()
	w.raises("02 is wholly built")
	w.Expect("ops", `SELECT DISTINCT channel FROM report.alerts`)
	w.incidents("no_master recovered; build_overdue recovered; build_partial recovered")
}

func TestAnAlertThatIsRefusedHoldsUpOnlyItsOwnCause(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 * * *", alerts: pager}, {name: b, schedule: "1 1 * * *", alerts: pager}]`)
	w.at("2027-03-01 01:01")
	w.fail("a@01T01:00")
	w.watch()
	w.mark("a@01T01:00")
	w.watch()
	w.fail("b@01T01:01")
	w.watch()
	for _, try := range []struct{ title, cause string }{
		{"a@2027-03-01T01:00 failed", "refused"}, {"b@2027-03-01T01:01 failed", ""}, {"a@2027-03-01T01:00 failed", ""}, {"a has recovered", ""},
	} {
		claimed, err := w.store.ClaimOutbox(t.Context(), "pager", time.Hour, 1)
		check(t, err)
		w.equal(claimed[0].Alert.Title, try.title)
		meanwhile, err := w.store.ClaimOutbox(t.Context(), "pager", time.Hour, 1)
		check(t, err)
		w.equal(len(meanwhile), "0")
		check(t, w.store.SettleOutbox(t.Context(), "pager", claimed, store.SendResult{Cause: try.cause}))
	}
	w.Expect("0", `SELECT count(*) FROM report.alerts WHERE sent_at IS NULL`)
}

func TestARepeatedFailureThatBlocksAnotherTaskIsToldAtOnce(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0-3 1 * * *", alerts: pager}, {name: b, schedule: "1 1 * * *", depends: a, alerts: mail}]`)
	for minute, want := range []string{"a@01T01:00 failed", "a@01T01:01 failed, and blocks 1 job", ""} {
		w.at(fmt.Sprint("2027-03-01 01:0", minute))
		w.fail(fmt.Sprint("a@01T01:0", minute))
		w.raises(want)
	}
	w.at("2027-03-01 01:03")
	w.finish()
	w.raises("a has recovered, but its failure still blocks 1 job; a has recovered")
	w.Expect("failed; recovered", `SELECT event FROM report.alerts WHERE channel = 'mail' ORDER BY at`)
}
