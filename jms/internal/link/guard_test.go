package link

import (
	"context"
	"crypto/tls"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
	"github.com/skeinmq/skein/transport"
)

// A silent transport does not say how far it reaches.
type silent struct{ transport.Transport }

// A choosy transport says that one address is local.
type choosy struct {
	transport.Transport
	local string
}

func (c choosy) IsLocal(_ context.Context, e transport.Endpoint) bool { return e.Address == c.local }

func with(cfg socket.Config, scheme string, own transport.Transport) socket.Config {
	cfg.Transports = map[string]transport.Transport{scheme: own}
	return cfg
}

func judge(t *testing.T, cfg socket.Config, endpoint string) error {
	_, err := checkListener(t.Context(), cfg, endpoint)
	return err
}

// The test only judges its endpoints, and binds none.
func TestAListenerMustBeLocalOrAuthenticate(t *testing.T) {
	var (
		open      socket.Config
		certified = socket.Config{TLS: &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert}}
		optional  = socket.Config{TLS: &tls.Config{ClientAuth: tls.VerifyClientCertIfGiven}}
		passwords = socket.Config{Security: security.PlainServer{}}
	)
	for name, c := range map[string]struct {
		cfg              socket.Config
		allowed, refused []string
	}{
		"built in": {
			open,
			[]string{"tcp://127.0.0.1:*", " TCP://LocalHost:1\n", "tls://[::1]:1", "ws://127.0.0.1:1/a", "wss://127.0.0.1:1", "IPC://a", "inproc://a"},
			[]string{"tcp://*:1", " TCP://0.0.0.0:1 ", "tcp://[::]:1", "tls://*:1", "ws://*:1/a", "wss://*:1"},
		},
		"a new scheme":               {with(open, "own", silent{}), []string{"tcp://127.0.0.1:1"}, []string{"own://a", " OWN://a ", "own://127.0.0.1:1", "own://"}},
		"a key in capitals":          {with(open, "OWN", silent{}), nil, []string{"own://a"}},
		"a new scheme that says":     {with(open, "own", choosy{local: "Near"}), []string{"own://Near", " OWN://Near "}, []string{"own://near", "own://far"}},
		"ipc replaced":               {with(open, "ipc", silent{}), []string{"inproc://a"}, []string{"ipc://a"}},
		"inproc replaced":            {with(open, "inproc", silent{}), []string{"ipc://a"}, []string{"inproc://a"}},
		"tcp replaced":               {with(open, "tcp", silent{}), []string{"ipc://a"}, []string{"tcp://127.0.0.1:1", "tls://127.0.0.1:1", "ws://127.0.0.1:1", "wss://127.0.0.1:1/a"}},
		"tcp replaced by one local":  {with(open, "tcp", choosy{local: "*:1"}), []string{"tcp://*:1", "tls://*:1", "ws://*:1/a", "wss://*:1/a"}, []string{"tcp://127.0.0.1:1"}},
		"ws replaced":                {with(open, "ws", silent{}), []string{"wss://127.0.0.1:1"}, []string{"ws://127.0.0.1:1"}},
		"certificates":               {certified, []string{"tls://*:1", " WSS://*:1/a "}, []string{"tcp://*:1", "ws://*:1"}},
		"optional certificates":      {optional, nil, []string{"tls://*:1", "wss://*:1"}},
		"certificates, a new scheme": {with(certified, "own", silent{}), []string{"tls://*:1"}, []string{"own://a"}},
		"certificates, tcp replaced": {with(certified, "tcp", silent{}), []string{"tls://*:1", "wss://*:1"}, []string{"tcp://127.0.0.1:1"}},
		"certificates, tls replaced": {with(certified, "TLS", silent{}), []string{"wss://*:1"}, []string{"tls://*:1", "tls://127.0.0.1:1"}},
		"certificates, wss replaced": {with(certified, "wss", silent{}), []string{"tls://*:1"}, []string{"wss://*:1"}},
		"passwords":                  {with(passwords, "own", silent{}), []string{"own://a", "tcp://*:1"}, nil},
		"an authorizer":              {with(socket.Config{Authorize: security.AllowAnyKey()}, "own", silent{}), []string{"own://a"}, nil},
		"only telling a password":    {with(socket.Config{Security: security.PlainClient{User: "ann"}}, "own", silent{}), nil, []string{"own://a", "tcp://*:1"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, endpoint := range c.allowed {
				assert.NoError(t, judge(t, c.cfg, endpoint), endpoint)
			}
			for _, endpoint := range c.refused {
				assert.ErrorContains(t, judge(t, c.cfg, endpoint), "nothing authenticates them", endpoint)
			}
		})
	}
}

func TestAListenerThatCannotBeJudgedIsRefusedWithTheCause(t *testing.T) {
	for endpoint, want := range map[string]string{"own://a": `unknown scheme "own"`, "tcp://*": "no port", "127.0.0.1:1": "no scheme"} {
		assert.ErrorContains(t, judge(t, socket.Config{}, endpoint), want)
	}
	assert.ErrorContains(t, judge(t, with(socket.Config{}, "own", nil), "inproc://a"), "bad Config.Transports")
}

type namedAddr struct{ network, name string }

func (a namedAddr) Network() string { return a.network }
func (a namedAddr) String() string  { return a.name }

func TestAnAddressIsOpenIfItHasAnIPThatIsNotLoopback(t *testing.T) {
	for _, addr := range []net.Addr{
		&net.TCPAddr{Port: 1}, &net.TCPAddr{IP: net.IPv4zero}, &net.TCPAddr{IP: net.IPv6unspecified}, &net.UDPAddr{IP: net.IPv4(192, 0, 2, 1)},
		&net.IPAddr{IP: net.ParseIP("2001:db8::1")}, namedAddr{"quic", "0.0.0.0:1/a"}, namedAddr{"own", "[fe80::1%eth0]:1"},
	} {
		assert.True(t, isOpenAddress(addr), addr)
	}
	for _, addr := range []net.Addr{
		&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, &net.UDPAddr{IP: net.IPv6loopback}, namedAddr{"quic", "127.0.0.1:1/a"},
		namedAddr{"own", "/run/a.port"}, namedAddr{"own", "a:b:c"}, namedAddr{"inproc", "0.0.0.0:1"}, &net.UnixAddr{Net: "unix", Name: "0.0.0.0"},
	} {
		assert.False(t, isOpenAddress(addr), addr)
	}
}
