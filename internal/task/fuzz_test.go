package task_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"taierd/internal/task"
)

// FuzzSQL holds that a script is refused, or cut into statements that lie in it in order and have a place for each value.
func FuzzSQL(f *testing.F) {
	f.Add("BEGIN; SELECT '${V}', $a$;$a$ -- x;\n/* ; */ FROM \"t;\"; COMMIT", false)
	f.Add("DELIMITER //\nCREATE PROCEDURE p() BEGIN SELECT `a;`, '\\''; END//\nUSE d\nSELECT ${V}\\G", true)
	f.Add("SET standard_conforming_strings = off; SELECT 'a\\';', E'\\'';", false)
	f.Fuzz(func(t *testing.T, script string, onMySQL bool) {
		engine := task.PostgreSQL
		if onMySQL {
			engine = task.MySQL
		}
		statements, err := task.SplitSQL(script, engine, task.Variables{"V": "value"})
		if err != nil {
			return
		}
		line := 1
		for _, s := range statements {
			if len(s.Parts) != len(s.Values)+1 || s.Line < line || s.Line > 1+strings.Count(script, "\n") {
				t.Fatalf("after line %d comes %+v", line, s)
			}
			line = s.Line
		}
	})
}

// FuzzResults holds that what a job publishes is refused, or gives exactly the results that its task names.
func FuzzResults(f *testing.F) {
	f.Add([]byte("\ufeffrows = 12\r\n\nother=x"))
	f.Add([]byte(`{"rows": 1e3, "other": [null]}`))
	spec := &task.Spec{Results: []string{"rows"}}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, read := range []func([]byte) (task.Results, error){spec.ResultsOfFile, spec.ResultsOfJSON} {
			results, err := read(text)
			if _, has := results["rows"]; err == nil && (!has || len(results) != 1) {
				t.Fatalf("it gives %q", results)
			}
		}
	})
}

// FuzzCredentials holds that whatever is found to be a credential stands in the text, and that no text breaks its masking.
func FuzzCredentials(f *testing.F) {
	f.Add("curl -u ana:s3cret https://x/?token=abc%41 && mysql -p'it''s' PASSWORD=\"a b\"")
	f.Add("postgres://ana:p@ss@db/x sqlplus ana/secret@db")
	f.Fuzz(func(t *testing.T, text string) {
		task.MaskURLs(task.MaskCredentials(text))
		task.ReplaceCredentials(text, true, func(credential string) string {
			if !strings.Contains(text, credential) {
				t.Fatalf("it found %q", credential)
			}
			return credential
		})
	})
}

// FuzzGlob holds that a file's name, made a pattern, matches itself.
func FuzzGlob(f *testing.F) {
	f.Add("in/[a-z]*?.csv", "in/a\\b[1].csv")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		_, _ = task.Glob(pattern).Match(name) // it may be refused, but must not crash
		if !utf8.ValidString(name) {
			return
		}
		if matches, err := task.LiteralGlob(name).Match(name); !matches {
			t.Fatalf("it does not match itself: %v", err)
		}
	})
}
