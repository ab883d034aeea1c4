package testenv

import (
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Ports is the first of a band of ports below those that systems give out, so no
// connection takes one while its server is down. Packages are tested at the same
// time, so each has its own band.
type Ports int

// The bands.
const (
	TransportPorts Ports = 10_000 + iota*bandSize
	ManualPorts
	GatewayPorts
	CallPorts
	ReplicaPorts
	AMQPPorts
	TopologyPorts
)

// bandSize keeps the last band below 30,000, where the ports of bench/peers begin.
const bandSize = 2800

var portsTried atomic.Int64

// Free returns the band's next port on which nothing listens.
func (first Ports) Free(t testing.TB) string {
	t.Helper()
	for range 1000 {
		port := strconv.Itoa(int(first) + (os.Getpid()*50+int(portsTried.Add(1)))%bandSize)
		if l, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			require.NoError(t, l.Close())
			return port
		}
	}
	require.FailNow(t, "no port is free")
	return ""
}
