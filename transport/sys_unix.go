//go:build unix

package transport

import (
	"errors"
	"syscall"
)

const (
	errAddressInUse = syscall.EADDRINUSE
	errRefused      = syscall.ECONNREFUSED
)

// reuseAddress lets a redial take a source port that is still in TIME_WAIT.
func reuseAddress(_, _ string, c syscall.RawConn) error {
	var optErr error
	err := c.Control(func(fd uintptr) {
		optErr = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	})
	return errors.Join(err, optErr)
}
