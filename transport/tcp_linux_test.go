package transport

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTCPKeepAliveGivesUpWithinThirtySeconds(t *testing.T) {
	dialled, accepted := connect(t, listen(t, "tcp://127.0.0.1:*"))
	for _, c := range []net.Conn{dialled, accepted} {
		raw, err := c.(*net.TCPConn).SyscallConn()
		require.NoError(t, err)
		require.NoError(t, raw.Control(func(fd uintptr) {
			get := func(level, option int) int {
				v, err := syscall.GetsockoptInt(int(fd), level, option)
				assert.NoError(t, err)
				return v
			}
			const tcp = syscall.IPPROTO_TCP
			assert.Equal(t, 1, get(syscall.SOL_SOCKET, syscall.SO_KEEPALIVE))
			assert.Less(t, get(tcp, syscall.TCP_KEEPIDLE)+get(tcp, syscall.TCP_KEEPCNT)*get(tcp, syscall.TCP_KEEPINTVL), 30)
		}))
	}
}
