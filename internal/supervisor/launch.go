package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"taierd/internal/host/account"
	"taierd/internal/task"
	"taierd/internal/task/shellcode"
)

// launch is a command made ready to fork. All of its files belong to its user.
type launch struct {
	argv []string
	env  []string
	dir  string
	user *account.Account
	// scriptFile holds the script, since an argument holds only 128 KiB. It is empty if no file is needed.
	scriptFile string
	// The command writes to outputWriter. Its user must own that pipe, or it could not open /dev/stderr.
	outputReader *os.File
	outputWriter *os.File
	trace        *failureTrace // nil unless it is a strict script of several commands
}

// prepareLaunch acts as the command's user, so that it reaches nothing that the command could not.
func prepareLaunch(c *Command, mark string) (*launch, error) {
	l := &launch{user: c.User}
	if err := c.User.Do(func() error { return l.prepare(c, mark) }); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *launch) prepare(c *Command, mark string) (err error) {
	env := make(map[string]string, len(c.Inherited)+len(c.Env))
	maps.Copy(env, c.Inherited)
	if c.User != nil {
		env["HOME"] = c.User.Home
		env["USER"] = c.User.Name
		env["LOGNAME"] = c.User.Name
	}
	maps.Copy(env, c.Env)
	env[markVariable] = mark
	if err := l.chooseDir(c.Dir, env["HOME"]); err != nil {
		return err
	}
	if c.strict() && needsTrace(c.Script) && env[traceVariable] == "" {
		if l.trace, err = newFailureTrace(); err != nil {
			return err
		}
		env[traceVariable] = tracePath
	}
	if err := l.chooseProgram(c); err != nil {
		return err
	}
	for name, value := range env {
		l.env = append(l.env, name+"="+value)
	}
	l.outputReader, l.outputWriter, err = os.Pipe()
	return err
}

// strict reports whether the command is a script with no #! line, which runs under bash -euo pipefail.
func (c *Command) strict() bool { return c.Program == nil && len(task.Interpreter(c.Script)) == 0 }

// chooseProgram sets argv, and saves the script to a file if it needs one.
func (l *launch) chooseProgram(c *Command) (err error) {
	script := c.Script
	switch {
	case c.Program != nil:
		l.argv = c.Program
		if l.argv[0], err = exec.LookPath(l.argv[0]); err != nil {
			return fmt.Errorf("%w; %s", err, c.MissingProgramAdvice)
		}
	case c.strict():
		if l.argv, err = strictShell(script); err != nil {
			return err
		}
		if line := strings.TrimSuffix(script, "\n"); needsNoFile(line) {
			l.argv = append(l.argv, "-c", "--", line, "bash")
			return nil
		}
		script = shellcode.AsOneCommand(script)
	default:
		if l.argv, err = interpreter(script); err != nil {
			return err
		}
	}
	if script == "" {
		return nil
	}
	if err := l.saveScript(script); err != nil {
		return fmt.Errorf("saving its script: %w", err)
	}
	l.argv = append(l.argv, l.scriptFile)
	return nil
}

// files returns the command's open files, by their numbers.
func (l *launch) files(devNull *os.File) []uintptr {
	const closed = ^uintptr(0)
	files := []uintptr{devNull.Fd(), l.outputWriter.Fd(), l.outputWriter.Fd()}
	if l.trace == nil {
		return files
	}
	for len(files) < traceDescriptor {
		files = append(files, closed)
	}
	return append(files, l.trace.file.Fd())
}

func (l *launch) close() {
	l.outputReader.Close()
	l.outputWriter.Close()
	if l.trace != nil {
		l.trace.file.Close()
	}
	if l.scriptFile != "" {
		_ = l.user.Do(func() error { return os.Remove(l.scriptFile) })
	}
}

// chooseDir sets the folder that the command starts in. It checks that folder,
// since a failed fork does not say whether the folder or the program was missing.
func (l *launch) chooseDir(dir, home string) error {
	if dir == "" {
		return nil
	}
	l.dir = dir
	if belowHome, inHome := strings.CutPrefix(dir, "~"); inHome {
		l.dir = cmp.Or(home+belowHome, "/")
	}
	_, err := os.Stat(l.dir + "/.")
	switch {
	case err == nil:
		return nil
	case dir == "~": // many system users have no home, and a login then starts in / too
		l.dir = "/"
		return nil
	}
	return fmt.Errorf("workdir %s: %w", l.dir, errors.Unwrap(err))
}

// interpreter reads a #! line as the kernel does, so that the script's file need
// not be executable: temporary folders often forbid that.
func interpreter(script string) ([]string, error) {
	words := task.Interpreter(script)
	program, err := exec.LookPath(words[0])
	if err != nil {
		return nil, fmt.Errorf("its interpreter %s is missing or not executable", words[0])
	}
	if len(words) == 1 {
		return []string{program}, nil
	}
	return []string{program, strings.Join(words[1:], " ")}, nil
}

func (l *launch) saveScript(script string) error {
	file, err := os.CreateTemp("", "taierd-script-")
	if err != nil {
		return err
	}
	l.scriptFile = file.Name()
	_, err = file.WriteString(script + "\n")
	return errors.Join(err, file.Close())
}

func (l *launch) explainForkError(forkErr error) error {
	if l.dir != "" && errors.Is(forkErr, syscall.EACCES) {
		return fmt.Errorf("workdir %s: %w", l.dir, forkErr)
	}
	return fmt.Errorf("%s: %w", l.argv[0], forkErr)
}
