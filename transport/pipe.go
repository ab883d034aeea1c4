package transport

import (
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/skeinmq/skein/internal/duplex"
)

// pipeAddr is an inproc name.
type pipeAddr string

func (pipeAddr) Network() string  { return "inproc" }
func (a pipeAddr) String() string { return string(a) }

// pipeConn is one end of an in-memory connection. Unlike net.Pipe it has
// buffers and half-close, as a kernel's socket does.
type pipeConn struct {
	duplex.Adapted
	in, out *byteStream
	addr    pipeAddr
}

func newPipe(addr pipeAddr) (*pipeConn, *pipeConn) {
	a, b := newByteStream(), newByteStream()
	return &pipeConn{in: a, out: b, addr: addr}, &pipeConn{in: b, out: a, addr: addr}
}

func (c *pipeConn) Read(p []byte) (int, error)  { return c.in.read(p) }
func (c *pipeConn) Write(p []byte) (int, error) { return c.out.write(p) }
func (c *pipeConn) CloseWrite() error           { return c.out.finish() }
func (c *pipeConn) LocalAddr() net.Addr         { return c.addr }
func (c *pipeConn) RemoteAddr() net.Addr        { return c.addr }

// Close discards unread input. What was written stays readable by the peer.
func (c *pipeConn) Close() error {
	// Input first, so that a peer that has read EOF cannot write any more.
	err := c.in.close(&c.in.reader)
	_ = c.out.close(&c.out.writer) // the same error, if any
	return err
}

func (c *pipeConn) SetReadDeadline(t time.Time) error  { return c.in.setDeadline(&c.in.reader, t) }
func (c *pipeConn) SetWriteDeadline(t time.Time) error { return c.out.setDeadline(&c.out.writer, t) }

func (c *pipeConn) SetDeadline(t time.Time) error {
	if err := c.SetReadDeadline(t); err != nil {
		return err
	}
	return c.SetWriteDeadline(t)
}

// A byteStream is one direction of a pipe. Calls block only in sync.Cond.Wait, which
// allocates nothing, and which testing/synctest counts as durably blocked.
type byteStream struct {
	mu             sync.Mutex
	buf            blockQueue
	reader, writer side
	writing        bool // a write is under way, and others must not mix with it
	finished       bool // nothing more will be written
}

// A side is the reading or the writing end of a byteStream, whose mutex guards it.
type side struct {
	wake     sync.Cond
	deadline time.Time
	timer    *time.Timer // armed only once a call has had to wait
	closed   bool
}

func newByteStream() *byteStream {
	s := new(byteStream)
	s.reader.wake.L, s.writer.wake.L = &s.mu, &s.mu
	return s
}

func (s *byteStream) read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		if err := s.reader.err(); err != nil || len(p) == 0 {
			return 0, err
		}
		if n := s.buf.read(p); n > 0 {
			s.writer.wake.Broadcast()
			return n, nil
		}
		if s.finished {
			return 0, io.EOF
		}
		s.reader.wait()
	}
}

func (s *byteStream) write(p []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.writing {
		s.writer.wake.Wait() // whatever would end this write also ends the write under way
	}
	s.writing = true
	defer func() {
		s.writing = false
		s.writer.wake.Broadcast()
	}()
	for {
		if err := s.writer.err(); err != nil {
			return n, err
		}
		if s.finished || s.reader.closed {
			return n, io.ErrClosedPipe
		}
		n += s.buf.write(p[n:])
		s.reader.wake.Broadcast()
		if n == len(p) {
			return n, nil
		}
		s.writer.wait()
	}
}

func (s *byteStream) finish() error {
	return s.update(&s.writer, func() { s.finished = true })
}

func (s *byteStream) setDeadline(d *side, t time.Time) error {
	return s.update(d, func() { d.deadline = t })
}

func (s *byteStream) close(d *side) error {
	return s.update(d, func() {
		d.closed, s.finished = true, true
		if s.reader.closed {
			s.buf.discard()
		}
	})
}

// update calls change unless side d is closed, and then wakes the blocked calls so that
// they see the change.
func (s *byteStream) update(d *side, change func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.closed {
		return net.ErrClosed
	}
	change()
	if d.timer != nil {
		d.timer.Stop()
	}
	s.reader.wake.Broadcast()
	s.writer.wake.Broadcast()
	return nil
}

// err says why calls on this side must fail, if they must.
func (d *side) err() error {
	switch {
	case d.closed:
		return net.ErrClosed
	case !d.deadline.IsZero() && time.Until(d.deadline) <= 0:
		return os.ErrDeadlineExceeded
	}
	return nil
}

// wait blocks until the byteStream changes or the deadline comes.
func (d *side) wait() {
	switch {
	case d.deadline.IsZero():
	case d.timer == nil:
		d.timer = time.AfterFunc(time.Until(d.deadline), d.expire)
	default:
		d.timer.Reset(time.Until(d.deadline))
	}
	d.wake.Wait()
}

// expire wakes the calls that wait on d. It takes the mutex, or it could fire after wait
// has armed the timer and before wait has begun to wait.
func (d *side) expire() {
	d.wake.L.Lock()
	defer d.wake.L.Unlock()
	d.wake.Broadcast()
}
