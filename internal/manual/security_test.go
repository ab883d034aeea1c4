package manual

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func TestCurve(t *testing.T) {
	t.Chdir(t.TempDir())
	key := security.GenerateKey()
	write(t, "server.key", key.Z85())
	write(t, "clients", security.GenerateKey().Public().String())
	here := func(string) string { return key.Public().String() }

	secret, err := security.ReadSecretKey("server.key")
	require.NoError(t, err)
	clients, err := security.ReadPublicKeys("clients")
	require.NoError(t, err)
	server := pattern.NewRep(socket.Config{
		Security:  security.CurveServer{Secret: secret},
		Authorize: security.AllowKeys(clients...),
	})
	serverKey, err := security.ParsePublicKey(here("the 40 characters after public"))
	require.NoError(t, err)
	client := pattern.NewReq(socket.Config{
		Security: security.CurveClient{Server: serverKey, Secret: security.GenerateKey()},
	})

	// As the page says, a client with a new key is not on the list.
	endpoint, err := kept(t, server).Bind("tcp://127.0.0.1:*")
	require.NoError(t, err)
	require.NoError(t, kept(t, client).Connect(endpoint))
	assert.Eventually(t, func() bool {
		brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		return errors.Is(client.WaitPeers(brief, 1), socket.ErrRejected)
	}, time.Minute, time.Millisecond)
}

func TestPythonSubscribesOverCurve(t *testing.T) {
	python, here, server, client := testenv.Python(t, "zmq", "msgpack"), relocator(t), security.GenerateKey(), security.GenerateKey()
	t.Chdir(t.TempDir())
	write(t, "client.key", "public "+client.Public().String()+"\nsecret "+client.Z85()+"\n")
	pub := kept(t, pattern.NewPub(socket.Config{Security: security.CurveServer{Secret: server}, Authorize: security.AllowKeys(client.Public())}))
	_, err := pub.Bind(here("tcp://127.0.0.1:5556"))
	require.NoError(t, err)

	var out strings.Builder
	program := strings.Replace(here(samples(t, "security.md", "python")[0]), "the 40 characters after public", server.Public().String(), 1)
	subscriber := exec.CommandContext(soon(t), python, "-c", program)
	subscriber.Stdout, subscriber.Stderr = &out, &out
	require.NoError(t, subscriber.Start())
	m := codec.Text("71.20")
	m.Destination = "topic:prices.eu"
	assert.NoError(t, pub.WaitSubscriber(soon(t), "prices.eu"))
	assert.NoError(t, pub.SendMessage(soon(t), m))
	assert.NoError(t, subscriber.Wait())
	assert.Equal(t, "prices.eu 71.20\n", out.String())
}

func TestPlain(t *testing.T) {
	const password = "sesame"
	server := socket.Config{
		Security:  security.PlainServer{},
		Authorize: security.AllowPasswords(map[string]string{"ann": password}),
	}
	client := socket.Config{Security: security.PlainClient{User: "ann", Password: password}}
	assert.Equal(t, "ann", userOver(t, "tcp", server, client))
}

func TestTLSWithAnAuthorizer(t *testing.T) {
	own := testenv.NewCertificate(t).TLS
	cert, pool := own.Certificates[0], own.ClientCAs

	server := socket.Config{TLS: &tls.Config{
		Certificates: []tls.Certificate{cert},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    pool,
	}}
	server = socket.Config{
		TLS: server.TLS,
		Authorize: func(ctx context.Context, c security.Client) (user string, err error) {
			assert.NoError(t, ctx.Err())
			if len(c.Certificates) == 0 {
				return "", errors.New("no client certificate")
			}
			return c.Certificates[0].Subject.CommonName, nil
		},
	}
	assert.Equal(t, "localhost", userOver(t, "tls", server, socket.Config{TLS: own}))
}

// userOver returns whom a server takes a client's message to be from.
func userOver(t *testing.T, scheme string, server, client socket.Config) string {
	pull, push := kept(t, pattern.NewPull(server)), kept(t, pattern.NewPush(client))
	joinOver(t, scheme, pull, push)
	require.NoError(t, push.Send(soon(t), nil))
	return heard(t, pull).Peer.User
}

func TestASocketInAnHTTPServer(t *testing.T) {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	pub, sub := made(t, pattern.NewPub), made(t, pattern.NewSub)

	handler, err := pub.WebSocketHandler()
	require.NoError(t, err)
	mux.Handle("/prices", handler)

	require.NoError(t, sub.Subscribe(""))
	require.NoError(t, sub.Connect("ws://"+server.Listener.Addr().String()+"/prices"))
	assert.NoError(t, pub.WaitSubscriber(soon(t), "eu"))
}

func TestASecuredNode(t *testing.T) {
	here, secret, shop, worker := relocator(t), security.GenerateKey(), security.GenerateKey(), security.GenerateKey()
	shopKey, workerKey := shop.Public(), worker.Public()

	node, err := jms.Open(jms.Config{
		Bind:   here("tcp://*:7400"),
		Server: socket.Config{Security: security.CurveServer{Secret: secret}, Authorize: security.AllowKeys(shopKey, workerKey)},
		Authorize: func(a jms.Access) error {
			if a.Action == jms.ActionSend || a.Action == jms.ActionConsume && a.User == workerKey.String() {
				return nil
			}
			return errors.New("ask the orders team")
		},
	})
	require.NoError(t, err)
	defer node.Close()
	require.NoError(t, node.DeclareQueue("orders", jms.QueueConfig{}))

	dial := func(own security.SecretKey) *jms.Node {
		return home(t, jms.Config{Peers: node.Endpoints(), Client: socket.Config{Security: security.CurveClient{Server: secret.Public(), Secret: own}}})
	}
	sender := dial(shop)
	require.NoError(t, sender.Send(soon(t), jms.Queue("orders"), codec.Text("tea")))
	_, err = sender.Consume(soon(t), jms.Queue("orders"), jms.ConsumerConfig{})
	assert.ErrorIs(t, err, jms.ErrDenied)
	assert.Equal(t, "tea", textOf(t, next(t, dial(worker), "orders").Message))
}
