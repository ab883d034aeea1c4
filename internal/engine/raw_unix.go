//go:build unix

package engine

import (
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/skeinmq/skein/internal/duplex"
)

// A rawConn gives two things that net.Conn cannot: a write that never waits,
// and a read that takes its buffer only once there is data. The callbacks and
// their results are fields, so that a call does not allocate.
type rawConn struct {
	conn syscall.RawConn

	in       *readBuffer
	onRead   func(fd uintptr) bool
	readN    int
	readErr  error
	out      []byte
	onWrite  func(fd uintptr) bool
	writtenN int
}

// newRawConn returns nil unless conn exposes its descriptor.
func newRawConn(conn duplex.Conn, in *readBuffer) *rawConn {
	exposed, ok := conn.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := exposed.SyscallConn()
	if err != nil {
		return nil
	}
	c := &rawConn{conn: raw, in: in}
	c.onRead, c.onWrite = c.readReady, c.writeReady
	return c
}

// read waits for data, and reads it into the read buffer.
func (c *rawConn) read() (int, error) {
	switch err := c.conn.Read(c.onRead); {
	case err != nil:
		return 0, err
	case c.readErr != nil:
		return 0, os.NewSyscallError("read", c.readErr)
	case c.readN == 0:
		return 0, io.EOF
	}
	return c.readN, nil
}

func (c *rawConn) readReady(fd uintptr) (done bool) {
	for {
		c.readN, c.readErr = syscall.Read(int(fd), c.in.space())
		if errors.Is(c.readErr, syscall.EAGAIN) {
			c.in.releaseIfEmpty()
			return false
		}
		if !errors.Is(c.readErr, syscall.EINTR) {
			return true
		}
	}
}

// tryWrite writes as much of b as the kernel takes at once. It leaves errors
// for the ordinary write that follows a short one.
func (c *rawConn) tryWrite(b []byte) int {
	c.out, c.writtenN = b, 0
	_ = c.conn.Write(c.onWrite)
	c.out = nil
	return max(c.writtenN, 0)
}

func (c *rawConn) writeReady(fd uintptr) (done bool) {
	c.writtenN, _ = syscall.Write(int(fd), c.out)
	return true
}
