package task_test

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/task"
)

func TestSplitSQL(t *testing.T) {
	for _, c := range []struct {
		engine       task.Engine
		script, want string
	}{
		{
			engine: task.PostgreSQL,
			script: "-- a; b\nselect 1;;\n\n/* x /* ; */ ; */ select ';''', \"a;\" -- end",
			want:   `2:select 1|4:select ';''', "a;" -- end`,
		},
		{
			engine: task.PostgreSQL,
			script: `select 'a\'; select E'a\';'`,
			want:   `1:select 'a\'|1:select E'a\';'`,
		},
		{
			engine: task.PostgreSQL,
			script: "do $x$ begin; $$ end $x$; select a$b$c; select $$;$$",
			want:   "1:do $x$ begin; $$ end $x$|1:select a$b$c|1:select $$;$$",
		},
		{
			engine: task.PostgreSQL,
			script: "create function f() begin atomic select case when 1 then 2 end; end; begin; end",
			want:   "1:create function f() begin atomic select case when 1 then 2 end; end|1:begin|1:end",
		},
		{
			engine: task.PostgreSQL,
			script: "create rule r do (a; b); c",
			want:   "1:create rule r do (a; b)|1:c",
		},
		{
			engine: task.PostgreSQL,
			script: "select ${K}, '${K}', '${other}' -- ${K}",
			want:   "1:select <v>, <v>, '${other}' -- ${K}",
		},
		{
			engine: task.PostgreSQL,
			script: "select 1;\nselect * from t_${K}",
			want:   "1:select 1|2:select * from t_<v>",
		},
		{
			engine: task.PostgreSQL,
			script: "select\n'${K}''s'",
			want:   "line 2: a value that arrives at run time is bound",
		},
		{
			engine: task.PostgreSQL,
			script: "do $$ ${K} $$",
			want:   "line 1: a value that arrives at run time is bound",
		},
		{
			engine: task.PostgreSQL,
			script: "select 'a",
			want:   "line 1: the quote ' is never closed",
		},
		{
			engine: task.PostgreSQL,
			script: "copy t from stdin",
			want:   "line 1: COPY FROM STDIN has no input here",
		},
		{
			engine: task.PostgreSQL,
			script: `\i other.sql`,
			want:   "line 1: a command with a backslash",
		},
		{
			engine: task.PostgreSQL,
			script: "-- nothing\n;",
			want:   "the script holds no statement",
		},
		{
			engine: task.MySQL,
			script: "select 'a\\';', `;`; # ;\nselect 1--1; /*!40101 SET a=1 */;",
			want:   "1:select 'a\\';', `;`|2:select 1--1|2:/*!40101 SET a=1 */",
		},
		{
			engine: task.MySQL,
			script: "DELIMITER $$\ncreate procedure p() begin a; end$$\ndelimiter ;\ncall p();",
			want:   "2:create procedure p() begin a; end|4:call p()",
		},
	} {
		statements, err := task.SplitSQL(c.script, c.engine, task.Variables{"K": "v"})
		var texts []string
		for _, s := range statements {
			showValue := func(i int) string { return "<" + s.Values[i] + ">" }
			texts = append(texts, fmt.Sprint(s.Line, ":", s.Text(showValue)))
		}
		got := strings.Join(texts, "|")
		if err == nil && got != c.want || err != nil && !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%q: got %q, %v", c.script, got, err)
		}
	}
}

