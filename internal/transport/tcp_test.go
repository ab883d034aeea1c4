package transport

import (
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

func portOf(l Listener) string {
	_, port, _ := net.SplitHostPort(l.Endpoint().Address)
	return port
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
			l := listen(t, "tcp://"+host+":*")
			assert.Equal(t, "tcp://"+want+":"+portOf(l), l.Endpoint().String())
			a, b := connect(t, l)
			assert.IsType(t, &net.TCPConn{}, a)
			assert.IsType(t, &net.TCPConn{}, b)
			requireCarries(t, a, b)
		})
	}
}

func TestTCPWildcardServesBothFamilies(t *testing.T) {
	needIPv6(t)
	l := listen(t, "tcp://*:*")
	for _, host := range []string{"127.0.0.1", "[::1]", "localhost"} {
		requireCarries(t, dial(t, "tcp://"+host+":"+portOf(l)), accept(t, l))
	}
}

func TestTCPBindToAnyIPv4AddressLeavesIPv6Closed(t *testing.T) {
	l := listen(t, "tcp://0.0.0.0:*").(*tcpListener)
	assert.NotNil(t, l.ln.Addr().(*net.TCPAddr).IP.To4())
}

func TestTCPPortCanBeBoundAgainAtOnce(t *testing.T) {
	l := listen(t, "tcp://127.0.0.1:*")
	a, b := connect(t, l)
	require.NoError(t, b.Close())
	require.NoError(t, a.Close())
	require.NoError(t, l.Close())
	assert.Equal(t, l.Endpoint(), listen(t, l.Endpoint().String()).Endpoint())
}

func TestTCPSourceInterfaceFollowsTheDestinationsFamily(t *testing.T) {
	needIPv6(t)
	for _, host := range []string{"127.0.0.1", "[::1]"} {
		l := listen(t, "tcp://"+host+":*")
		for _, source := range []string{"*", host, loopbackName(t)} {
			requireCarries(t, dial(t, "tcp://"+source+":0;"+l.Endpoint().Address), accept(t, l))
		}
	}
}

func TestTCPSourcePortIsUsedAndReused(t *testing.T) {
	source := "127.0.0.1:" + testenv.TransportPorts.Free(t)
	for range 2 {
		l := listen(t, "tcp://127.0.0.1:*")
		a, b := dial(t, "tcp://"+source+";"+l.Endpoint().Address), accept(t, l)
		assert.Equal(t, source, b.RemoteAddr().String())
		require.NoError(t, a.Close()) // closing first leaves the source in TIME_WAIT
		_, err := io.ReadAll(b)
		require.NoError(t, err)
		require.NoError(t, b.Close())
	}
}
