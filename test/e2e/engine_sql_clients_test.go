//go:build engines

package e2e_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

// sqlScript is for a table @T with one column, v. If refusal is set, validate must give that reason.
type sqlScript struct{ text, refusal string }

// sqlPair is two databases on one server: the real client runs in one, and taierd in the other.
type sqlPair struct {
	url    string // of taierd's
	client func() *exec.Cmd
	create func(table string)
	rows   func(table string) (ofClient, ofTaierd string)
}

// compare holds that what the client runs with exit code 0 leaves the same rows here, or is refused by validate.
func (p sqlPair) compare(t *testing.T, scripts []sqlScript) {
	n := newNode(t, server)
	n.serve("--connections", fmt.Sprintf("{db: %q}", p.url))
	file := "tasks:\n"
	var accepted []int
	for i, script := range scripts {
		table := fmt.Sprint("t", i)
		text := strings.ReplaceAll(script.text, "@T", table)
		p.create(table)
		client := p.client()
		client.Stdin = strings.NewReader(text)
		if output, err := client.CombinedOutput(); err != nil {
			t.Errorf("the client refuses %q: %s", text, output)
			continue
		}
		entry := fmt.Sprintf("  - {name: %s, connection: db, sql: %q}\n", table, text)
		n.write("one.yaml", "tasks:\n"+entry)
		_, err := n.try("validate", "one.yaml")
		if (err == nil) != (script.refusal == "") || !strings.Contains(fmt.Sprint(err), script.refusal) {
			t.Errorf("%q: validate gave %v, want %q", text, err, script.refusal)
		}
		if err == nil {
			file += entry
			accepted = append(accepted, i)
		}
	}
	n.apply(file)
	for _, i := range accepted {
		table := fmt.Sprint("t", i)
		_, err := n.try("run", table, "--wait")
		if want, got := p.rows(table); err != nil || got != want {
			t.Errorf("%q: got %q, %v; the client left %q", scripts[i].text, got, err, want)
		}
	}
}

// randomScripts joins inserts of awkward values with awkward gaps.
func randomScripts(values, gaps, ends []string) (scripts []sqlScript) {
	random := rand.New(rand.NewPCG(17, 1))
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	for range 30 {
		var text strings.Builder
		for range 8 {
			text.WriteString(pick(gaps) + "insert" + pick(gaps) + "into @T values (" + pick(values) + pick(gaps) + ")" + pick(ends))
		}
		scripts = append(scripts, sqlScript{text: text.String()})
	}
	return scripts
}

func TestEngineSQLRunsAsUnderPsql(t *testing.T) {
	t.Parallel()
	for _, conforming := range []string{"on", "off"} {
		ofClient, ofTaierd := server.Database(t), server.Database(t)
		for _, db := range []string{ofClient.Name, ofTaierd.Name} {
			server.Exec(t, "ALTER DATABASE "+db+" SET standard_conforming_strings = "+conforming)
		}
		pair := sqlPair{
			url:    ofTaierd.URL + "&keepalives=1&keepalives_idle=30&gssencmode=disable&fallback_application_name=etl",
			client: func() *exec.Cmd { return exec.Command("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", "-", ofClient.URL) },
			create: func(table string) {
				ofClient.Exec("CREATE TABLE " + table + " (v text)")
				ofTaierd.Exec("CREATE TABLE " + table + " (v text)")
			},
			rows: func(table string) (string, string) {
				var want, got string
				query := "SELECT COALESCE(string_agg(v, ' | ' ORDER BY v), '') FROM " + table
				check(t, ofClient.Pool.QueryRow(t.Context(), query).Scan(&want))
				check(t, ofTaierd.Pool.QueryRow(t.Context(), query).Scan(&got))
				return want, got
			},
		}
		if conforming == "off" { // only the session shows that, and the two readings of this script differ
			pair.compare(t, []sqlScript{{text: `insert into @T values ('a\'); -- ');`}})
			continue
		}
		pair.compare(t, append(psqlScripts, randomScripts(
			[]string{
				`'a;b'`, `'\'`, `E'\';'`, `'''--'`, `$$;'$$`, `$a$ $$; $a$`, `U&'\0041;'`, `'/*'`,
				`(select 'x' as "a;""")`, "'订;\n单'",
			},
			[]string{" ", "\n", "\r\n", " -- it's; \n", " /* ' /* ; */ \" */ ", "\t"},
			[]string{";", ";;", ";\n", "; -- ;\n"},
		)...))
	}
}

var psqlScripts = []sqlScript{
	{text: "set standard_conforming_strings = off;\ninsert into @T values ('it\\'s; 2026-12-28');\n" +
		"reset standard_conforming_strings;\ninsert into @T values ('a\\');"},
	{text: "begin;\nset local standard_conforming_strings to 'off';\ninsert into @T values ('\\';');\n" +
		"commit;\ninsert into @T values ('\\')"},
	{text: "select pg_catalog.set_config('standard_conforming_strings', 'off', false);\ninsert into @T values ('\\';')"},
	{text: "create function @T_f(text) returns text begin atomic select case when true then $1 end; end;\ninsert into @T select @T_f('a')"},
	{text: "create rule r as on delete to @T do (select 1; select 2); insert into @T values (array[1, 2, 3]::text)"},
	{text: "prepare p(text) as insert into @T values ($1); execute p('a'); copy @T to stdout; explain analyze execute p('b')"},
	{text: "insert into @T values ('a'); commit; create index concurrently on @T (v)"},
	{text: "begin; insert into @T values ('a'); savepoint s; delete from @T; rollback to s; commit; begin; select * from @T"},
	{text: "do $$ begin insert into @T values ('a'); commit; end $$"},
	{text: "listen c; notify c; select '{\"a\": 1}'::jsonb ? 'a', 5 # 3; insert into @T values ('?')"},
	{text: "\\set v a\ninsert into @T values (:'v')", refusal: "backslash"},
	{text: "select 'a' as v \\gset\n", refusal: "backslash"},
	{text: "copy @T from stdin;\na\n\\.\n", refusal: "COPY FROM STDIN"},
	{text: "insert into @T values ('a'); vacuum @T", refusal: "autocommit"},
	{text: "select 1; reindex table concurrently @T", refusal: "autocommit"},
	{text: "select 1; do $$ begin commit; end $$", refusal: "autocommit"},
	{text: "create type @T_e as enum ('a'); commit; alter type @T_e add value 'b'; select 'b'::@T_e", refusal: "enum"},
	{text: "-- nothing yet", refusal: "no statement"},
}

