package duplex

import (
	"io"
	"net"
	"sync"
	"time"
)

// quietTime is the silence after which a peer is taken to have finished.
const quietTime = time.Second

// A wholeConn emulates CloseWrite on a connection that can only be closed as a whole. To
// close the connection at once would discard what the peer is still sending, and the reset
// that follows would destroy our own data in flight. So after CloseWrite, reading goes on
// until the peer has been silent for quietTime. Only then is the connection closed, and
// both sides read io.EOF.
type wholeConn struct {
	net.Conn

	mu      sync.Mutex
	timer   *time.Timer // set by CloseWrite
	reading bool
	ended   bool // the timer has closed the connection
	closed  bool
}

func (c *wholeConn) NetConn() net.Conn { return c.Conn }

func (c *wholeConn) Read(p []byte) (int, error) {
	c.setReading(true)
	n, err := c.Conn.Read(p)
	if ended := c.setReading(false); ended && err != nil {
		err = io.EOF
	}
	return n, err
}

// setReading records whether a Read is under way. Each Read restarts the timer, since time
// in which nobody reads does not show that the peer is silent.
func (c *wholeConn) setReading(reading bool) (ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reading = reading
	if reading && c.timer != nil && !c.closed {
		c.timer.Reset(quietTime)
	}
	return c.ended && !c.closed
}

func (c *wholeConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	finished := c.timer != nil
	c.mu.Unlock()
	if finished {
		return 0, io.ErrClosedPipe
	}
	return c.Conn.Write(p)
}

func (c *wholeConn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	if c.timer == nil {
		c.timer = time.AfterFunc(quietTime, c.expire)
	}
	return nil
}

func (c *wholeConn) expire() {
	c.mu.Lock()
	quiet := c.reading && !c.ended && !c.closed
	c.ended = c.ended || quiet
	c.mu.Unlock()
	if quiet {
		_ = c.Conn.Close() // nobody waits for the result
	}
}

func (c *wholeConn) Close() error {
	c.mu.Lock()
	ended := c.ended && !c.closed
	c.closed = true
	if c.timer != nil {
		c.timer.Stop()
	}
	c.mu.Unlock()
	if ended {
		return nil
	}
	return c.Conn.Close()
}
