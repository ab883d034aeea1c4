package discovery

import (
	"context"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/linking"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// A tunnel is a user's transport that does not say how far it reaches.
type tunnel struct{ transport.Transport }

// own has a scheme that says that it is local, and one that does not.
var own = socket.Config{Transports: map[string]transport.Transport{"mem": transport.Inproc{}, "tunnel": tunnel{transport.Inproc{}}}}

func openWith(t *testing.T, cfg jms.Config) *jms.Node {
	t.Helper()
	n, err := jms.Open(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = n.Close() })
	return n
}

func TestAUsersEndpointIsAdvertisedAsItIsButForAWildcardHost(t *testing.T) {
	for bound, want := range map[string]string{
		"\tOWN://Some/Name\n": "own://Some/Name",
		"own://Host:5":        "own://Host:5",
		"own://a:b:c":         "own://a:b:c",
		"own://0.0.0.0:5":     "own://192.0.2.1:5",
		"own://[::]:5/Path":   "own://192.0.2.1:5/Path",
		"own://:5":            "own://192.0.2.1:5",
	} {
		got, err := advertised(bound, here)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestAnEndpointThatNobodyCouldDialIsNotAdvertised(t *testing.T) {
	for bound, want := range map[string]string{
		"own://": "no address", "own://*": "no address", "ipc://*": "no address",
		"own://a:*": "no port", "own://a:0": "no port", "tcp://a:0": "no port", "tcp://a": "no port",
		"a:5": "no scheme", "INPROC://a": "other processes", "tcp://a:1;b:2": "only for connecting",
	} {
		_, err := advertised(bound, here)
		assert.ErrorContains(t, err, want, bound)
	}
}

func TestARecordsEndpointsAreJudgedAndKeptInOneSpelling(t *testing.T) {
	r, err := decodeRecord([]byte(`{"endpoints":["ws://a:1"," TCP://A:01\n","TCP://LocalHost.:1","tcp://[::ffff:127.0.0.1]:1"]}`), there, here)
	require.NoError(t, err)
	assert.Equal(t, []string{"ws://a:1/", "tcp://a:1"}, r.Endpoints)
}

func TestAMemberElsewhereCannotPointAUsersSchemeAtThisMachine(t *testing.T) {
	data := []byte(`{
		"endpoints":["own://127.0.0.1:1","own://LocalHost:1/a","own://:1","own://0.0.0.0:1","mem://a","tunnel://a","tunnel://192.0.2.2:1"],
		"services":{"loopback":"own://[::1]:1","opaque":"own://a","remote":"own://192.0.2.2:1"}}`)
	far, err := decodeRecord(data, there, here)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"remote": "own://192.0.2.2:1"}, far.Services)
	near, err := decodeRecord(data, here, here)
	require.NoError(t, err)
	assert.Len(t, near.Services, 3)

	links := openWith(t, jms.Config{Client: own}).NewLinker(linking.Config{})
	l := &linker{Group: &Group{ctx: t.Context(), addr: netip.AddrPortFrom(here, 1)}, links: links}
	assert.Equal(t, []string{"tunnel://a", "tunnel://192.0.2.2:1"}, l.usable(peer{addr: netip.AddrPortFrom(there, 1), record: far}))
	assert.Contains(t, l.usable(peer{addr: netip.AddrPortFrom(here, 2), record: near}), "mem://a")
}

func TestANodeDialsAHomeByTheSchemeThatItHas(t *testing.T) {
	home := openWith(t, jms.Config{Bind: "mem://*", Server: own})
	require.NoError(t, home.DeclareQueue("orders", jms.QueueConfig{}))
	seed := join(t, Config{Node: home})
	user := openWith(t, jms.Config{Client: own})
	join(t, Config{Node: user}, seed)
	require.NoError(t, user.Send(within(t), jms.Queue("orders"), codec.Text("tea")))
	assert.Equal(t, home.Endpoints()[0], user.Stats().Peers[0].Endpoint)

	overTCP, err := home.Bind(anyPort)
	require.NoError(t, err)
	plain := openWith(t, jms.Config{})
	join(t, Config{Node: plain}, seed)
	require.NoError(t, plain.Send(within(t), jms.Queue("orders"), codec.Text("tea")))
	assert.Equal(t, overTCP, plain.Stats().Peers[0].Endpoint)
}

