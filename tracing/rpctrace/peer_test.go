package rpctrace

import (
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/skeinmq/skein/pattern/rpc"
)

// addresses makes a call, and returns the addresses in its spans.
func (p *pair) addresses(t *testing.T) (client, server attributes) {
	_, err := fail.Call(t.Context(), p.client, rpc.OK)
	require.NoError(t, err)
	client, server = attributesOf(p.span(t, trace.SpanKindClient)), attributesOf(p.span(t, trace.SpanKindServer))
	for _, name := range []string{"rpc.system.name", "rpc.method", "rpc.status_code"} {
		delete(client, name)
		delete(server, name)
	}
	return client, server
}

func portOf(t *testing.T, endpoint string) int64 {
	u, err := url.Parse(endpoint)
	require.NoError(t, err)
	port, err := strconv.ParseInt(u.Port(), 10, 64)
	require.NoError(t, err)
	return port
}

func TestAClientsSpanNamesTheServerAsItWasDialled(t *testing.T) {
	for _, c := range []struct{ bind, dial, host string }{
		{"tcp://127.0.0.1:*", "localhost", "localhost"},
		{"tcp://127.0.0.1:*", "127.0.0.1:0;127.0.0.1", "127.0.0.1"},
		{"ws://127.0.0.1:*/calls;v=1", "127.0.0.1", "127.0.0.1"},
	} {
		p := newPair(t)
		endpoint, err := p.server.Bind(c.bind)
		require.NoError(t, err)
		require.NoError(t, p.client.Connect(strings.Replace(endpoint, "127.0.0.1", c.dial, 1)))
		client, server := p.addresses(t)
		port := portOf(t, endpoint)
		assert.Equal(t, attributes{"server.address": c.host, "server.port": port, "network.peer.address": "127.0.0.1", "network.peer.port": port}, client)
		assert.Len(t, server, 2)
		assert.Equal(t, "127.0.0.1", server["network.peer.address"])
		assert.NotEqual(t, port, server["network.peer.port"])
	}
}

func TestAClientThatWasDialledDoesNotNameItselfAsTheServer(t *testing.T) {
	p := newPair(t)
	endpoint, err := p.client.Bind("tcp://127.0.0.1:*")
	require.NoError(t, err)
	require.NoError(t, p.server.Connect(endpoint))
	client, server := p.addresses(t)
	assert.NotContains(t, client, "server.address")
	assert.Equal(t, attributes{"network.peer.address": "127.0.0.1", "network.peer.port": portOf(t, endpoint)}, server)
}

func TestAUnixSocketsAddressIsItsPath(t *testing.T) {
	p := newPair(t)
	endpoint, err := p.server.Bind("ipc://*")
	require.NoError(t, err)
	require.NoError(t, p.client.Connect(endpoint))
	client, server := p.addresses(t)
	path := strings.TrimPrefix(endpoint, "ipc://")
	assert.Equal(t, attributes{"server.address": path, "network.peer.address": path}, client)
	assert.Equal(t, attributes{"network.peer.address": path}, server)
}

func TestACallWithinTheProcessHasNoNetworkPeer(t *testing.T) {
	p := newPair(t)
	endpoint, err := p.server.Bind("inproc://shop")
	require.NoError(t, err)
	require.NoError(t, p.client.Connect(endpoint))
	client, server := p.addresses(t)
	assert.Equal(t, attributes{"server.address": "shop"}, client)
	assert.Empty(t, server)
}

func TestACallThatFindsNoServerHasNoAddress(t *testing.T) {
	p := newPair(t)
	_, err := fail.Call(t.Context(), p.client, rpc.OK, rpc.FailFast())
	require.Error(t, err)
	assert.Equal(t, attributes{
		"rpc.system.name": "skein", "rpc.method": "test.Fail", "rpc.status_code": "unavailable", "error.type": "unavailable",
	}, attributesOf(p.span(t, trace.SpanKindClient)))
}
