package supervisor

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

type outputBuffer [64 << 10]byte

var outputBuffers = sync.Pool{New: func() any { return new(outputBuffer) }}

// forwardOutput passes a command's output on until the pipe is closed, or until its read deadline.
// The deadline is needed because a process that escaped may keep the pipe open for ever.
func forwardOutput(pipe *os.File, send func([]byte)) {
	buffer := outputBuffers.Get().(*outputBuffer)
	defer outputBuffers.Put(buffer)
	for {
		n, err := pipe.Read(buffer[:])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			forwardBuffered(pipe, buffer[:], send)
		}
		if err != nil {
			return
		}
		send(buffer[:n])
	}
}

// forwardBuffered passes on what a pipe holds now, and nothing that is written to it later.
func forwardBuffered(pipe *os.File, buffer []byte, send func([]byte)) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		left, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		for left > 0 {
			n, _ := syscall.Read(int(fd), buffer[:min(left, len(buffer))])
			if n <= 0 {
				return
			}
			send(buffer[:n])
			left -= n
		}
	})
}
