//go:build unix

package descriptor

import (
	"errors"
	"math"
	"net"
	"os"
	"syscall"
)

// locate returns the descriptor of conn and the process's limit, if it has both.
// It must not ask conn for an address: under the PROXY protocol that waits for the
// client, and the listener would accept no other meanwhile.
func locate(conn net.Conn) (number, limit int, ok bool) {
	var rlimit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &rlimit) != nil {
		return 0, 0, false
	}
	limit = int(min(rlimit.Cur, math.MaxInt32))
	if socket, isSocket := conn.(syscall.Conn); isSocket {
		number, ok = numberOf(socket)
		return number, limit, ok
	}
	// The user's wrapper hides the descriptor. The next free descriptor is a close estimate
	// of it.
	probe, err := os.Open(os.DevNull)
	if err != nil {
		return limit, limit, errors.Is(err, syscall.EMFILE)
	}
	defer probe.Close()
	number, ok = numberOf(probe)
	return number, limit, ok
}

func numberOf(file syscall.Conn) (number int, ok bool) {
	raw, err := file.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { number = int(fd) })
	}
	return number, err == nil
}
