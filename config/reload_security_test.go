package config

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

const curveNode = onLoopback + "server = {curve_secret_file = 'key', curve_allow = 'allowed'}\nqueues.q = {}\n"

func TestARevokedKeyLosesItsLinkAndNoOtherDoes(t *testing.T) {
	server, annKey, boKey := security.GenerateKey(), security.GenerateKey(), security.GenerateKey()
	s := openSite(t, files{"node.toml": curveNode, "key": secretKey(server), "allowed": publicKeys(annKey, boKey)}, Options{})
	ann, bo := s.client(curve(annKey, server)), s.client(curve(boKey, server))
	require.NoError(t, sendTo(t, bo, "q"))
	stop := keepSending(t, ann, "q")

	assert.Equal(t, jms.ReloadResult{Changed: []string{"server.curve_allow: removed " + boKey.Public().String()}, Disconnected: 1}, s.change(files{"allowed": publicKeys(annKey)}))
	assert.Regexp(t, `ended a connection that is no longer trusted.*not on the list`, s.log.String())
	awaitRefusal(t, bo, "rejected")
	assert.Equal(t, stop()+1, messagesIn(s.Node(), "q"))
	assert.Equal(t, 2, s.links())

	s.change(files{"allowed": publicKeys(annKey, boKey)})
	assert.NoError(t, sendTo(t, bo, "q"))
}

func TestAKeyAndItsRuleAreRenamedWithNoFailedSend(t *testing.T) {
	server, key := security.GenerateKey(), security.GenerateKey()
	named := func(name string) files {
		return files{
			"key": secretKey(server), "allowed": key.Public().String() + " " + name,
			"node.toml": curveNode + "node.set_user_id = true\nqueues.last = {}\naccess = [{users = '" + name + "', actions = 'send'}]",
		}
	}
	s := openSite(t, named("ann"), Options{})
	client := s.client(curve(key, server))
	stop := keepSending(t, client, "q")
	for range 10 {
		s.change(named("ann"))
		s.change(named("anna"))
	}
	stop()
	assert.Equal(t, 1, s.links())
	assert.Equal(t, "anna", s.Node().Stats().Peers[0].User)
	require.NoError(t, sendTo(t, client, "last"))
	consumer, err := s.Node().Consume(soon(t), jms.Queue("last"), jms.ConsumerConfig{})
	require.NoError(t, err)
	d, err := consumer.Receive(soon(t))
	require.NoError(t, err)
	user, _ := d.Property(jms.UserID).AsString()
	assert.Equal(t, "anna", user)
}

func TestAServersKeyIsRotatedAndADialToAnUntrustedOneEnds(t *testing.T) {
	old, next, own := security.GenerateKey(), security.GenerateKey(), security.GenerateKey()
	home := openSite(t, files{"node.toml": curveNode, "key": secretKey(old), "allowed": publicKeys(own)}, Options{})
	s := openSite(t, files{
		"node.toml": "client = {curve_secret_file = 'key', curve_server_file = 'servers'}\nnode.peers = '" + home.Node().Endpoints()[0] + "'",
		"key":       secretKey(own), "servers": publicKeys(old),
	}, Options{})
	stop := keepSending(t, s.Node(), "q")
	assert.Zero(t, s.change(files{"servers": publicKeys(old, next)}).Disconnected)
	assert.Equal(t, jms.ReloadResult{Changed: []string{"server.curve_secret_file"}}, home.change(files{"key": secretKey(next)}))
	assert.Equal(t, 1, s.change(files{"servers": publicKeys(next)}).Disconnected)
	eventually(t, func() bool { return home.links() == 2 }, "a link with the new key")
	assert.Equal(t, stop(), messagesIn(home.Node(), "q"))

	assert.Equal(t, 1, s.change(files{"servers": publicKeys(old)}).Disconnected)
	awaitRefusal(t, s.Node(), "key")
}

// A stompClient has logged in.
type stompClient struct {
	net.Conn
	in *bufio.Reader
}

