package supervisor

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Bash stops at a failed command without saying where. So it is made to read tracePrelude first, from a file
// of ours, which does three things:
//
//   - A trap notes each failure at the end of that same file, so that the script's output stays as it is.
//   - A script that sets no EXIT trap of its own lists its background jobs there when it ends.
//   - A bare wait, which would succeed whatever became of the jobs, fails if one of them did,
//     unless one of stopSignals ended it.
const (
	traceVariable   = "BASH_ENV"
	traceDescriptor = 23 // far from those that scripts open by number
	tracePath       = "/dev/fd/23"
	tracePrelude    = `unset BASH_ENV; set -E
trap '{ echo "$? $- $LINENO ${BASH_SOURCE[0]-}" >&23 || :; } 2>/dev/null' ERR
taierd_list_jobs() { local LC_ALL=C; echo jobs; builtin jobs -l; }
trap '{ taierd_list_jobs >&23 || :; } 2>/dev/null' EXIT
wait() {
	{ local -; set +ex; } 2>/dev/null
	(($# == 0)) || { builtin wait "$@" || return; return; }
	local taierd_job taierd_code taierd_failed=0
	while :; do
		taierd_code=0
		builtin wait -n -p taierd_job 2>/dev/null || taierd_code=$?
		[[ -v taierd_job ]] || break
		case $taierd_code in 0 | 129 | 130 | 141 | 143) ;; *) taierd_failed=$taierd_code ;; esac
	done
	((taierd_code <= 128)) || return $taierd_code # a signal has interrupted it
	builtin wait
	return $taierd_failed
}
`
)

// needsTrace is false for a lone command. Without a trap, bash becomes that program, and starts no second process.
func needsTrace(script string) bool {
	return strings.ContainsAny(strings.TrimSpace(script), "\n;|&(`")
}

// failureTrace is the file that bash reads first, and then writes its notes to.
type failureTrace struct{ file *os.File }

func newFailureTrace() (*failureTrace, error) {
	descriptor, err := unix.MemfdCreate("taierd-trace", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("making a file in memory: %w", err)
	}
	t := &failureTrace{file: os.NewFile(uintptr(descriptor), "trace")}
	_, err = t.file.WriteString(tracePrelude)
	return t, err
}

// read returns the end of what the script has written to the file.
func (t *failureTrace) read() (failures, jobs string) {
	const maxBytes = 1 << 20
	end, _ := t.file.Seek(0, io.SeekEnd) // what cannot be read explains nothing
	start := max(end-maxBytes, int64(len(tracePrelude)))
	text := make([]byte, max(end-start, 0))
	_, _ = t.file.ReadAt(text, start)
	failures, jobs, _ = strings.Cut("\n"+string(text), "\njobs\n")
	return failures, jobs
}

// shellJobs is what a strict script knew of its background jobs when it ended.
type shellJobs struct {
	pids         map[int]bool
	firstFailure Background // of the first job that had failed without the script waiting for it
}

// jobLine is a process in the output of jobs -l: its id, its exit code if it failed, and its program.
var jobLine = regexp.MustCompile(`(?m)^(?:\[\d+\][+-]?)? +(\d+) (?:Exit (\d+) +[|( ]*(\S*))?`)

// jobs reads the list of background jobs. It returns none for a script that has no trace.
func (t *failureTrace) jobs() (jobs shellJobs) {
	if t == nil {
		return jobs
	}
	_, list := t.read()
	jobs.pids = map[int]bool{}
	for _, found := range jobLine.FindAllStringSubmatch(list, -1) {
		pid, _ := strconv.Atoi(found[1])
		code, _ := strconv.Atoi(found[2])
		jobs.pids[pid] = true
		if code > 0 && code < SignalExitBase && jobs.firstFailure.ExitCode == 0 {
			jobs.firstFailure = Background{Program: found[3], ExitCode: code}
		}
	}
	return jobs
}

// failedAt says where a script stopped with an exit code, as in "line 3". It returns nothing if no failed command
// stopped the script. scriptFile is the name of the script's file, if it has one.
func (t *failureTrace) failedAt(exitCode int, scriptFile string) string {
	notes, _ := t.read()
	notes = strings.TrimSuffix(notes, "\n")
	lastNote := notes[strings.LastIndexByte(notes, '\n')+1:]
	fields := strings.SplitN(lastNote, " ", 4)
	if len(fields) < 4 {
		return ""
	}
	code, options, line, file := fields[0], fields[1], fields[2], fields[3]
	stoppedScript := code == strconv.Itoa(exitCode) && strings.Contains(options, "e")
	if !stoppedScript {
		return ""
	}
	inSourcedFile := file != scriptFile
	if scriptFile == "" {
		inSourcedFile = strings.Contains(file, "/")
	}
	if inSourcedFile {
		return fmt.Sprintf("line %s of %s", line, file)
	}
	return "line " + line
}
