package transport

import (
	"cmp"
	"context"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func needIPv6(t *testing.T) {
	t.Helper()
	if _, err := bind(t, "tcp://[::1]:*"); err != nil {
		t.Skip("needs IPv6 on the loopback interface: ", err)
	}
}

func loopbackName(t *testing.T) string {
	t.Helper()
	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	for _, ifc := range interfaces {
		if ifc.Flags&net.FlagLoopback != 0 && !strings.Contains(ifc.Name, " ") {
			return ifc.Name
		}
	}
	t.Skip("needs a loopback interface with a one-word name")
	return ""
}

func portOf(l listener) string {
	_, port, _ := net.SplitHostPort(l.at.Address)
	return port
}

// listenOnLoopback binds host as TCP does, but opens the loopback address in place of a
// wildcard. It also returns the network and the address that TCP asked the system for.
func listenOnLoopback(t *testing.T, host string) (l listener, asked string) {
	t.Helper()
	ln, err := listenTCP(Endpoint{"tcp", host + ":*"}, func(_ context.Context, network, address string) (net.Listener, error) {
		asked = network + " " + address
		loopback := map[string]string{":0": "127.0.0.1:0", "0.0.0.0:0": "127.0.0.1:0", "[::]:0": "[::1]:0"}
		return net.Listen(network, cmp.Or(loopback[address], address))
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = ln.Close() })
	return listener{ln, Endpoint{"tcp", ln.Addr().String()}}, asked
}

func TestTCPBindReportsAnAddressThatCanBeDialled(t *testing.T) {
	lo := loopbackName(t)
	for host, want := range map[string]string{
		"*": "0.0.0.0", "0.0.0.0": "0.0.0.0", "localhost": "127.0.0.1", strings.ToUpper(lo): "127.0.0.1",
		"[::]": "[::]", "[::1]": "[::1]", "[::1%" + lo + "]": "[::1%" + lo + "]",
	} {
		t.Run(host, func(t *testing.T) {
			if host[0] == '[' {
				needIPv6(t)
			}
			l, _ := listenOnLoopback(t, host)
			assert.Equal(t, "tcp://"+want+":"+portOf(l), l.at.String())
			a, b := connect(t, l)
			assert.IsType(t, &net.TCPConn{}, a)
			assert.IsType(t, &net.TCPConn{}, b)
			requireCarries(t, a, b)
		})
	}
}

func TestTCPWildcardServesBothFamilies(t *testing.T) {
	l, asked := listenOnLoopback(t, "*")
	assert.Equal(t, "tcp :0", asked, "package net opens this to IPv4 and IPv6")
	requireCarries(t, dial(t, "tcp://localhost:"+portOf(l)), accept(t, l))
}

func TestTCPBindToAnyIPv4AddressLeavesIPv6Closed(t *testing.T) {
	_, asked := listenOnLoopback(t, "0.0.0.0")
	assert.Equal(t, "tcp4 0.0.0.0:0", asked)
}

func TestTCPPortCanBeBoundAgainAtOnce(t *testing.T) {
	l := listen(t, "tcp://127.0.0.1:*")
	a, b := connect(t, l)
	require.NoError(t, b.Close())
	require.NoError(t, a.Close())
	require.NoError(t, l.Close())
	assert.Equal(t, l.at, listen(t, l.at.String()).at)
}

func TestTCPSourceInterfaceFollowsTheDestinationsFamily(t *testing.T) {
	needIPv6(t)
	for _, host := range []string{"127.0.0.1", "[::1]"} {
		l := listen(t, "tcp://"+host+":*")
		for _, source := range []string{"*", host, loopbackName(t)} {
			requireCarries(t, dial(t, "tcp://"+source+":0;"+l.at.Address), accept(t, l))
		}
	}
}

func TestTCPSourcePortIsUsedAndReused(t *testing.T) {
	source := "127.0.0.1:" + testenv.TransportPorts.Free(t)
	for range 2 {
		l := listen(t, "tcp://127.0.0.1:*")
		a, b := dial(t, "tcp://"+source+";"+l.at.Address), accept(t, l)
		assert.Equal(t, source, b.RemoteAddr().String())
		require.NoError(t, a.Close()) // closing first leaves the source in TIME_WAIT
		_, err := io.ReadAll(b)
		require.NoError(t, err)
		require.NoError(t, b.Close())
	}
}
