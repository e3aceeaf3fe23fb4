package task_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"taierd/internal/task"
)

func TestAViewHidesCredentialsAndWhatItShowsDoesNotApply(t *testing.T) {
	view := task.View{Mask: func(text, with string) string { return strings.ReplaceAll(text, "hunter2known", with) }}
	for _, fields := range []string{
		`shell: x, env: {ANY: hunter2}`,
		`shell: "psql postgres://etl:hunter2@db/x"`,
		`shell: "PGPASSWORD=hunter2 psql"`,
		`shell: "curl -H 'Authorization: Bearer hunter2' h"`,
		`shell: "curl -v -u bob:hunter2 h"`,
		`shell: "load --db-password hunter2"`,
		`shell: "PGPASSWORD=${p} psql", params: {p: hunter2}`,
		`connection: c, sql: "create user u with password 'hunter2'"`,
		`shell: "echo hunter2known"`,
		`shell: x, meta: {docs: "https://wiki/x?token=hunter2"}`,
		`shell: x, params: {db_password: hunter2}`,
		`http: {url: "https://u:hunter2@h/"}`,
		`http: {url: "https://h/?a=1&api_key=hunter2&b=2"}`,
		`http: {url: "https://h/", headers: {X-Anything: hunter2}}`,
		`http: {url: "https://h/", body: '{"password": "hunter2"}'}`,
		`params: {p: hunter2&}, http: {url: "https://h/?key=${p}"}`,
		`params: {p: hunter2}, http: {url: "https://h/", headers: {X: "a ${p}"}}`,
		`connection: c, spark: {app: /a.py, args: [--password, hunter2], conf: {spark.hadoop.fs.s3a.secret.key: hunter2}}`,
		`steps: [{name: s, http: {url: "https://h/", headers: {Authorization: hunter2}}}]`,
	} {
		spec := oneTask(t, fields)
		whole := asJSON(t, spec)
		shown := view.Show(spec)
		diff := view.Diff(oneTask(t, "virtual: true"), spec)
		seen := asJSON(t, shown) + shown.Command(lateDecember) + asJSON(t, diff)
		if strings.Contains(seen, "hunter2") || asJSON(t, spec) != whole || asJSON(t, task.View{}.Show(spec)) != whole {
			t.Errorf("%s: a viewer sees %s", fields, seen)
		}
		_, _, err := read(`{"tasks": [` + asJSON(t, shown) + `]}`)
		if !strings.Contains(fmt.Sprint(err), "export it with a token that may apply") {
			t.Errorf("%s: its export gives %v", fields, err)
		}
	}
	plain := oneTask(t, `secrets: [KEY], params: {day: x}, `+
		`shell: 'PGPASSWORD=$KEY psql; curl "https://u:${KEY}@h/?api_key=${KEY}&d=${day}"'`)
	if shown := view.Show(plain); asJSON(t, shown) != asJSON(t, plain) {
		t.Errorf("a task with no credential is shown as %s", asJSON(t, shown))
	}
}

func TestWhichTypedValuesAreMaskedInAJobsOutput(t *testing.T) {
	for _, c := range []struct{ fields, want string }{
		{
			fields: `shell: x, env: {PASS: aaaa, DBPASS: bbbb, DB_PW: cccc, PASSWORD_PROD: dddd, DSN: "host=db password=eeee"}`,
			want:   "[aaaa bbbb cccc dddd eeee]",
		},
		{
			fields: `shell: x, env: {STRIPE_KEY: sk_live_0123456789abcdef, SORT_KEY: orders_2026_12_28, PWD: /srv/etl}`,
			want:   "[sk_live_0123456789abcdef]",
		},
		{fields: `shell: x, env: {USE_SECRET: "false", BYPASS: cache, PASSWORD_FILE: /etc/password}`, want: "[]"},
		{
			fields: `shell: "MYSQL_PWD=aaaa mysql; curl -H 'Authorization: Bearer bbbb' -u me:cccc; x --token=dddd --pw $X"`,
			want:   "[aaaa bbbb cccc dddd]",
		},
		{fields: `shell: "#!/usr/bin/python3\ntoken = os.environ['T']"`, want: "[]"},
		{fields: `shell: "echo pass: 1200, token: started; psql --no-password shop; f(password=password)"`, want: "[]"},
		{fields: `shell: x, env: {GOOGLE_APPLICATION_CREDENTIALS: /etc/gcp.json}`, want: "[]"},
		{fields: `shell: "curl -H 'X-Api-Key: k3y-k3y' -d '{\"password\": \"aaaa\"}'"`, want: "[aaaa k3y-k3y]"},
		{fields: `connection: c, sql: "select 1 from t where token = 1"`, want: "[]"},
	} {
		found := oneTask(t, c.fields).Credentials()
		slices.Sort(found)
		if got := fmt.Sprint(slices.Compact(found)); got != c.want {
			t.Errorf("%s: got %s", c.fields, got)
		}
	}
}
