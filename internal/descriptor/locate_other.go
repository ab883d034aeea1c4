//go:build !unix

package descriptor

import "net"

// locate finds nothing on Windows, where sockets and files share no small limit.
func locate(net.Conn) (number, limit int, ok bool) { return 0, 0, false }