func dialStomp(t *testing.T, s *site, secure *tls.Config) *stompClient {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.Addresses()["stomp"], "tls://"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	if secure != nil {
		secured := tls.Client(conn, secure)
		require.NoError(t, secured.HandshakeContext(soon(t)))
		return &stompClient{secured, bufio.NewReader(secured)}
	}
	return &stompClient{conn, bufio.NewReader(conn)}
}

// ask sends a frame, unless that is empty, and returns the next that comes, or the error.
func (c *stompClient) ask(frame string) string {
	if frame != "" {
		_, _ = io.WriteString(c, frame+"\n\n\x00") // the read fails too
	}
	answer, err := c.in.ReadString(0)
	if err != nil {
		return err.Error()
	}
	return answer
}

// logIn waits for a further answer after CONNECTED, since a client that is revoked before the
// listener has finished its login gets no ERROR.
func (c *stompClient) logIn(t *testing.T, connect string) {
	require.Contains(t, c.ask(connect), "CONNECTED")
	require.Contains(t, c.ask("BEGIN\ntransaction:unused\nreceipt:r"), "RECEIPT")
}

const stompSend = "SEND\ndestination:/queue/q\nreceipt:r"

func dialAMQP(t *testing.T, s *site, secure *tls.Config, login amqp091.Authentication) (*amqp091.Channel, <-chan *amqp091.Error) {
	url := s.Addresses()["amqp"]
	if secure == nil {
		url = "amqp://" + url
	}
	conn, err := amqp091.DialConfig(url, amqp091.Config{SASL: []amqp091.Authentication{login}, TLSClientConfig: secure.Clone()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	require.NoError(t, err)
	return channel, conn.NotifyClose(make(chan *amqp091.Error, 1))
}

var bothListeners = Options{Stomp: []string{"127.0.0.1:0"}, AMQP: []string{"127.0.0.1:0"}}

func TestARemovedUserAndAChangedPasswordEndEveryKindOfConnection(t *testing.T) {
	s := openSite(t, files{"node.toml": onLoopback + "server.plain_users_file = 'users'\nqueues.q = {}", "users": "kept:p\nremoved:p\nchanged:p"}, bothListeners)
	nodes, stomps, channels, closes := map[string]*jms.Node{}, map[string]*stompClient{}, map[string]*amqp091.Channel{}, map[string]<-chan *amqp091.Error{}
	for _, user := range []string{"kept", "removed", "changed"} {
		nodes[user], stomps[user] = s.client(plain(user, "p")), dialStomp(t, s, nil)
		require.NoError(t, sendTo(t, nodes[user], "q"))
		stomps[user].logIn(t, "CONNECT\nlogin:"+user+"\npasscode:p")
		channels[user], closes[user] = dialAMQP(t, s, nil, password(user, "p"))
	}
	late := dialStomp(t, s, nil)

	assert.Equal(t, 6, s.change(files{"users": "kept:p\nchanged:new"}).Disconnected)
	for _, user := range []string{"removed", "changed"} {
		awaitRefusal(t, nodes[user], "rejected")
		assert.Contains(t, stomps[user].ask(""), "no longer accepts this login")
		assert.ErrorContains(t, <-closes[user], "no longer accepts this login")
	}
	assert.Contains(t, late.ask("CONNECT\nlogin:removed\npasscode:p"), "refused")
	assert.NoError(t, sendTo(t, nodes["kept"], "q"))
	assert.Contains(t, stomps["kept"].ask(stompSend), "RECEIPT")
	assert.NoError(t, channels["kept"].Qos(1, 0, false))
	assert.Contains(t, dialStomp(t, s, nil).ask("CONNECT\nlogin:changed\npasscode:new"), "CONNECTED")
}

func TestConnectionsThatHaveEndedAreNotVerifiedAgain(t *testing.T) {
	server, key := security.GenerateKey(), security.GenerateKey()
	var verified atomic.Int32
	admit := func(context.Context, security.Client) (string, error) { verified.Add(1); return "ann", nil }
	home := openSite(t, files{"node.toml": onLoopback + "queues.q = {}"}, Options{Stomp: []string{"127.0.0.1:0"}, Node: jms.Config{
		Server: socket.Config{Security: security.PlainServer{}, Authorize: admit},
	}})
	client, stomp := home.client(plain("ann", "p")), dialStomp(t, home, nil)
	require.NoError(t, sendTo(t, client, "q"))
	stomp.logIn(t, "CONNECT")
	require.NoError(t, errors.Join(client.Close(), stomp.Close()))
	eventually(t, func() bool {
		before := verified.Load()
		_, err := home.Reload(soon(t))
		return err == nil && verified.Load() == before
	}, "a reload that verifies nobody")

	far := openSite(t, files{"node.toml": curveNode, "key": secretKey(server), "allowed": publicKeys(key)}, Options{})
	s := openSite(t, files{
		"node.toml": "client = {curve_secret_file = 'key', curve_server_file = 'servers'}\nnode.peers = '" + far.Node().Endpoints()[0] + "'",
		"key":       secretKey(key), "servers": publicKeys(server),
	}, Options{})
	require.NoError(t, sendTo(t, s.Node(), "q"))
	require.NoError(t, far.Close())
	eventually(t, func() bool { return strings.Contains(s.log.String(), "no link") }, "the end of the dial's attempt")
	assert.Zero(t, s.change(files{"servers": publicKeys(key)}).Disconnected)
}

func TestARevokedStompClientThatHasStoppedReadingCannotSend(t *testing.T) {
	t.Parallel()
	s := openSite(t, files{"node.toml": onLoopback + "server.plain_users_file = 'users'\nqueues = {q = {}, big = {}}", "users": "ann:p\nbo:p"}, bothListeners)
	bo := dialStomp(t, s, nil)
	bo.logIn(t, "CONNECT\nlogin:bo\npasscode:p")
	require.Contains(t, bo.ask("SUBSCRIBE\ndestination:/queue/big\nreceipt:r"), "RECEIPT")
	// The node's write of this message sticks, and its ERROR waits behind that.
	require.NoError(t, s.Node().Send(soon(t), jms.Queue("big"), codec.Text(strings.Repeat("x", 15<<20))))
	_, err := bo.in.Peek(100)
	require.NoError(t, err)

	assert.Equal(t, 1, s.change(files{"users": "ann:p"}).Disconnected)
	for err == nil { // until the node has closed the connection
		_, err = io.WriteString(bo, "SEND\ndestination:/queue/q\n\n\x00")
		time.Sleep(10 * time.Millisecond)
	}
	assert.Zero(t, messagesIn(s.Node(), "q"))
}

func TestARevokedAMQPClientThatHasStoppedReadingCannotPurge(t *testing.T) {
	t.Parallel()
	const node = "server.plain_users_file = 'users'\nqueues = {q = {}, big = {}}\naccess = [{actions = '*'}]"
	s := openSite(t, files{"node.toml": onLoopback + node, "users": "ann:p\nbo:p"}, bothListeners)
	conn, err := net.Dial("tcp", s.Addresses()["amqp"])
	require.NoError(t, err)
	line := &stallingConn{Conn: conn, stalled: make(chan struct{}), resume: t.Context().Done()}
	client, err := amqp091.Open(line, amqp091.Config{SASL: []amqp091.Authentication{password("bo", "p")}, Vhost: "/"})
	require.NoError(t, err)
	channel, err := client.Channel()
	require.NoError(t, err)
	_, err = channel.Consume("big", "", true, false, false, false, nil)
	require.NoError(t, err)
	require.NoError(t, sendTo(t, s.Node(), "q"))
	require.NoError(t, s.Node().Send(soon(t), jms.Queue("big"), codec.Text(strings.Repeat("x", 15<<20))))
	<-line.stalled

	assert.Equal(t, 1, s.change(files{"users": "ann:p"}).Disconnected)
	for err == nil { // until the node has closed the connection
		_, err = channel.QueuePurge("q", true)
		time.Sleep(10 * time.Millisecond)
	}
	assert.EqualValues(t, 1, messagesIn(s.Node(), "q"))
}

// A stallingConn stops reading within a large message.
type stallingConn struct {
	net.Conn
	read    int
	stalled chan struct{}
	resume  <-chan struct{}
}

func (c *stallingConn) Read(p []byte) (int, error) {
	if c.read > 10_000 {
		close(c.stalled)
		<-c.resume
		return 0, net.ErrClosed
	}
	n, err := c.Conn.Read(p)
	c.read += n
	return n, err
}

func TestARevokedKeyThatTheNodeStillDialsDrawsAWarning(t *testing.T) {
	own, peer, other := security.GenerateKey(), security.GenerateKey(), security.GenerateKey()
	const node = curveNode + "client = {curve_secret_file = 'key', curve_server_file = 'servers'}\nnode.peers = 'inproc://revoked'"
	first := files{"node.toml": node, "key": secretKey(own), "allowed": publicKeys(peer, other), "servers": publicKeys(peer, other)}
	s := openSite(t, first, Options{})
	assert.Empty(t, s.change(files{"allowed": publicKeys(other), "servers": publicKeys(other)}).Warnings)
	assert.Empty(t, s.change(first).Warnings)
	warnings := s.change(files{"allowed": publicKeys(other)}).Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], peer.Public().String())
}

