//go:build unix

package transporttest

import (
	"cmp"
	"errors"
	"io"
	"syscall"

	"github.com/skeinmq/skein/internal/duplex"
)

// directIO returns c's descriptor, or nil if a socket would not use it.
func directIO(c duplex.Conn) (io.ReadWriter, error) {
	exposed, ok := c.(syscall.Conn)
	if !ok {
		return nil, nil
	}
	raw, err := exposed.SyscallConn()
	return descriptor{raw}, err
}

type descriptor struct{ raw syscall.RawConn }

func (d descriptor) Read(p []byte) (int, error) {
	n, err := transfer(d.raw.Read, syscall.Read, p)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

// Write is for a few bytes, which the system takes at once.
func (d descriptor) Write(p []byte) (int, error) { return transfer(d.raw.Write, syscall.Write, p) }

// transfer makes the system call whenever await finds the descriptor ready, until it
// has a result.
func transfer(await func(func(fd uintptr) bool) error, call func(fd int, p []byte) (int, error), p []byte) (n int, err error) {
	awaitErr := await(func(fd uintptr) (done bool) {
		for {
			n, err = call(int(fd), p)
			if !errors.Is(err, syscall.EINTR) {
				return !errors.Is(err, syscall.EAGAIN)
			}
		}
	})
	return max(n, 0), cmp.Or(awaitErr, err)
}
