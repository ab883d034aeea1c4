package transport

import "syscall"

// Winsock's own numbers: package syscall's POSIX names never match them.
const (
	errAddressInUse = syscall.Errno(10048)
	errRefused      = syscall.Errno(10061)
)

// reuseAddress does nothing here, where SO_REUSEADDR would take a port that
// another program is using.
func reuseAddress(_, _ string, _ syscall.RawConn) error { return nil }