func TestWhichScriptsAreOneTransaction(t *testing.T) {
	for _, c := range []struct {
		engine       task.Engine
		script, want string
	}{
		{engine: task.PostgreSQL, script: "vacuum", want: "false"},
		{engine: task.PostgreSQL, script: "delete from t; insert into t values (1)", want: "true"},
		{engine: task.PostgreSQL, script: "/* load */ Begin; delete from t; commit", want: "false"},
		{engine: task.PostgreSQL, script: "delete from t; start\n transaction; end", want: "false"},
		{engine: task.PostgreSQL, script: "delete from t; insert into t values (1); commit", want: "true"},
		{engine: task.MySQL, script: "delete from t; commit; start transaction; commit", want: "true false"},
		{engine: task.PostgreSQL, script: "delete from t; commit; vacuum t", want: "true false"},
		{engine: task.PostgreSQL, script: "delete from t; commit; delete from u; select 1", want: "true true"},
		{engine: task.PostgreSQL, script: "savepoint s; delete from t; rollback to s", want: "true"},
		{engine: task.PostgreSQL, script: "select 'begin'; do $$ begin null; end $$", want: "true"},
		{engine: task.MySQL, script: "create table if not exists t (a int); delete from t; insert into t values (1)", want: "true"},
		{engine: task.MySQL, script: "delete from t; create temporary table u (a int); drop temporary table u", want: "true"},
		{engine: task.MySQL, script: "set autocommit = 0; delete from t", want: "false"},
		{engine: task.MySQL, script: "truncate t", want: "false"},
		{engine: task.MySQL, script: "truncate t; insert into t values (1)", want: "line 1: MySQL cannot run TRUNCATE inside"},
		{engine: task.MySQL, script: "delete from t;\ncreate table u (a int)", want: "line 2: MySQL cannot run CREATE inside"},
	} {
		statements, err := task.SplitSQL(c.script, c.engine, nil)
		if err != nil {
			t.Fatal(err)
		}
		together := func(b task.Body) string {
			batches, err := b.Batches(statements, c.engine)
			if err != nil {
				return err.Error()
			}
			var all []string
			for _, batch := range batches {
				all = append(all, fmt.Sprint(batch.InTransaction))
			}
			return strings.Join(all, " ")
		}
		got := together(task.Body{SQL: c.script})
		if got != c.want && (!strings.HasPrefix(got, c.want) || !strings.Contains(got, "autocommit: true")) {
			t.Errorf("%s: got %s", c.script, got)
		}
		if got := together(task.Body{SQL: c.script, Autocommit: new(true)}); got != "false" {
			t.Errorf("%s with autocommit: got %s", c.script, got)
		}
	}
}

func TestValidateRefusesWithoutAServerWhatNoJobCouldRun(t *testing.T) {
	cases := map[string]string{}
	for script, want := range map[string]string{
		`\set ON_ERROR_STOP on`:                                                   "a command with a backslash",
		"copy t from stdin;\n1\n\\.":                                              "COPY FROM STDIN",
		"source other.sql":                                                        "source is a command of the client's own",
		"load data local infile 'a' into table t":                                 "LOAD DATA LOCAL",
		"select 1;\nvacuum t":                                                     "line 2: this VACUUM cannot run inside",
		"select 1; create unique index concurrently i on t (a)":                   "set autocommit: true",
		"select 1; do $$ begin commit; end $$":                                    "a DO block cannot commit",
		"select 1; set transaction isolation level serializable":                  "must come first",
		"create procedure p() as $$ begin commit; end $$; call p()":               "a procedure cannot commit",
		"delete from t; set sql_log_bin = 0; delete from u":                       "cannot change its binary log",
		"lock tables t write; delete from t; unlock tables":                       "MySQL cannot run LOCK",
		"begin; commit; begin;\ndelete from t":                                    "line 2: no COMMIT follows",
		"set autocommit = 0; commit;\ndelete from t":                              "line 2: no COMMIT follows",
		"alter type e add value 'x'; select 'x'::e":                               "put COMMIT after ALTER TYPE",
		"begin; delete from t; create table u (a int)":                            "", // MySQL commits at the CREATE
		"begin; delete from t; rollback":                                          "",
		"set sql_log_bin = 0; delete from u":                                      "",
		"set autocommit = 0; delete from t; set autocommit = 1":                   "",
		"truncate `t`; insert into t values (1)":                                  "MySQL cannot run TRUNCATE",
		"select 'never closed":                                                    "is never closed",
		"-- to do":                                                                "holds no statement",
		"truncate t; insert into t values (1)":                                    "",
		"select 'a\\'; select 1 # 2":                                              "",
		"select 'it\\'s'; select 1\\G":                                            "",
		"select '`a`'; truncate t":                                                "",
		"select $$it's$$; vacuum_log(); -- vacuum":                                "",
		"alter type e add value 'x'; commit; select 'x'::e":                       "",
		"set standard_conforming_strings = off; select 'it\\'s 2026-12-28'::text": "",
		"set autocommit = 0; delete from t; commit; select 1":                     "",
	} {
		cases[fmt.Sprintf("connection: c, sql: %q", script)] = want
	}
	expectVerdicts(t, cases)
}