func TestAUsersFileSavedWithOtherLineEndsRevokesNobody(t *testing.T) {
	s := openSite(t, files{"node.toml": onLoopback + "server.plain_users_file = 'users'\nqueues.q = {}", "users": "ann:a\nbo:b\n"}, Options{})
	require.NoError(t, sendTo(t, s.client(plain("ann", "a")), "q"))
	for _, users := range []string{"ann:a\r\nbo:b\r\n", "ann:a\rbo:b\r"} {
		assert.Zero(t, s.change(files{"users": users}).Disconnected)
	}
}

func TestAListenerThatLeavesTheFileStillRevokes(t *testing.T) {
	const node = "server.plain_users_file = 'users'\n" + onLoopback
	s := openSite(t, files{"node.toml": node + "stomp.bind = '127.0.0.1:0'", "users": "ann:p\nbo:p"}, Options{})
	bo := dialStomp(t, s, nil)
	bo.logIn(t, "CONNECT\nlogin:bo\npasscode:p")
	assert.Equal(t, []string{"stomp.bind"}, s.change(files{"node.toml": node, "users": "ann:p"}).NeedsRestart)
	assert.Contains(t, bo.ask(""), "no longer accepts")
}

func TestALostRightEndsTheConsumersOfListeners(t *testing.T) {
	may := func(queues string) files {
		return files{"node.toml": "queues = {q = {}, r = {}}\naccess = [{actions = 'send'}, {actions = 'consume', destinations = [" + queues + "]}]"}
	}
	s := openSite(t, may("'queue:q', 'queue:r'"), bothListeners)
	stomp := dialStomp(t, s, nil)
	stomp.ask("CONNECT")
	require.Contains(t, stomp.ask("SUBSCRIBE\ndestination:/queue/q\nreceipt:r"), "RECEIPT")
	channel, _ := dialAMQP(t, s, nil, password("guest", "guest"))
	lost, err := channel.Consume("q", "", true, false, false, false, nil)
	require.NoError(t, err)
	kept, err := channel.Consume("r", "", true, false, false, false, nil)
	require.NoError(t, err)

	s.change(may("'queue:r'"))
	require.NoError(t, sendTo(t, s.Node(), "q"))
	require.NoError(t, sendTo(t, s.Node(), "r"))
	assert.Contains(t, stomp.ask(""), "not allowed to consume queue:q")
	_, open := <-lost
	assert.False(t, open)
	assert.Equal(t, "tea", string((<-kept).Body))
	assert.EqualValues(t, 1, messagesIn(s.Node(), "q"))
}