func TestEngineSQLRunsAsUnderMariaDBsClient(t *testing.T) {
	t.Parallel()
	socket, db := mariaDB(t)
	_, err := db.Exec("CREATE DATABASE `client`; CREATE DATABASE `other-db`; GRANT ALL ON `other-db`.* TO etl@localhost")
	check(t, err)
	rowsOf := func(table string) string {
		var rows sql.NullString
		check(t, db.QueryRow("SELECT group_concat(ifnull(v, 'null') ORDER BY binary v SEPARATOR ' | ') FROM "+table).Scan(&rows))
		return rows.String
	}
	pair := sqlPair{
		url: "mysql://etl:p%40ss%2Fword@/shop?charset=utf8mb4,utf8&socket=" + socket,
		client: func() *exec.Cmd {
			return exec.Command("mariadb", "--no-defaults", "--default-character-set=utf8mb4", "--socket", socket, "-u", "root", "client")
		},
		create: func(table string) {
			_, err := db.Exec("CREATE TABLE client." + table + " (v text); CREATE TABLE shop." + table + " (v text)")
			check(t, err)
		},
		rows: func(table string) (string, string) { return rowsOf("client." + table), rowsOf("shop." + table) },
	}
	pair.compare(t, append(mariaDBScripts, randomScripts(
		[]string{
			`'a;b'`, `'\\'`, `'\';'`, `'''--'`, `"\";#"`, `'/*'`, `'\\G'`,
			"(select 'x' as `a;```)", "'订;\n单😀'", `1--1`, `\N`, `/*!50000 'v' */`,
		},
		[]string{" ", "\n", "\r\n", " -- it's; \n", " /* ' /* ; \" */ ", " # ';\n", "\t"},
		[]string{";", ";\n", `\G`, "\\g\n", "; -- ;\n"},
	)...))
}

var mariaDBScripts = []sqlScript{
	{text: "set autocommit = 0;\ninsert into @T values ('a');\ncommit;\nselect count(*) from @T;"},
	{text: "set autocommit = 0;\ninsert into @T values ('a');\ncreate table @T_b (a int);\nselect count(*) from @T;"},
	{text: "begin;\ninsert into @T values ('a');\ncommit release;"},
	{text: "start transaction;\ninsert into @T values ('a');\ncommit and chain;\nselect * from @T;"},
	{text: "insert into @T values ('a');\ncommit;\nset autocommit = 0;\nselect * from @T;"},
	{text: "insert into @T values ('a')\\G\nselect * from @T\\G\ninsert into @T values (row_count())\\G;\n"},
	{text: "DELIMITER '//'\ncreate procedure @T_p() begin insert into @T values ('a'); select 1; end//\nDELIMITER \";\"\ncall @T_p();"},
	{text: "delimiter $$ -- for a routine\ncreate table @T_b (a int);\n" +
		"create trigger @T_g before insert on @T for each row begin set new.v = 'b'; end;$$\n" +
		"insert into @T values ('a'); insert into @T values ('a')$$"},
	{text: "delimiter //\ncreate procedure @T_p() l: begin insert into @T values ('a'); end; call @T_p()//"},
	{text: "delimiter //\nbegin not atomic insert into @T values ('a'); end//\nif 1 then insert into @T values ('b'); end if//"},
	{text: "set sql_mode = 'NO_BACKSLASH_ESCAPES';\ninsert into @T values ('a\\');\n" +
		"set sql_mode = default;\ninsert into @T values ('\\';');"},
	{text: "set @old = @@sql_mode, sql_mode = concat(@@sql_mode, ',no_backslash_escapes');\ninsert into @T values ('a\\');\n" +
		"set sql_mode = @old;\ninsert into @T values ('\\';');"},
	{text: "--no space\ninsert into @T values ('a');\nuse other-db\nselect database();"},
	{text: "insert into @T values ('a');\nexit\ninsert into @T values ('b');"},
	{text: "/*M!999999\\- enable the sandbox mode */\n/*!40101 SET NAMES utf8mb4 */;\n" +
		"/*M!100101 SET @a = 'b' */;\ninsert into @T values (@a);"},
	{text: "set @q = 'insert into @T values (?)'; prepare s from @q; execute s using @q; drop prepare s; checksum table @T"},
	{text: "source /dev/null\n", refusal: "client's own"},
	{text: "warnings\nselect 1;", refusal: "client's own"},
	{text: "select 1\\c\nselect 2;", refusal: "backslash"},
	{text: "load data local infile '/dev/null' into table @T", refusal: "LOAD DATA LOCAL"},
	{text: "insert into `@T` values ('a'); /*!40000 ALTER TABLE @T ENABLE KEYS */;", refusal: "autocommit"},
	{text: "delimiter //\ndelete from @T; truncate @T//", refusal: "autocommit"},
}
