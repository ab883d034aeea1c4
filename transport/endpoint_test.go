package transport

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var goodEndpoints = []struct {
	use      purpose
	in, want string
}{
	{connecting, "tcp://127.0.0.1:5555", "tcp://127.0.0.1:5555"},
	{connecting, " \tTCP://LocalHost:05555\r\n", "tcp://localhost:5555"},
	{connecting, "tcp://db_1.example.:65535", "tcp://db_1.example.:65535"},
	{connecting, "tcp://[0:0::1]:1", "tcp://[::1]:1"},
	{connecting, "tcp://[FE80::1%enP1]:1", "tcp://[fe80::1%enP1]:1"},
	{connecting, "tcp://[::ffff:127.0.0.1]:1", "tcp://127.0.0.1:1"},
	{connecting, "tcp://0.0.0.0:1", "tcp://0.0.0.0:1"},
	{connecting, "tcp://ETH0:0;Peer:1", "tcp://eth0:*;peer:1"},
	{connecting, "tcp://*:7;[::1]:1", "tcp://*:7;[::1]:1"},
	{connecting, "IPC:///Tmp/a b;c.sock", "ipc:///Tmp/a b;c.sock"},
	{connecting, "ipc://" + strings.Repeat("x", maxPath), "ipc://" + strings.Repeat("x", maxPath)},
	{connecting, "Inproc://Jobs://é ", "inproc://Jobs://é"},
	{connecting, "TLS://Example.com:443", "tls://example.com:443"},
	{connecting, " WS://Host:80\r\n", "ws://host:80/"},
	{connecting, "ws://host:80/Feed/a;b%20c?token=x", "ws://host:80/Feed/a;b%20c?token=x"},
	{connecting, "wss://eth0:0;[::1]:443/zmq", "wss://eth0:*;[::1]:443/zmq"},
	{connecting, " Git+SSH.2-x://Any Thing;*/ ", "git+ssh.2-x://Any Thing;*/"},
	{connecting, "own://", "own://"},
	{binding, "ws://*:0/zmq", "ws://*:*/zmq"},
	{binding, "tcp://*:*", "tcp://*:*"},
	{binding, "tcp://[::]:0", "tcp://[::]:*"},
	{binding, "tcp://eth0.100:5555", "tcp://eth0.100:5555"},
	{binding, "ipc://*", "ipc://*"},
	{binding, "inproc://*", "inproc://*"},
}

var badEndpoints = []struct {
	use      purpose
	in, want string
}{
	{connecting, "", "no scheme"},
	{connecting, "localhost:5555", "no scheme"},
	{connecting, "://localhost:5555", "no scheme"},
	{connecting, "tcp:/localhost:5555", "no scheme"},
	{connecting, "1tcp://localhost:80", `bad scheme "1tcp"`},
	{connecting, "my_own://x", `bad scheme "my_own"`},
	{connecting, "own:// x", "space after the scheme"},
	{connecting, "tcp://;a:1", "no source address"},
	{connecting, "tcp://localhost", "no port: write tcp://localhost:5555"},
	{connecting, "tcp://localhost:", "no port: write tcp://localhost:5555"},
	{connecting, "tcp://[::1]", "no port: write tcp://[::1]:5555"},
	{connecting, "tcp://", "no port"},
	{connecting, "tcp://:80", "no host: write tcp://localhost:80"},
	{connecting, "tcp://a:65536", `bad port "65536"`},
	{connecting, "tcp://a:-1", "bad port"},
	{connecting, "tcp://a:http", "bad port"},
	{connecting, "tcp://a:80/", "bad port"},
	{connecting, "tcp://::1:5555", "needs brackets"},
	{connecting, "tcp://[::1:5555", "misplaced bracket"},
	{connecting, "tcp://[::1]5555", "misplaced bracket"},
	{connecting, "tcp://[localhost]:1", "not an IPv6 address"},
	{connecting, "tcp://[127.0.0.1]:0;a:1", "not an IPv6 address"},
	{binding, "tcp://[127.0.0.1]:0", "not an IPv6 address"},
	{connecting, "tcp://127.0.0.256:1", "not an IPv4 address"},
	{connecting, "tcp://5555", "not an IPv4 address"},
	{connecting, "tcp://me@host:1", "'@' in the host name"},
	{connecting, "tcp://host :1", "' ' in the host name"},
	{connecting, "tcp://*:5555", "host * is only for binding"},
	{connecting, "tcp://a:*", "port * is only for binding"},
	{connecting, "tcp://a:0", "port 0 is only for binding"},
	{connecting, "tcp://eth0;a:1", "source address: no port"},
	{connecting, "ipc://*", "only for binding"},
	{connecting, "inproc://*", "only for binding"},
	{connecting, "tls://host", "no port: write tls://host:5555"},
	{connecting, "tls://host:1/path", "bad port"},
	{connecting, "wss://host/path", "no port: write wss://host:5555"},
	{connecting, "ws://http://host:80/", "more than one scheme"},
	{connecting, "ws://*:80/", "host * is only for binding"},
	{connecting, "ws://host:80/a b", "bad path"},
	{connecting, "ws://host:80/a#b", "bad path"},
	{connecting, "ws://host:80/100%", "bad path"},
	{binding, "tcp://:80", "tcp://*:80 for every interface"},
	{binding, "tcp://a:1;b:2", "only for connecting"},
	{binding, "ipc://", "no path"},
	{binding, "ipc://@", "no path"},
	{binding, "ipc:// /tmp/x", "space after the scheme"},
	{binding, "ipc://a\x00b", "control character"},
	{binding, "ipc://" + strings.Repeat("x", maxPath+1), "path too long"},
	{binding, "inproc://", "no name"},
}

func TestEndpointsBecomeCanonical(t *testing.T) {
	for _, c := range goodEndpoints {
		ep, err := parse(c.in, c.use)
		assert.NoError(t, err, "%q", c.in)
		assert.Equal(t, c.want, ep.String())
	}
}

func TestBadEndpointsNameTheCause(t *testing.T) {
	for _, c := range badEndpoints {
		_, err := parse(c.in, c.use)
		assert.ErrorContains(t, err, c.want, "%q", c.in)
	}
}

func TestParseLeavesTheAddressAsItIs(t *testing.T) {
	e, err := Parse(" TCP://Not A Host\n")
	require.NoError(t, err)
	assert.Equal(t, Endpoint{Scheme: "tcp", Address: "Not A Host"}, e)
}

func FuzzEndpoint(f *testing.F) {
	for _, c := range append(goodEndpoints, badEndpoints...) {
		f.Add(c.in)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for _, parse := range []func(string) (Endpoint, error){Parse, ParseBind, ParseConnect} {
			ep, err := parse(s)
			if err != nil {
				require.Zero(t, ep)
				require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl), "%q", err)
				continue
			}
			again, err := parse(ep.String())
			require.NoError(t, err)
			require.Equal(t, ep, again)
		}
	})
}
