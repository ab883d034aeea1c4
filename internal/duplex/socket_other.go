//go:build !unix

package duplex

import (
	"net"
	"syscall"
)

// asStreamSocket reports false here, where the engine has no use for a descriptor.
func asStreamSocket(net.Conn, syscall.Conn) (Conn, bool) { return nil, false }
