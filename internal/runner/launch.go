package runner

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
)

// launch is a command made ready to fork. All of its files belong to its user.
type launch struct {
	argv, env []string
	dir       string
	user      *account.Account
	script    string // a file, since an argument holds only 128 KiB
	// The command writes to input. Its user must own that, or it could not open /dev/stderr.
	output, input *os.File
	trace         *failureTrace // nil unless it is a strict script of several commands
}

// prepare acts as the command's user, so that it reaches nothing that the command could not.
func prepare(c *command, mark string) (*launch, error) {
	l := &launch{user: c.User}
	if err := c.User.Do(func() error { return l.prepare(c, mark) }); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *launch) prepare(c *command, mark string) (err error) {
	env := maps.Clone(c.Inherited)
	if c.User != nil {
		env["HOME"], env["USER"], env["LOGNAME"] = c.User.Home, c.User.Name, c.User.Name
	}
	maps.Copy(env, c.Env)
	env[markName] = mark
	if err := l.enter(c.Dir, env["HOME"]); err != nil {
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
	l.output, l.input, err = os.Pipe()
	return err
}

func (c *command) strict() bool { return c.Program == nil && len(task.Interpreter(c.Script)) == 0 }

func (l *launch) chooseProgram(c *command) (err error) {
	script := c.Script
	switch {
	case c.Program != nil:
		l.argv = c.Program
		if l.argv[0], err = exec.LookPath(l.argv[0]); err != nil {
			return fmt.Errorf("%w; give the connection a spark_home", err)
		}
	case c.strict():
		if l.argv, err = strictShell(script); err != nil {
			return err
		}
		if line := strings.TrimSuffix(script, "\n"); needsNoFile(line) {
			l.argv = append(l.argv, "-c", "--", line, "bash")
			return nil
		}
		script = asOneCommand(script)
	default:
		if l.argv, err = interpreter(script); err != nil {
			return err
		}
	}
	if script == "" {
		return nil
	}
	if err := l.save(script); err != nil {
		return fmt.Errorf("saving its script: %w", err)
	}
	l.argv = append(l.argv, l.script)
	return nil
}

// files returns the command's open files, by their numbers.
func (l *launch) files(null *os.File) []uintptr {
	const closed = ^uintptr(0)
	files := []uintptr{null.Fd(), l.input.Fd(), l.input.Fd()}
	if l.trace == nil {
		return files
	}
	for len(files) < traceDescriptor {
		files = append(files, closed)
	}
	return append(files, l.trace.file.Fd())
}

func (l *launch) close() {
	l.output.Close()
	l.input.Close()
	if l.trace != nil {
		l.trace.file.Close()
	}
	if l.script != "" {
		_ = l.user.Do(func() error { return os.Remove(l.script) })
	}
}

// enter checks the folder, since a failed fork does not say whether that or the program was missing.
func (l *launch) enter(dir, home string) error {
	if l.dir = dir; dir == "" {
		return nil
	} else if below, inHome := strings.CutPrefix(dir, "~"); inHome {
		l.dir = cmp.Or(home+below, "/")
	}
	if _, err := os.Stat(l.dir + "/."); err != nil && dir == "~" {
		l.dir = "/" // as at a login: many system users have no home
	} else if err != nil {
		return fmt.Errorf("workdir %s: %w", l.dir, errors.Unwrap(err))
	}
	return nil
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

func (l *launch) save(script string) error {
	file, err := os.CreateTemp("", "taierd-script-")
	if err != nil {
		return err
	}
	l.script = file.Name()
	_, err = file.WriteString(script + "\n")
	return errors.Join(err, file.Close())
}

func (l *launch) explain(forkErr error) error {
	if l.dir != "" && errors.Is(forkErr, syscall.EACCES) {
		return fmt.Errorf("workdir %s: %w", l.dir, forkErr)
	}
	return fmt.Errorf("%s: %w", l.argv[0], forkErr)
}
