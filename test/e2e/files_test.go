package e2e_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/task"
)

func TestFilesAreStoredOnceAndPurgedWhenNothingNeedsThem(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.write("shared", "shared")
	n.write("own", "first")
	n.write("tasks.yaml", `tasks: [{name: a, files: [shared, own], shell: cat own}, {name: b, files: [shared], shell: "true"}]`)
	n.serve("--tasks", "tasks.yaml", "--keep-files", "1")
	const stored = `SELECT string_agg(convert_from(data, 'UTF8'), ' ' ORDER BY data) FROM schedule_file WHERE length(data) < 20`
	n.Expect("first shared", stored)
	n.run("run", "a", "--wait")
	for _, content := range []string{"second", "third"} {
		n.write("own", content)
		n.run("apply", "tasks.yaml")
	}
	n.upload("never named")
	n.prints(`\APurged the jobs of 0 days, the logs of 0 more, and 0 audit rows\.\nJobs`, "purge")

	for _, day := range []string{"02", "03"} { // only the days on which it has run count
		n.MoveClock("2027-03-" + day + " 13:00")
		n.run("build", "--day", "today")
	}
	n.prints(`^So too 3 stored files that no kept version or job needs`, "purge", "--dry-run")
	n.Expect("first never named second shared third", stored)
	n.run("purge")
	n.Expect("first shared third", stored) // a job has the first
	n.refuses(`task "a": its files are not stored, or purged after keep_files`, "rollback", "a", "2")
	n.run("rollback", "a", "1")
	n.prints(`\Afirst`, "logs", n.runTask("a", "--wait"))
}

func (n *node) upload(contents ...string) {
	var archive bytes.Buffer
	entries := tar.NewWriter(&archive)
	for _, content := range contents {
		check(n.t, entries.WriteHeader(&tar.Header{Name: "any", Size: int64(len(content))}))
		_, err := entries.Write([]byte(content))
		check(n.t, err)
	}
	check(n.t, entries.Close())
	if got := n.request(n.token(), "POST", apitypes.Prefix+"/files", archive.String()); got.status != http.StatusOK {
		n.t.Fatalf("the upload: %+v", got)
	}
}

func TestAListOfFilesFromTheAPIIsChecked(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.upload("x")
	known := task.HashOf([]byte("x"))
	for want, file := range map[string]task.File{
		"is not a path below the top folder": {Path: "../x", Hash: known, Size: 1},
		`its file \"large\" is not stored`:   {Path: "large", Hash: known, Size: 2},
		`its file \"other\" is not stored`:   {Path: "other", Hash: task.HashOf(nil)},
		`"added":["a"]`:                      {Path: "x", Hash: known, Size: 1},
	} {
		list := (&task.FileList{Start: ".", Files: []task.File{file}}).Encode()
		n.upload(string(list))
		spec := task.Spec{Name: "a", Files: []string{"x"}, FilesHash: task.HashOf(list), Body: task.Body{Shell: "true"}}
		body, err := json.Marshal(task.Set{Tasks: []task.Task{{Spec: spec}}})
		check(t, err)
		if got := n.request(n.token(), "POST", apitypes.Prefix+"/apply", string(body)); !strings.Contains(got.body, want) {
			t.Errorf("%s: got %+v, want %s", file.Path, got, want)
		}
	}
	for body, want := range map[string]string{
		`{"tasks": [{"name": "b", "shell": "true", "files": ["x"]}]}`: "files needs files_hash",
		`{"tasks": [{"name": "b", "sql_file": "/etc/passwd"}]}`:       "sql_file is for task files",
	} {
		if got := n.request(n.token(), "POST", apitypes.Prefix+"/apply", body); !strings.Contains(got.body, want) {
			t.Errorf("%s: got %+v", body, got)
		}
	}
}

func TestAViewerSeesNoCredentialInChangedFilesAndAPlanStoresNothing(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	write := func(version string) {
		n.write("profiles.yml", fmt.Sprintf("threads: %s\npassword: hunter2-%[1]s\n", version))
		n.write(".env", "WAREHOUSE=hunter2-"+version)
	}
	write("1")
	n.apply(`tasks: [{name: a, files: [profiles.yml, .env], shell: "true"}]`)
	viewer := strings.TrimSpace(n.run("token", "create", "ana", "--role", "viewer"))
	write("2")
	plan := n.run("plan", "tasks.yaml", "--token", viewer)
	n.Expect("3", `SELECT count(*) FROM schedule_file`)
	n.run("apply", "tasks.yaml")
	for _, shown := range []string{plan, n.run("diff", "a", "--token", viewer)} {
		if !strings.Contains(shown, "+threads: 2") || !strings.Contains(shown, "file changed .env") || strings.Contains(shown, "hunter2") {
			t.Errorf("a viewer sees:\n%s", shown)
		}
	}
	n.prints(`^    \+password: hunter2-2$`, "diff", "a")
	n.refuses("this needs the role deployer", "export", "--into", "out", "--token", viewer)
}

func TestANodeMendsItsCacheAndLeavesNoCopy(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.write("data", "right")
	const script = `cat data; pwd >> ~/folders; [ $TAIER_JOB_ID$TAIER_ATTEMPT != 31 ] || sleep 600`
	n.apply(`tasks: [{name: a, files: [data], on_lost: retry, shell: '` + script + `'}]`)
	n.run("run", "a", "--wait")
	n.write(filepath.Join(n.folder, "files/contents", string(task.HashOf([]byte("right")))), "wrong")
	n.prints(`\Aright`, "logs", n.runTask("a", "--wait"))

	n.run("run", "a")
	n.await("folders", 3)
	n.kill()
	n.serve()
	n.Await("3", `SELECT count(*) FROM report.jobs WHERE status = 'succeeded'`)
	for _, folder := range n.await("folders", 4) {
		if _, err := os.Stat(folder); err == nil {
			t.Errorf("%s is left", folder)
		}
	}
}
