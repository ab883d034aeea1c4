//go:build unix

package duplex

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// A socketConn is a connection of the user's that exposes a stream socket.
type socketConn struct {
	Adapted
	net.Conn
	raw syscall.RawConn
}

// asStreamSocket reports false unless c's descriptor is a stream socket in non-blocking
// mode. The bytes of any other kind, such as a socket of datagrams, cannot be those of c.
// A read of a blocking one waits in the kernel, where no deadline or Close interrupts it.
func asStreamSocket(c net.Conn, exposed syscall.Conn) (Conn, bool) {
	raw, err := exposed.SyscallConn()
	if err != nil || raw == nil {
		return nil, false
	}
	usable := false
	err = raw.Control(func(fd uintptr) { usable = isStream(fd) && isNonBlocking(fd) })
	return &socketConn{Conn: c, raw: raw}, err == nil && usable
}

func isStream(fd uintptr) bool {
	kind, err := syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_TYPE)
	return err == nil && kind == syscall.SOCK_STREAM
}

func isNonBlocking(fd uintptr) bool {
	flags, _, errno := syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_GETFL, 0)
	return errno == 0 && flags&syscall.O_NONBLOCK != 0
}

func (c *socketConn) NetConn() net.Conn                     { return c.Conn }
func (c *socketConn) SyscallConn() (syscall.RawConn, error) { return c.raw, nil }

func (c *socketConn) CloseWrite() error {
	if own, ok := c.Conn.(Conn); ok {
		return own.CloseWrite()
	}
	var shutdownErr error
	err := c.raw.Control(func(fd uintptr) { shutdownErr = syscall.Shutdown(int(fd), syscall.SHUT_WR) })
	return errors.Join(err, os.NewSyscallError("shutdown", shutdownErr))
}
