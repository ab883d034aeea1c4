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
	Native
	net.Conn
	raw syscall.RawConn
}

// asStreamSocket reports false if c's descriptor is anything else, such as a socket of
// datagrams, whose bytes cannot be those of c.
func asStreamSocket(c net.Conn, exposed syscall.Conn) (Conn, bool) {
	raw, err := exposed.SyscallConn()
	if err != nil || raw == nil {
		return nil, false
	}
	isStream := false
	err = raw.Control(func(fd uintptr) {
		kind, err := syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_TYPE)
		isStream = err == nil && kind == syscall.SOCK_STREAM
	})
	return &socketConn{Conn: c, raw: raw}, err == nil && isStream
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
