package config

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func keyFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "keys")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAClientTrustsTheKeysOfItsListAndItsFiles(t *testing.T) {
	a, b, c := security.GenerateKey().Public(), security.GenerateKey().Public(), security.GenerateKey().Public()
	for text, want := range map[string][]bool{
		fmt.Sprintf("curve_server = '%s'", a):                                                          {true, false, false},
		fmt.Sprintf("curve_server = ['%s', ' %s ']", a, b):                                             {true, true, false},
		fmt.Sprintf("curve_server_file = '%s'", keyFile(t, b.String()+"\n"+c.String())):                {false, true, true},
		fmt.Sprintf("curve_server = '%s'\ncurve_server_file = ['%s']", a, keyFile(t, c.String()+" c")): {true, false, true},
	} {
		var cfg socket.Config
		require.NoError(t, load(t, "[client]\n"+text).doc.Client.settings().Apply(&cfg))
		client := cfg.Security.(security.CurveClient)
		assert.Equal(t, want, []bool{mechanism.Trusts(client, a), mechanism.Trusts(client, b), mechanism.Trusts(client, c)}, text)
	}
	for text, want := range map[string]string{
		"client.curve_server = []":        "cannot be empty",
		"client.curve_server = 'nodes'":   "give curve_server_file",
		"server.curve_server_file = 'no'": "move it to [client]",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestAGatewayIsKnownByItsKeyOrItsName(t *testing.T) {
	server, gateway := security.GenerateKey(), security.GenerateKey()
	key := gateway.Public().String()
	for _, c := range []struct{ gateway, rule, user string }{{"edge", key, "ann"}, {key, "edge", "ann"}, {"other", "*", "edge"}} {
		f := load(t, fmt.Sprintf(`
			node = {bind = "tcp://127.0.0.1:*", set_user_id = true, gateways = '%s'}
			server = {curve_secret_file = '%s', curve_allow = '%s'}
			access = [{users = '%s', actions = "send"}]
			queues.q = {}`, c.gateway, keyFile(t, server.Z85()), keyFile(t, key+" edge"), c.rule))
		if c.gateway == "other" {
			assert.Contains(t, fmt.Sprint(f.Warnings(Options{})), "put this name after a key in curve_allow")
		} else {
			assert.Empty(t, f.Warnings(Options{}))
		}
		home := open(t, f, Options{}).Node()
		edge, err := jms.Open(jms.Config{Peers: home.Endpoints(), SetUserID: true, Client: socket.Config{
			Security: security.CurveClient{Server: server.Public(), Secret: gateway},
		}})
		require.NoError(t, err)
		t.Cleanup(func() { _ = edge.Close() })
		require.NoError(t, edge.Send(t.Context(), jms.Queue("q"), codec.Text("hi"), jms.OnBehalfOf("ann")))

		consumer, err := home.Consume(t.Context(), jms.Queue("q"), jms.ConsumerConfig{Selector: "JMSXUserID IS NOT NULL"})
		require.NoError(t, err)
		d, err := consumer.Receive(t.Context())
		require.NoError(t, err)
		got, _ := d.Property("JMSXUserID").AsString()
		assert.Equal(t, c.user, got)
	}
}
