package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// A tunnel is a user's transport that does not say how far it reaches.
type tunnel struct{ transport.Transport }

func tunnelAs(scheme string) socket.Config {
	return socket.Config{Transports: map[string]transport.Transport{scheme: tunnel{transport.Inproc{}}}}
}

func TestASchemeOfTheNodeNeedsATransportOnItsSide(t *testing.T) {
	server, client := Options{Node: jms.Config{Server: tunnelAs("own")}}, Options{Node: jms.Config{Client: tunnelAs("own")}}
	for text, c := range map[string]struct {
		place      string
		pass, fail []Options
	}{
		"node.bind = ['inproc://a',\n' OWN://a ']":           {"f:2: node.bind[2]", []Options{server}, []Options{{}, client}},
		"\nnode.peers = 'own://a'":                           {"f:2: node.peers[1]", []Options{client}, []Options{{}, server}},
		"[[access]]\nactions = '*'\npeers = ['*','own://a']": {"f:3: access[1].peers[2]", []Options{client}, []Options{{}, server}},
		"[discovery]\nendpoints = 'own://a'":                 {"f:2: discovery.endpoints[1]", []Options{server, client}, []Options{{}}},
	} {
		want := c.place + `: unknown scheme "own": write one of`
		for _, o := range c.pass {
			f, err := readFor(text, o)
			require.NoError(t, err, text)
			assert.NoError(t, f.Check(o), text)
			for _, other := range c.fail {
				assert.ErrorContains(t, f.Check(other), want, text)
				_, err = f.Open(other)
				assert.ErrorContains(t, err, want, text)
			}
		}
		for _, o := range c.fail {
			_, err := readFor(text, o)
			assert.ErrorContains(t, err, want, text)
		}
	}
}

func TestLoadReportsAMistypedSchemeWithTheOtherMistakes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "node.toml")
	require.NoError(t, os.WriteFile(path, []byte(`[node]
		bind = ['tpc://127.0.0.1:1']
		insecure = 'yes'
		[sockets.s]
		overflow = 'spill'
		connect = ['tsl://127.0.0.1:1']`), 0o600))
	_, err := Load(path)
	require.Error(t, err)
	assert.Regexp(t, `^.*:2: node.bind\[1\]: unknown scheme "tpc".*\n.*:3: node.insecure: .*\n.*:5: sockets.s.overflow: .*\n.*:6: .*unknown scheme "tsl".*$`, err.Error())

	_, err = LoadFor(path, Options{Node: jms.Config{Server: tunnelAs("own://")}})
	assert.ErrorContains(t, err, "bad Config.Transports")
}

func TestAFilesMemberAdvertisesAProgramsScheme(t *testing.T) {
	o := Options{Node: jms.Config{Client: tunnelAs("own")}}
	group := open(t, loadFor(t, "[discovery]\nbind = '127.0.0.1:0'\nendpoints = 'own://a'", o), o).Group()
	assert.Equal(t, []string{"own://a"}, group.Members()[0].Endpoints)
	assert.NoError(t, group.Offer("s", "own://b"))
}

func TestTheEndpointsOfOptionsNeedATransportToo(t *testing.T) {
	for _, o := range []Options{{Bind: []string{"own://a"}}, {Node: jms.Config{Bind: "own://a"}}, {Node: jms.Config{Peers: []string{"own://a"}}}} {
		assert.ErrorContains(t, new(File).Check(o), `unknown scheme "own"`)
		o.Node.Server, o.Node.Client = tunnelAs("own"), tunnelAs("own")
		assert.NoError(t, new(File).Check(o))
	}
	assert.ErrorContains(t, new(File).Check(Options{Node: jms.Config{Client: tunnelAs("own://")}}), "bad Config.Transports")
}

func TestLoadRefusesAnUnknownSchemeWhereNoProgramCanAddOne(t *testing.T) {
	for text, want := range map[string]string{
		"[sockets.s]\nbind = 'own://a'":                         `f:2: sockets.s.bind[1]: unknown scheme "own"`,
		"[sockets.s]\nconnect = ['inproc://a',\n'TPC://a:1']\n": `f:3: sockets.s.connect[2]: unknown scheme "tpc"`,
		"[stomp]\nbind = 'own://a:1'":                           "f:2: stomp.bind[1]: ",
	} {
		_, err := readFor(text, Options{Node: jms.Config{Server: tunnelAs("own"), Client: tunnelAs("own")}})
		assert.ErrorContains(t, err, want, text)
	}
}

func TestNodesFromFilesLinkOverAProgramsTransport(t *testing.T) {
	o := Options{Node: jms.Config{Server: tunnelAs("own"), Client: tunnelAs("own")}}
	_, err := loadFor(t, "\nnode.bind = 'own://Home'", o).Open(o)
	require.ErrorContains(t, err, `:2: node.bind[1]: bind "own://Home": other machines could connect`)

	home := open(t, loadFor(t, "node.bind = ' Own://Home'\nserver.plain_users_file = 'users.txt'\n[queues.q]", o), o).Node()
	assert.Equal(t, []string{"own://Home"}, home.Endpoints())
	shop := open(t, loadFor(t, `node.peers = 'OWN://Home'
		client = {plain_user = 'orders', plain_password_file = 'password.txt'}
		access = [{peers = 'own://Home', actions = 'host'}]`, o), o).Node()
	assert.NoError(t, shop.Send(t.Context(), jms.Queue("q"), codec.Text("tea")))
}

func TestTLSSettingsThatAProgramsTransportWouldIgnoreAreRefused(t *testing.T) {
	for side, text := range map[string]string{
		"server": "node.bind = 'tls://127.0.0.1:1'\nserver.tls_ca = 'ca.pem'",
		"client": "node.peers = 'tls://127.0.0.1:1'\nclient.tls_ca = 'ca.pem'",
	} {
		f, err := read(text)
		require.NoError(t, err)
		assert.ErrorContains(t, f.Check(Options{Node: jms.Config{Server: tunnelAs("tls"), Client: tunnelAs("tls")}}), "f:2: "+side+": the TLS settings would be ignored")
		assert.NoError(t, f.Check(Options{Node: jms.Config{Server: tunnelAs("tcp"), Client: tunnelAs("tcp")}}))
	}
}
