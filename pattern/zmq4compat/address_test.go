package zmq4compat_test

import (
	"net"
	"testing"

	"github.com/go-zeromq/zmq4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern/zmq4compat"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

func TestAUsersSchemeKeepsItsAddress(t *testing.T) {
	own := zmq4compat.WithConfig(socket.Config{Transports: map[string]transport.Transport{"mem": transport.Inproc{}}})
	for _, address := range []string{"Name", "Host:007/", ":", "a;b"} {
		pull, push := closing(t, zmq4compat.NewPull(t.Context(), own)), closing(t, zmq4compat.NewPush(t.Context(), own))
		require.NoError(t, pull.Listen("mem://"+address))
		assert.Equal(t, "mem", pull.Addr().Network())
		assert.Equal(t, address, pull.Addr().String())
		require.NoError(t, push.Dial(" MEM://"+address+"\n"))
		send(t, push, "hello")
		expect(t, pull, "hello")
	}
}

func TestABadEndpointIsRefusedWithItsCause(t *testing.T) {
	s := adapter.socket(t, zmq4.Dealer, options{})
	for endpoint, want := range map[string]string{"tcp://127.0.0.1": "no port", "ws://127.0.0.1/a:": "no port", "127.0.0.1:1": "no scheme", "own://a": "unknown scheme"} {
		assert.ErrorContains(t, s.Listen(endpoint), want)
		assert.ErrorContains(t, s.Dial(endpoint), want)
	}
}

func TestAnyHostMayBeInBrackets(t *testing.T) {
	for _, host := range []string{"[127.0.0.1]", "[localhost]"} {
		pull, push := closing(t, zmq4compat.NewPull(t.Context())), closing(t, zmq4compat.NewPush(t.Context()))
		require.NoError(t, pull.Listen("tcp://"+host+":0"))
		_, port, err := net.SplitHostPort(pull.Addr().String())
		require.NoError(t, err)
		require.NoError(t, push.Dial("tcp://[127.0.0.1]:0;"+host+":"+port))
		send(t, push, "hello")
		expect(t, pull, "hello")
	}
}
