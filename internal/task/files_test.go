package task

import (
	"fmt"
	"strings"
	"testing"
)

func listOfPaths(start string, paths ...string) *FileList {
	list := &FileList{Start: start}
	for _, name := range paths {
		list.Files = append(list.Files, File{Path: name, Hash: HashOf([]byte(name)), Size: int64(len(name))})
	}
	return list
}

func TestNoListLeadsOutOfItsFolder(t *testing.T) {
	const outside = "is not a path below the top folder"
	for _, c := range []struct {
		list *FileList
		want string
	}{
		{listOfPaths("tasks", "a/b", "a/c", "b"), "<nil>"},
		{listOfPaths("..", "a"), outside},
		{listOfPaths(".", "../a"), outside},
		{listOfPaths(".", "/a"), outside},
		{listOfPaths(".", "a/../../b"), outside},
		{listOfPaths(".", "a\x00"), outside},
		{listOfPaths(".", "a", "a"), "is listed twice"},
		{listOfPaths(".", "a", "a.txt", "a/b"), `"a" is both a file and a folder`},
		{listOfPaths("a", "a"), `"a" is both a file and a folder`},
		{listOfPaths(".", "."), `"." is both a file and a folder`},
		{&FileList{Start: ".", Files: []File{{Path: "a", Hash: "../../admin.token"}}}, "has no valid hash"},
	} {
		if _, err := DecodeFileList(c.list.Encode()); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%v: got %v, want %s", c.list, err, c.want)
		}
	}
}

func TestFilesAreComparedByThePathsThatATaskUses(t *testing.T) {
	before := listOfPaths(".", "a", "b", "c")
	after := &FileList{Start: "tasks", Files: append([]File{{Path: "lib/d"}}, before.Files[:2]...)}
	after.Files[1].Path = "tasks/a"
	after.Files[2].Path = "tasks/b"
	after.Files[2].Executable = true
	var got []string
	for _, change := range CompareFiles(before, after) {
		got = append(got, strings.TrimSpace(fmt.Sprint(change.Action, " ", change.Path, " ", change.Note)))
	}
	if want := "added ../lib/d; changed b it is now executable; removed c"; strings.Join(got, "; ") != want {
		t.Errorf("got %q", got)
	}
}

func TestAnEditToFilesRedoesOnlyTheStepsThatCanReadThem(t *testing.T) {
	steps := []Step{
		{Name: "script", Body: Body{Shell: "x"}},
		{Name: "query", Body: Body{SQL: "x"}},
		{Name: "box", Body: Body{Shell: "x", Image: "a"}},
	}
	edited := (&Spec{Steps: steps, FilesHash: "new"}).EditedSteps(&Spec{Steps: steps, FilesHash: "old"})
	if got := fmt.Sprint(edited); got != "map[box:true query:false script:true]" {
		t.Errorf("got %s", got)
	}
}

func TestWhichFilesShowNoLines(t *testing.T) {
	for _, c := range []struct {
		name, content string
		want          bool
	}{
		{"../load.py", "for task in tasks:", false},
		{"../conf/.netrc", "machine a", true},
		{"prod.env", "A=b", true},
		{"key.pem", "-----BEGIN PRIVATE KEY-----", true},
		{"b.yaml", "# nightly\ntasks:\n  - {name: b, env: {LOGIN: me}}", true},
		{"b.json", `{"tasks": []}`, true},
	} {
		if got := mayBeAllCredentials(c.name, []byte(c.content)); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}