func TestAStaticPeerInAnotherSpellingDoesNotHideAHomesNextEndpoint(t *testing.T) {
	user := openWith(t, jms.Config{Client: own, Peers: []string{"MEM://vacant"}})
	home := openWith(t, jms.Config{Client: own})
	require.NoError(t, home.DeclareQueue("mail", jms.QueueConfig{}))
	listening, err := home.Bind(anyPort)
	require.NoError(t, err)
	join(t, Config{Node: user}, join(t, Config{Node: home, Endpoints: []string{"mem://vacant", listening}}))
	assert.NoError(t, user.Send(within(t), jms.Queue("mail"), codec.Text("tea")))
}

func TestJoinRefusesToAdvertiseASchemeThatTheNodeLacks(t *testing.T) {
	node := open(t)
	_, err := Join(Config{Bind: "127.0.0.1:*", Node: node, Endpoints: []string{"tpc://127.0.0.1:1"}})
	assert.ErrorContains(t, err, `advertise "tpc://127.0.0.1:1": unknown scheme "tpc"`)
	join(t, Config{Node: node}) // the refusal has left the node free
}

func TestASchemeMustBeBuiltInOrTheNodesOrNamed(t *testing.T) {
	for name, c := range map[string]struct {
		cfg   Config
		known bool
	}{
		"by default":        {Config{}, false},
		"another is named":  {Config{Schemes: []string{"quic"}, Node: open(t)}, false},
		"named":             {Config{Schemes: []string{"quic", " Tunnel "}}, true},
		"the node listens":  {Config{Node: openWith(t, jms.Config{Server: own})}, true},
		"the node dials it": {Config{Node: openWith(t, jms.Config{Client: own})}, true},
	} {
		t.Run(name, func(t *testing.T) {
			g := join(t, c.cfg) // Check must work while a group chooses the node's links
			for endpoint, known := range map[string]bool{"TUNNEL://a:1": c.known, "tpc://127.0.0.1:1": false, "wss://a:1/b": true} {
				c.cfg.Endpoints = []string{endpoint}
				for _, err := range []error{c.cfg.Check(), g.Offer("s", endpoint)} {
					if known {
						assert.NoError(t, err)
					} else {
						assert.ErrorContains(t, err, "unknown scheme", endpoint)
					}
				}
			}
		})
	}
}

func TestAMalformedNameInSchemesIsRefused(t *testing.T) {
	for _, name := range []string{"", "quic://", "my_own", "a b"} {
		assert.ErrorContains(t, Config{Schemes: []string{name}}.Check(), "bad Config.Schemes", name)
	}
}

func TestAnyHostOfAMembersOwnMayBeInBrackets(t *testing.T) {
	for bound, want := range map[string]string{
		"tcp://[127.0.0.1]:5": "tcp://127.0.0.1:5", "ws://[LocalHost]:5/a": "ws://localhost:5/a", "tls://[::1]:5": "tls://[::1]:5",
	} {
		assert.NoError(t, Config{Endpoints: []string{bound}}.Check())
		got, err := advertised(bound, here)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestASocketFollowsAServiceOverAUsersScheme(t *testing.T) {
	pull, push := pattern.NewPull(own), pattern.NewPush(own)
	defer pull.Close()
	defer push.Close()
	addr, err := pull.Bind("tunnel://*")
	require.NoError(t, err)
	server := join(t, Config{Schemes: []string{"tunnel"}})
	require.NoError(t, server.Offer("resize", addr))

	client, followed := join(t, Config{}, server), make(chan error, 1)
	ctx, cancel := context.WithCancel(within(t))
	defer cancel()
	go func() { followed <- client.Follow(ctx, "resize", push) }()
	require.NoError(t, push.Send(ctx, []byte("photo")))
	msg, err := pull.Recv(ctx)
	require.NoError(t, err)
	assert.Equal(t, "photo", string(msg.Frames[0]))
	cancel()
	assert.ErrorIs(t, <-followed, context.Canceled)
}
