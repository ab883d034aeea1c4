package server

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// ErrSilent is the error of a read that has timed out.
var ErrSilent = errors.New("no heart-beat")

// ErrNotReading is the error of a write that has timed out.
var ErrNotReading = errors.New("nothing was read")

// A TimeoutConn is a connection whose reads and writes fail if the peer makes no progress for
// too long. The timeout starts afresh with each read, so time in which nothing is reading does
// not count against the peer. The bridges use it too.
type TimeoutConn struct {
	net.Conn
	readTimeout, writeTimeout atomic.Int64
}

// SetReadTimeout sets how long a read may wait. Zero means for ever.
func (c *TimeoutConn) SetReadTimeout(d time.Duration) { c.readTimeout.Store(int64(d)) }

func (c *TimeoutConn) Read(p []byte) (int, error) {
	timeout := time.Duration(c.readTimeout.Load())
	if timeout == 0 {
		return c.Conn.Read(p)
	}
	_ = c.SetReadDeadline(time.Now().Add(timeout)) // if that fails, so does the read
	n, err := c.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("%w for %v", ErrSilent, timeout)
	}
	return n, err
}

// SetWriteTimeout sets how long a write may go on without the peer taking any of it. Zero
// means for ever.
func (c *TimeoutConn) SetWriteTimeout(d time.Duration) { c.writeTimeout.Store(int64(d)) }

// Write closes the connection if it times out, so that a read fails too.
func (c *TimeoutConn) Write(p []byte) (written int, _ error) {
	timeout := time.Duration(c.writeTimeout.Load())
	if timeout == 0 {
		return c.Conn.Write(p)
	}
	for {
		_ = c.SetWriteDeadline(time.Now().Add(timeout)) // if that fails, so does the write
		n, err := c.Conn.Write(p[written:])
		written += n
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
		if n == 0 {
			_ = c.Close()
			return written, fmt.Errorf("%w for %v", ErrNotReading, timeout)
		}
	}
}

// CloseWrite half-closes the connection, if the connection supports that.
func (c *TimeoutConn) CloseWrite() error { return CloseWrite(c.Conn) }

// CloseSoon closes the connection after CloseTimeout, unless the returned timer is stopped
// first. The closing frees a stuck read or write.
func (c *TimeoutConn) CloseSoon() *time.Timer {
	return time.AfterFunc(CloseTimeout, func() { _ = c.Close() })
}
