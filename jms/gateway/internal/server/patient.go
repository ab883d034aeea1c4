package server

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// ErrSilent is the error of a read that has run out of patience.
var ErrSilent = errors.New("no heart-beat")

// ErrNotReading is that of a write.
var ErrNotReading = errors.New("nothing was read")

// A Patient is a connection that fails a read which the peer leaves waiting for too long.
// Time spent not reading is not held against the peer. The bridges use it too.
type Patient struct {
	net.Conn
	patience, writePatience atomic.Int64
}

// SetPatience sets how long a read may wait. Zero is for ever.
func (c *Patient) SetPatience(d time.Duration) { c.patience.Store(int64(d)) }

func (c *Patient) Read(p []byte) (int, error) {
	patience := time.Duration(c.patience.Load())
	if patience == 0 {
		return c.Conn.Read(p)
	}
	_ = c.SetReadDeadline(time.Now().Add(patience)) // if that fails, so does the read
	n, err := c.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("%w for %v", ErrSilent, patience)
	}
	return n, err
}

// SetWritePatience sets how long the peer may take nothing of a write. Zero is for ever.
func (c *Patient) SetWritePatience(d time.Duration) { c.writePatience.Store(int64(d)) }

// Write closes the connection if it runs out of patience, so that a read fails too.
func (c *Patient) Write(p []byte) (written int, _ error) {
	patience := time.Duration(c.writePatience.Load())
	if patience == 0 {
		return c.Conn.Write(p)
	}
	for {
		_ = c.SetWriteDeadline(time.Now().Add(patience)) // if that fails, so does the write
		n, err := c.Conn.Write(p[written:])
		written += n
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
		if n == 0 {
			_ = c.Close()
			return written, fmt.Errorf("%w for %v", ErrNotReading, patience)
		}
	}
}

// CloseWrite half-closes the connection, if that can be.
func (c *Patient) CloseWrite() error { return CloseWrite(c.Conn) }

// CloseSoon closes the connection after Farewell, which frees a stuck read or write, unless
// the timer is stopped.
func (c *Patient) CloseSoon() *time.Timer {
	return time.AfterFunc(Farewell, func() { _ = c.Close() })
}
