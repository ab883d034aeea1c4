package scheme

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/zws"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// with returns a Config that has one transport of the user's.
func with(scheme string, own transport.Transport) socket.Config {
	return socket.Config{Transports: map[string]transport.Transport{scheme: own}}
}

// A recorder notes the endpoints that another transport is given. It is not a Local.
type recorder struct {
	transport.Transport
	seen []string
}

func (r *recorder) Listen(e transport.Endpoint) (net.Listener, error) {
	r.seen = append(r.seen, "listen "+e.String())
	return r.Transport.Listen(e)
}

func (r *recorder) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	r.seen = append(r.seen, "dial "+e.String())
	return r.Transport.Dial(ctx, e)
}

func TestBadTransportsNameTheCause(t *testing.T) {
	for want, cfg := range map[string]socket.Config{
		`"" is no scheme`:                 with("", transport.TCP{}),
		`"own://" is no scheme`:           with("own://", transport.TCP{}),
		`"my_own" is no scheme`:           with("my_own", transport.TCP{}),
		`the transport of "own" is nil`:   with("own", nil),
		`the transport of "typed" is nil`: with("typed", (*recorder)(nil)),
		`it has "own" twice`:              {Transports: map[string]transport.Transport{"own": transport.TCP{}, "OWN": transport.IPC{}}},
	} {
		_, err := NewTable(cfg, zws.Options{})
		assert.ErrorContains(t, err, want)
	}
}

func TestAnUnknownSchemeIsToldTheKnownOnes(t *testing.T) {
	table, err := NewTable(with("Own", transport.TCP{}), zws.Options{})
	require.NoError(t, err)
	_, err = table.Find(parse(t, "http://localhost:80"))
	assert.EqualError(t, err, `unknown scheme "http": write one of inproc://, ipc://, own://, tcp://, tls://, ws://, wss://`)
	_, err = table.Find(transport.Endpoint{})
	assert.ErrorContains(t, err, "unknown scheme")
	_, err = Table{}.Find(parse(t, wildcards["tcp"]))
	assert.ErrorContains(t, err, "unknown scheme")
}

func TestOnlyTheSchemesOfTheConfigAreTheUsers(t *testing.T) {
	table, err := NewTable(socket.Config{Transports: map[string]transport.Transport{"Own": transport.TCP{}, "tcp": transport.TCP{}}}, zws.Options{})
	require.NoError(t, err)
	for scheme, want := range map[string]bool{"own": true, "tcp": true, "tls": false, "ipc": false, "absent": false} {
		assert.Equal(t, want, table.IsUsers(transport.Endpoint{Scheme: scheme}), scheme)
	}
}

func TestAUsersTransportReplacesAnyScheme(t *testing.T) {
	for scheme := range wildcards {
		own := &recorder{Transport: transport.Inproc{}}
		r := schemeRig(t, scheme+"://host:1", with(scheme, own))
		r.connect(t)
		assert.Equal(t, []string{"listen " + r.at.String(), "dial " + r.at.String()}, own.seen)
		require.NoError(t, r.Close())
	}
}

func TestSchemesOverTCPUseItsReplacement(t *testing.T) {
	for _, endpoint := range []string{"tls://127.0.0.1:1", "ws://127.0.0.1:1/zmq", "wss://127.0.0.1:1/zmq"} {
		own := &recorder{Transport: transport.Inproc{}}
		cfg := with("tcp", own)
		cfg.TLS = serverTLS()
		r := schemeRig(t, endpoint, cfg)
		r.connect(t)
		assert.Equal(t, endpoint, r.at.String())
		assert.Equal(t, []string{"listen tcp://127.0.0.1:1", "dial tcp://127.0.0.1:1"}, own.seen, endpoint)
		require.NoError(t, r.Close())
	}
}

func TestASchemeIsLocalOnlyIfTheTransportBeneathSaysSo(t *testing.T) {
	isLocal := func(cfg socket.Config, endpoint string) bool {
		e := parse(t, endpoint)
		return transport.IsLocal(t.Context(), find(t, cfg, e), e)
	}
	for _, endpoint := range wildcards {
		assert.True(t, isLocal(socket.Config{}, endpoint), endpoint)
		assert.True(t, isLocal(socket.Config{Dial: new(net.Dialer).DialContext}, endpoint), endpoint)
	}
	for _, scheme := range []string{"tcp", "tls", "ws", "wss"} {
		assert.False(t, isLocal(socket.Config{}, scheme+"://*:5555"), scheme)
		assert.True(t, isLocal(with("tcp", transport.Inproc{}), scheme+"://*:5555"), scheme)
		assert.False(t, isLocal(with("tcp", &recorder{Transport: transport.TCP{}}), wildcards[scheme]), scheme)
	}
}

func TestUsersDialerServesEverySchemeButInproc(t *testing.T) {
	for name, want := range map[string]string{"tcp": "tcp", "tls": "tcp", "ws": "tcp", "wss": "tcp", "ipc": "unix", "inproc": ""} {
		r := newRig(t, name)
		var got string
		r.client.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			got = network
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		r.connect(t)
		assert.Equal(t, want, got, name)
	}
}

func TestUsersDialerKeepsABareConnectionBare(t *testing.T) {
	r := newRig(t, "tcp")
	r.client.Dial = new(net.Dialer).DialContext
	assert.IsType(t, new(net.TCPConn), r.dial(t))
}

func TestUsersDialerCannotBeGivenASource(t *testing.T) {
	for _, scheme := range []string{"tcp", "tls", "ws", "wss"} {
		r := newRig(t, scheme)
		r.at.Address, r.client.Dial = "127.0.0.1:*;"+r.at.Address, new(net.Dialer).DialContext
		_, err := find(t, r.client, r.at).Dial(t.Context(), r.at)
		assert.ErrorContains(t, err, "source address", scheme)
	}
}

func TestUsersDialerDoesNotServeAReplacement(t *testing.T) {
	r := schemeRig(t, wildcards["tcp"], with("tcp", transport.TCP{}))
	dials := 0
	r.client.Dial = func(context.Context, string, string) (net.Conn, error) {
		dials++
		return nil, net.ErrClosed
	}
	r.connect(t)
	assert.Zero(t, dials)
}

// An empty transport returns nothing, not even an error.
type empty struct{}

func (empty) Listen(transport.Endpoint) (net.Listener, error)            { return nil, nil }
func (empty) Dial(context.Context, transport.Endpoint) (net.Conn, error) { return nil, nil }

func TestNothingFromTheUserIsAnErrorForEverySchemeAbove(t *testing.T) {
	replaced := with("tcp", empty{})
	replaced.TLS = serverTLS()
	dialer := socket.Config{Dial: func(context.Context, string, string) (net.Conn, error) { return nil, nil }}
	for _, scheme := range []string{"tcp", "tls", "ws", "wss"} {
		e := parse(t, scheme+"://127.0.0.1:1")
		_, err := find(t, replaced, e).Listen(e)
		assert.ErrorContains(t, err, "no listener and no error", scheme)
		for _, cfg := range []socket.Config{replaced, dialer} {
			_, err = find(t, cfg, e).Dial(t.Context(), e)
			assert.ErrorContains(t, err, "no connection and no error", scheme)
		}
	}
}
