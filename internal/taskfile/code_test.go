package taskfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"taierd/internal/task"
)

// inRepository makes some files, or links if they are written as NAME -> TARGET, and goes to their folder.
func inRepository(t *testing.T, names ...string) {
	t.Chdir(t.TempDir())
	for _, written := range append(names, "tasks/.keep") {
		name, target, isLink := strings.Cut(written, " -> ")
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if err == nil && isLink {
			err = os.Symlink(target, name)
		} else if err == nil {
			err = os.WriteFile(name, []byte(name), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func loadTasks(t *testing.T, text string) (*Files, error) {
	if err := os.WriteFile("tasks/t.yaml", []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	f := Load("tasks")
	_, err := f.Check(testContext)
	return f, err
}

func listed(t *testing.T, f *Files) string {
	content, _ := f.Code.Content(f.Tasks[0].FilesHash)
	list, err := task.DecodeFileList(content)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, file := range list.Files {
		names = append(names, list.AsWritten(file.Path))
	}
	return list.Start + ": " + strings.Join(names, " ")
}

func TestPatternsTakeWhatAShellWould(t *testing.T) {
	inRepository(t, "tasks/a.sh", "tasks/.env", "tasks/[id].sql", "dbt/m/a.sql", "dbt/m/deep/b.sql", "dbt/m/c.yml", "dbt/.git/x.sql",
		"dbt/target/d.sql", "lib/macros -> ../dbt/m/deep", "odd/out -> /etc", "odd/self -> .", "odd/dead -> nowhere")
	if err := syscall.Mkfifo("odd/pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	for patterns, want := range map[string]string{
		`[a.sh]`:                 ".: a.sh",
		`[.]`:                    ".: [id].sql a.sh",
		`["*.sh", ./a.sh, .env]`: ".: .env a.sh",
		`['\[id].sql']`:          ".: [id].sql",
		`[../dbt/m/, a.sh]`:      "tasks: ../dbt/m/a.sql ../dbt/m/c.yml ../dbt/m/deep/b.sql a.sh",
		`["../dbt/**/*.sql"]`:    "tasks: ../dbt/m/a.sql ../dbt/m/deep/b.sql ../dbt/target/d.sql",
		`[../dbt, "!../dbt/target", "!../**/deep"]`: "tasks: ../dbt/m/a.sql ../dbt/m/c.yml",
		`[../lib]`: "tasks: ../lib/macros/b.sql",

		`[b.sh]`:                                 `tasks/t.yaml:2: task "a": files: b.sh names no file`,
		`[a.sh, "*.py"]`:                         "*.py names no file",
		`["!a.sh"]`:                              "it only leaves files out",
		`[/etc/passwd]`:                          "write a path that is relative to the task file",
		`["[a"]`:                                 "it is not a valid glob",
		`[../odd/out]`:                           "odd/out is a link to /etc, outside",
		`[../odd/self]`:                          "odd/self is a link to a folder that holds it",
		`[../odd/dead]`:                          "odd/dead is a link that leads to no file",
		`[../odd/pipe]`:                          "odd/pipe is not a plain file",
		`["` + strings.Repeat("../", 50) + `x"]`: "it leads above the root folder",
	} {
		f, err := loadTasks(t, "tasks:\n- {name: a, shell: x, files: "+patterns+"}")
		if err == nil && listed(t, f) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", patterns, err, want)
		}
	}
}

func TestOnlyWhatSomeTaskTakesIsSparedFromBeingATaskFile(t *testing.T) {
	inRepository(t, "tasks/dbt/dbt_project.yml", "tasks/other.yml")
	_, err := loadTasks(t, `tasks: [{name: a, shell: x, files: [dbt]}]`)
	if !strings.Contains(fmt.Sprint(err), "other.yml:1: expected a mapping") {
		t.Errorf("got %v", err)
	}
	if _, err := loadTasks(t, `tasks: [{name: a, shell: x, files: [.]}]`); err != nil {
		t.Error(err)
	}
	// To overlook this one would have --prune remove its tasks.
	if err := os.WriteFile("tasks/other.yml", []byte("tasks:\n  - {name: b, shell: [}"), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := loadTasks(t, `tasks: [{name: a, shell: x, files: [.]}]`); !strings.Contains(fmt.Sprint(err), "other.yml") {
		t.Errorf("got %v", err)
	}
}

func TestSQLFileIsStoredAsSQLHoweverItWasSaved(t *testing.T) {
	inRepository(t)
	const text = `tasks: [{name: a, connection: db, steps: [{name: s, sql_file: ../q.sql}]}, {name: b, connection: db, sql_file: ../q.sql}]`
	for saved, want := range map[string]string{
		"SELECT 1;\nSELECT 2\n":           "",
		"\uFEFFSELECT 1;\r\nSELECT 2\r\n": "",
		"SELECT 'caf\xe9'":                "q.sql:1: it is not UTF-8 text",
		" \n":                             "q.sql is empty",
		"SELECT ${nothing}":               "${nothing} is no parameter",
	} {
		if err := os.WriteFile("q.sql", []byte(saved), 0o644); err != nil {
			t.Fatal(err)
		}
		f, err := loadTasks(t, text)
		got := f.Tasks[0].Steps[0].SQL + f.Tasks[1].SQL + f.Tasks[1].SQLFile
		if want == "" && (err != nil || got != strings.Repeat("SELECT 1;\nSELECT 2\n", 2)) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %q and %v", saved, got, err)
		}
	}
}

func TestKeysForCodeAndContainersAreUsedOrRefused(t *testing.T) {
	inRepository(t, "tasks/src/a.py")
	for keys, want := range map[string]string{
		`shell: x, image: " a:1 ", resources: {memory: 1.5Gi, cpu: 500m}`:                  `"image":"a:1","runs_on":"containers","resources":{"memory":"1536M","cpu":"0.5"}`,
		`image: a, runs_on: k, steps: [{name: s, command: [x]}, {name: v, virtual: true}]`: `"command":["x"],"image":"a","runs_on":"k"},{`,

		`shell: x, files: [src], workdir: src`:                  `"workdir":"src"`,
		`command: [x]`:                                          "command runs in a container, and needs image",
		`command: python a.py, image: a`:                        "command is a list of a program and its arguments",
		`command: [x, "${nothing}"], image: a`:                  "${nothing} is no parameter",
		`shell: x, runs_on: k`:                                  "runs_on says where a container runs, and needs image",
		`shell: x, resources: {cpu: 1}`:                         "resources limits a container",
		`shell: x, image: a, resources: {memory: 512}`:          "is not an amount such as 512M or 2G",
		`shell: x, image: a, privileged: true`:                  `unknown key "privileged"`,
		`shell: x, image: "a:${tag}"`:                           "no parameter is filled into it",
		`shell: x, image: a, run_as: root`:                      "run_as is a user of the node",
		`shell: x, image: a, workdir: app`:                      "in an image, workdir is a whole path",
		`sql: SELECT 1, connection: db, image: a`:               "only shell and command run in an image",
		`image: a, steps: [{name: s, shell: ls $TAIER_OUTPUT}]`: "a step in a container has no TAIER_INPUTS or TAIER_OUTPUT",
		`sql: SELECT 1, connection: db, files: [src]`:           "nothing in it could read its files",
		`sql: SELECT 1, connection: db, sql_file: src/a.py`:     "it also has sql; keep one",
		`shell: x, files: [src], workdir: /srv`:                 "with files, workdir is a folder among those",
		`shell: x, files: [src], workdir: ../..`:                "workdir ../.. is not a folder of its files",
	} {
		f, err := loadTasks(t, "tasks: [{name: a, "+keys+"}]")
		if got := fmt.Sprint(err) + asJSON(t, f.Tasks); !strings.Contains(got, want) || (err == nil) != strings.HasPrefix(want, `"`) {
			t.Errorf("%s: got %s, want %s", keys, got, want)
		}
	}

	f, err := loadTasks(t, `defaults: {image: a, runs_on: k, resources: {cpu: 1}, files: [src]}
tasks: [{name: a, sql: SELECT 1, connection: db}, {name: b, shell: x, image: null}]`)
	if got := asJSON(t, f.Tasks); err != nil || strings.Contains(got, "runs_on") || strings.Count(got, "files_hash") != 1 {
		t.Errorf("with defaults, got %s and %v", got, err)
	}
}

func TestOtherTaskFilesAreNotCode(t *testing.T) {
	inRepository(t, "tasks/a.sh", "conf/other.txt")
	write := func(name, content string) {
		t.Helper()
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	write("conf/more.yaml", "tasks: [{name: b, shell: x, env: {LOGIN: me}}]")
	write("conf/queues.json", `{"queues": [{"name": "heavy"}]}`)
	write("conf/model.yaml", "defaults: [base]\ntasks: [train]")
	for patterns, want := range map[string]string{
		`[../conf]`:           "tasks: ../conf/model.yaml ../conf/other.txt",
		`[../conf/more.yaml]`: "tasks: ../conf/more.yaml",
	} {
		f, err := loadTasks(t, "tasks: [{name: a, shell: x, files: "+patterns+"}]")
		if err != nil || listed(t, f) != want {
			t.Errorf("%s: got %q and %v, want %s", patterns, listed(t, f), err, want)
		}
	}

	// To take one of these for code would have --prune remove its tasks.
	for _, typo := range []string{"task: [{name: b}]", "Tasks: [{name: b}]", "taks: [{name: b}]", "- name: b\n  shell: x"} {
		write("tasks/b.yaml", typo)
		if _, err := loadTasks(t, `tasks: [{name: a, shell: x, files: [.]}]`); !strings.Contains(fmt.Sprint(err), "b.yaml") {
			t.Errorf("%q: got %v", typo, err)
		}
	}
}
