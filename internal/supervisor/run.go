package supervisor

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"taierd/internal/host/account"
)

// run returns once the command, and what is left of its process tree, have ended.
func (s *server) run(id commandID, command *Command, stop <-chan struct{}) Exit {
	self := os.Getpid()
	mark := fmt.Sprintf("%s/%d.%d/", s.mark, self, id)
	launch, err := prepareLaunch(command, mark)
	if err != nil {
		return Exit{StartError: err.Error()}
	}
	defer launch.close()

	lapsesBefore := s.countLapses()
	pid, status, err := s.fork(launch)
	launch.outputWriter.Close()
	if err != nil {
		return Exit{StartError: err.Error(), Lapsed: errors.Is(err, errLapsed)}
	}
	defer s.forgetOrphans(pid)

	var forwarding sync.WaitGroup
	forwarding.Go(func() {
		forwardOutput(launch.outputReader, func(output []byte) { s.send(event{ID: id, Output: output}) })
	})

	belongs := func(p process) bool { return p.session == pid || (p.parent == self && p.hasMark(mark)) }
	var exit Exit
	select {
	case exit.Status = <-status:
		if exit.Status == 0 && !command.KillBackground {
			announce := func(program string) { s.send(event{ID: id, AwaitedProgram: program}) }
			exit.Background, exit.Stopped = s.awaitBackground(pid, launch.trace.jobs(), stop, announce)
		}
		// A lapse counts whatever the status is, since a script may outlive its killed child by an instant.
		exit.Lapsed = s.countLapses() != lapsesBefore
		succeeded := exit.Status == 0 && !exit.Stopped && exit.Background.ExitCode == 0
		if !succeeded { // nothing of it may run beside its retry
			endTreeAs(command.User, belongs, s.killGrace)
		} else if command.KillBackground && groupExists(pid) { // a scan of /proc costs more than most commands
			endTreeAs(command.User, func(p process) bool { return p.group == pid }, s.killGrace)
		}
	case <-stop:
		endTreeAs(command.User, belongs, s.killGrace)
		exit.Status = <-status
		exit.Stopped = true
	}

	if code := exit.Status.ExitStatus(); launch.trace != nil && code > 0 {
		exit.FailedAt = launch.trace.failedAt(code, launch.scriptFile)
	}
	_ = launch.outputReader.SetReadDeadline(time.Now())
	forwarding.Wait()
	return exit
}

// fork starts a program as the leader of a new session. Its status arrives on the channel when it ends.
func (s *server) fork(l *launch) (int, <-chan syscall.WaitStatus, error) {
	s.forking.RLock()
	defer s.forking.RUnlock()
	if s.ownerGone {
		return 0, nil, errors.New("the process that asked for it is gone")
	}
	if hasPassed(s.allowedUntil) {
		return 0, nil, errLapsed
	}
	s.users.add(l.user)
	attributes := &syscall.ProcAttr{
		Dir:   l.dir,
		Env:   l.env,
		Files: l.files(s.devNull),
		Sys:   &syscall.SysProcAttr{Setsid: true, Credential: l.user.ForChild()},
	}
	var pid int
	err := account.WithoutRights(func() (err error) {
		pid, err = syscall.ForkExec(l.argv[0], l.argv, attributes)
		return err
	})
	if err != nil {
		return 0, nil, l.explainForkError(err)
	}
	status := make(chan syscall.WaitStatus, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.statuses[pid] = status
	s.orphans[pid] = nil // the key tells noteOrphan that this session is a running command's
	return pid, status, nil
}
