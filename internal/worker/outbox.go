package worker

import (
	"bufio"
	"encoding/gob"
	"net"
	"sync"
)

// outbox sends messages in order. Its send never waits, so a process that is frozen does not hold up the other.
type outbox[Message request | event] struct {
	mu     sync.Mutex
	queue  []Message
	closed bool
	wake   chan struct{}
}

func newOutbox[Message request | event](conn net.Conn) *outbox[Message] {
	o := &outbox[Message]{wake: make(chan struct{}, 1)}
	go o.writeTo(conn)
	return o
}

func (o *outbox[Message]) send(message Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return
	}
	o.queue = append(o.queue, message)
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// close has the connection closed, once all that was sent is written.
func (o *outbox[Message]) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		o.closed = true
		close(o.wake)
	}
}

// writeTo ignores errors. They mean that the other process has gone, which the reader of the connection sees too.
func (o *outbox[Message]) writeTo(conn net.Conn) {
	defer conn.Close()
	buffered := bufio.NewWriter(conn)
	encoder := gob.NewEncoder(buffered)
	for range o.wake {
		o.mu.Lock()
		batch := o.queue
		o.queue = nil
		o.mu.Unlock()
		for i := range batch {
			_ = encoder.Encode(&batch[i])
		}
		_ = buffered.Flush()
	}
}