func TestCertificatesAndAuthoritiesReload(t *testing.T) {
	for _, scheme := range []string{"tls", "wss"} {
		old, next, ann, bo := testenv.NewCertificate(t), testenv.NewCertificate(t), testenv.NewCertificate(t), testenv.NewCertificate(t)
		as := func(own, server testenv.Certificate) *tls.Config {
			return &tls.Config{Certificates: own.TLS.Certificates, RootCAs: server.TLS.RootCAs, ServerName: "localhost", ClientSessionCache: tls.NewLRUClientSessionCache(1)}
		}
		node := "node.bind = '" + scheme + "://127.0.0.1:*'\nqueues.q = {}\n[server]\ntls_cert = 'cert'\ntls_key = 'key'\n"
		s := openSite(t, files{"node.toml": node + "tls_ca = 'ca'", "cert": contents(t, old.File), "key": contents(t, old.KeyFile), "ca": contents(t, ann.File, bo.File)},
			Options{Stomp: []string{"tls://127.0.0.1:0"}, AMQP: []string{"amqps://127.0.0.1:0"}})
		stop := keepSending(t, s.client(socket.Config{TLS: as(ann, old)}), "q")
		boTLS := as(bo, old)
		boNode, boStomp, late := s.client(socket.Config{TLS: as(bo, old)}), dialStomp(t, s, boTLS), dialStomp(t, s, as(bo, old))
		require.NoError(t, sendTo(t, boNode, "q"))
		boStomp.logIn(t, "CONNECT")
		_, closed := dialAMQP(t, s, as(bo, old), &amqp091.ExternalAuth{})

		assert.Equal(t, jms.ReloadResult{Changed: []string{"server.tls_ca"}, Disconnected: 3}, s.change(files{"ca": contents(t, ann.File)}))
		awaitRefusal(t, boNode, "tls")
		assert.Contains(t, boStomp.ask(""), "no longer accepts")
		assert.Error(t, <-closed)
		assert.NotContains(t, late.ask("CONNECT"), "CONNECTED", "its handshake was before the reload")
		assert.NotContains(t, dialStomp(t, s, boTLS).ask("CONNECT"), "CONNECTED", "with a session to resume")

		report := s.change(files{"node.toml": node, "cert": contents(t, next.File), "key": contents(t, next.KeyFile)})
		assert.Equal(t, []string{"server.tls_cert", "server.tls_key"}, report.Changed)
		assert.Equal(t, []string{"server.tls_ca"}, report.NeedsRestart)
		assert.NoError(t, sendTo(t, s.client(socket.Config{TLS: as(ann, next)}), "q"))
		assert.Contains(t, dialStomp(t, s, as(ann, next)).ask("CONNECT"), "CONNECTED")
		assert.NotContains(t, dialStomp(t, s, as(bo, next)).ask("CONNECT"), "CONNECTED")
		stop()
		assert.Equal(t, 3, s.links())
	}
}

func TestADialToAServerWhoseAuthorityIsDroppedEnds(t *testing.T) {
	server, other := testenv.NewCertificate(t), testenv.NewCertificate(t)
	home := openSite(t, files{"node.toml": "node.bind = 'tls://127.0.0.1:*'\nqueues.q = {}"}, Options{Node: jms.Config{Server: socket.Config{TLS: server.TLS}}})
	s := openSite(t, files{"node.toml": "client.tls_ca = 'ca'\nnode.peers = '" + home.Node().Endpoints()[0] + "'", "ca": contents(t, server.File)}, Options{})
	require.NoError(t, sendTo(t, s.Node(), "q"))
	assert.Zero(t, s.change(files{"ca": contents(t, other.File, server.File)}).Disconnected)
	assert.Equal(t, 1, s.change(files{"ca": contents(t, other.File)}).Disconnected)
	awaitRefusal(t, s.Node(), "certificate")
}
