package supervisor

import (
	"syscall"
	"time"

	"taierd/internal/host/account"
	"taierd/internal/host/clock"
)

// The owner writes requests to the supervisor's standard input, and reads events from its standard output.
// Both are encoded with gob.

// Command is a script or a program for the supervisor to run.
type Command struct {
	// Script runs under the interpreter of its #! line, or else under a strict bash.
	Script string
	// Program, if it is set, runs in place of the interpreter. If there is a script too,
	// the name of a file that holds it becomes the last argument.
	Program []string
	// MissingProgramAdvice is added to the error when Program cannot be found.
	MissingProgramAdvice string

	Dir  string
	User *account.Account // nil for the daemon's own
	// Inherited holds variables of the daemon. HOME, USER and LOGNAME of User override them, and Env overrides both.
	Inherited map[string]string
	Env       map[string]string
	// KillBackground ends the work that the script leaves in the background, instead of waiting for it.
	KillBackground bool
}

// Exit is how a command ended.
type Exit struct {
	// StartError says why the command never started, if it did not.
	StartError string
	Status     syscall.WaitStatus
	// Stopped is set if the owner asked for the command to end.
	Stopped bool
	// Lapsed is set if the command was killed, or never started, because the node's lease had run out.
	Lapsed bool
	// FailedAt is where a strict script failed, as in "line 3", if that is known.
	FailedAt   string
	Background Background
}

// Background describes the work that a script left running when it ended.
type Background struct {
	// Waited is 0 if that work ended within a moment.
	Waited time.Duration
	// Program and ExitCode are those of the first process that failed, if any did.
	Program  string
	ExitCode int
}

// SignalExitBase is what a shell adds to the number of the signal that ended a command, to make an exit code.
const SignalExitBase = 128

// commandID numbers the commands of one supervisor, from 1.
type commandID uint64

// request starts the command with an ID or, if it holds no Command, stops it. Without an ID, it only moves the limit.
type request struct {
	ID           commandID
	Command      *Command
	AllowedUntil clock.Instant // 0 leaves the limit as it is
}

// event is news of one command. Exactly one of the fields after ID is set.
type event struct {
	ID     commandID
	Output []byte
	// AwaitedProgram names one program of the background work that the supervisor has begun to wait for.
	AwaitedProgram string
	Exit           *Exit
}
