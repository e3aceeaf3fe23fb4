package worker

import (
	"errors"
	"fmt"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/joblog"
	"taierd/internal/task"
)

// Services are what the daemon does for one attempt. Each of the methods may be repeated.
type Services interface {
	joblog.Storage
	// Explain gives a running job a reason.
	Explain(reason string)
	Handles(step string) body.Handles
	ReadFiles([]task.FileHash) (map[task.FileHash][]byte, error)
	// ReleaseSlot is told that the work runs elsewhere, and needs no worker slot any more.
	ReleaseSlot()
}

// answer is the daemon's side of a call.
func answer(services Services, c *call) *reply {
	r := &reply{ID: c.ID}
	var err error
	switch c.Method {
	case appendLog:
		err = services.AppendLog(c.Chunks)
	case finishLog:
		services.FinishLog(c.Chunks, c.Drop)
	case explain:
		services.Explain(c.Reason)
	case earlierHandle:
		r.Handle, r.Adopted, err = services.Handles(c.Step).Earlier()
	case createHandle:
		err = services.Handles(c.Step).Create(c.Handle)
	case updateHandle:
		err = services.Handles(c.Step).Update(c.Handle)
	case deleteHandle:
		err = services.Handles(c.Step).Delete(c.Handle)
	case readFiles:
		r.Contents, err = services.ReadFiles(c.Hashes)
	default:
		err = fmt.Errorf("the daemon does not know the call %q", c.Method)
	}
	if err != nil {
		r.Error = err.Error()
	}
	return r
}

// remoteServices is the worker's side.
type remoteServices struct {
	server  *server
	attempt *attempt
	step    string // of its handles
}

func (s remoteServices) call(c call) (*reply, error) {
	c.Step = s.step
	r := s.server.ask(s.attempt, &c)
	if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

func (s remoteServices) do(c call) error {
	_, err := s.call(c)
	return err
}

func (s remoteServices) AppendLog(chunks []job.LogChunk) error {
	return s.do(call{Method: appendLog, Chunks: chunks})
}

func (s remoteServices) FinishLog(chunks []job.LogChunk, drop job.LogSpan) {
	_ = s.do(call{Method: finishLog, Chunks: chunks, Drop: drop}) // it fails only if no daemon will hear of the attempt
}

// explain does not wait for the daemon, since whoever has news of a job must go on watching it.
func (s remoteServices) explain(reason string) { s.server.setReason(s.attempt, reason) }

func (s remoteServices) readFiles(hashes []task.FileHash) (map[task.FileHash][]byte, error) {
	r, err := s.call(call{Method: readFiles, Hashes: hashes})
	return r.Contents, err
}

func (s remoteServices) handles(step string) body.Handles {
	s.step = step
	return s
}

func (s remoteServices) Earlier() (*job.Submission, bool, error) {
	r, err := s.call(call{Method: earlierHandle})
	return r.Handle, r.Adopted, err
}

func (s remoteServices) Create(h job.Submission) error {
	return s.do(call{Method: createHandle, Handle: h})
}
func (s remoteServices) Update(h job.Submission) error {
	return s.do(call{Method: updateHandle, Handle: h})
}
func (s remoteServices) Delete(h job.Submission) error {
	return s.do(call{Method: deleteHandle, Handle: h})
}

// noServices are those of an attempt that has been closed.
type noServices struct{}

var errClosed = errors.New("its attempt has been closed")

func (noServices) AppendLog([]job.LogChunk) error          { return nil }
func (noServices) FinishLog([]job.LogChunk, job.LogSpan)   {}
func (noServices) Explain(string)                          {}
func (noServices) ReleaseSlot()                            {}
func (s noServices) Handles(string) body.Handles           { return s }
func (noServices) Earlier() (*job.Submission, bool, error) { return nil, false, errClosed }
func (noServices) Create(job.Submission) error             { return errClosed }
func (noServices) Update(job.Submission) error             { return errClosed }
func (noServices) Delete(job.Submission) error             { return errClosed }

func (noServices) ReadFiles([]task.FileHash) (map[task.FileHash][]byte, error) { return nil, errClosed }
