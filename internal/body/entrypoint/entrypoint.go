// Package entrypoint says what a container is told to run, and where it finds the task's script and files.
// That is the same on a container engine and on Kubernetes.
package entrypoint

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"maps"
	"path"
	"regexp"
	"strings"

	"taierd/internal/body"
	"taierd/internal/task"
	"taierd/internal/task/shellcode"
)

// The paths within a container.
const (
	Root        = "/taierd"
	ScriptDir   = Root + "/task"
	ScriptFile  = ScriptDir + "/script"
	FilesDir    = Root + "/files"
	ResultsFile = Root + "/results"
)

//go:embed launch.sh
var launcher string

// strictPrelude is one line, so that the script keeps its line numbers. As on a node, a bare wait fails if a job in the
// background did, unless a signal asked that job to stop.
const strictPrelude = `shopt -s inherit_errexit 2>/dev/null || :; ` +
	`taierd_wait() { taierd_failed=0; for taierd_job in $(jobs -p); do command wait "$taierd_job" || ` +
	`{ taierd_code=$?; case $taierd_code in 129 | 130 | 141 | 143) ;; *) taierd_failed=$taierd_code ;; esac; }; done; ` +
	`return $taierd_failed; }; ` +
	`wait() { if [ $# = 0 ]; then taierd_wait; else command wait "$@"; fi; }; `

// waitAtExit is a trap, because a command after the script would replace the script's own exit code.
const waitAtExit = `trap '[ $? != 0 ] || taierd_wait || exit $taierd_failed' EXIT; `

// Script returns the content of ScriptFile, or nothing if the body is a command.
func Script(work *body.Work) string {
	switch {
	case work.Body.Shell == "":
		return ""
	case !work.Body.Strict():
		return work.Body.Shell + "\n"
	case work.Spec.Background == task.BackgroundKill:
		return strictPrelude + shellcode.AsOneCommand(work.Body.Shell) + "\n"
	}
	return strictPrelude + waitAtExit + shellcode.AsOneCommand(work.Body.Shell) + "\n"
}

// Launcher returns the command of a container that runs a script.
func Launcher(work *body.Work) []string {
	background := cmp.Or(work.Spec.Background, task.BackgroundWait)
	command := []string{"/bin/sh", "-c", launcher, "sh", string(background), ScriptFile}
	words := task.Interpreter(work.Body.Shell)
	if len(words) > 1 { // the kernel, too, makes one argument of the rest
		return append(command, words[0], strings.Join(words[1:], " "))
	}
	return append(command, words...)
}

// Prepare gives work the variables that it has in a container, which does not see the node's folders.
func Prepare(work *body.Work) {
	work.Variables = maps.Clone(work.Variables)
	for _, variables := range []map[string]string{work.Variables, work.Env} {
		delete(variables, task.VarInputs)
		delete(variables, task.VarOutput)
		if work.Publishes {
			variables[task.VarResults] = ResultsFile
		}
	}
}

// Workdir returns the folder in which the container starts, or nothing for that of its image.
func Workdir(work *body.Work) string {
	if work.Files == nil {
		return work.Spec.Workdir
	}
	return path.Join(FilesDir, work.Files.WorkFolder(work.Spec.Workdir))
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// NamePrefix starts the name of each container, Job and pod.
const NamePrefix = "taierd-"

// NewName returns a name that says whose the work is, and that no other has. It leaves room for what Kubernetes adds.
func NewName(work *body.Work) string {
	const longestPart, randomPart = 33, 10
	typed := strings.ToLower(work.Variables[task.VarJobID] + "-" + work.Spec.Name)
	part := notInName.ReplaceAllString(typed, "-")
	part = strings.Trim(part[:min(len(part), longestPart)], "-")
	return NamePrefix + part + "-" + strings.ToLower(rand.Text()[:randomPart])
}
