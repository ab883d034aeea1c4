package testenv

import (
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Ports is a range of TCP ports, given by its first port. The ranges lie below the ports
// that systems give to outgoing connections, so no connection takes a server's port while
// the server is down. Packages are tested at the same time, so each has its own range.
type Ports int

// The ranges of the packages that need fixed ports.
const (
	TransportPorts Ports = 10_000 + iota*rangeSize
	ManualPorts
	GatewayPorts
	CallPorts
	ReplicaPorts
	AMQPPorts
	TopologyPorts
)

// rangeSize keeps the last range below 30,000, where the ports of bench/peers begin.
const rangeSize = 2800

var portsTried atomic.Int64

// Free returns the range's next port on which nothing listens.
func (first Ports) Free(t testing.TB) string {
	t.Helper()
	for range 1000 {
		port := strconv.Itoa(int(first) + (os.Getpid()*50+int(portsTried.Add(1)))%rangeSize)
		if l, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			require.NoError(t, l.Close())
			return port
		}
	}
	require.FailNow(t, "no port is free")
	return ""
}
