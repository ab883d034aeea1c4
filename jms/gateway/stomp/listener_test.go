package stomp

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
	"github.com/skeinmq/skein/socket/security"
)

func TestAMistakeDrawsAnErrorThatNamesIt(t *testing.T) {
	l := listen(t, jms.Config{}, Config{MaxFrameSize: 1000})
	for text, want := range map[string]string{
		"SEND":                           "needs a destination",
		"SEND destination:a":             "write /queue/NAME",
		"SEND destination:/topic/news.#": "wildcard",
		"SEND destination:/queue/a|" + strings.Repeat("x", 1000):             "over the limit of 1000",
		"SEND destination:/queue/a priority:x":                               "from 0 to 9",
		"SEND destination:/queue/a k:\xff":                                   "UTF-8",
		"SEND destination:/queue/a transaction:t":                            `no transaction "t"`,
		"SEND destination:/queue/~outbox/a":                                  "the node's own",
		"SUBSCRIBE destination:/queue/a":                                     "needs an id",
		"SUBSCRIBE id:1 destination:/queue/a ack:never":                      "write auto",
		"SUBSCRIBE id:1 destination:/queue/a selector:n!=1":                  "column 2",
		"SUBSCRIBE id:1 destination:/queue/a browser:true":                   "not supported",
		"SUBSCRIBE id:1 destination:/queue/~outbox/a":                        "the node's own",
		"SUBSCRIBE id:1 destination:/topic/news activemq.subscriptionName:s": "needs a client-id",
		"UNSUBSCRIBE id:1":                                                   "no subscription",
		"ACK id:1":                                                           `no message "1"`,
		"COMMIT":                                                             "no transaction",
		"CONNECT":                                                            "logged in already",
		"PING":                                                               "no command",
	} {
		command, rest, _ := strings.Cut(text, " ")
		c := dial(t, l).login("").say("SEND destination:/queue/b receipt:first", command+" receipt:bad "+rest)
		c.expect("RECEIPT")
		assert.Equal(t, "bad", c.refused(want).Get("receipt-id"))
	}
	dial(t, l).say("SEND").refused("start with CONNECT")
	assert.Equal(t, "1.0,1.1,1.2", dial(t, l).say("CONNECT accept-version:2.0").refused("no common version").Get("version"))
}

func TestTheNodeDecidesWhatAUserMayDo(t *testing.T) {
	l := listen(t, jms.Config{Dir: t.TempDir(), Authorize: func(a jms.Access) error {
		if a.User != "ada" && !a.Destination.IsTopic() {
			return errors.New("ask ada")
		}
		return nil
	}}, Config{Authorize: security.AllowPasswords(map[string]string{"ada": "a:b", "eve": "e"})})
	dial(t, l).say("CONNECT login:ada passcode:e").refused("login was refused")
	eve := func() *typist { return dial(t, l).login("login:eve passcode:e client-id:c") }
	eve().say("SEND destination:/queue/a").refused("ask ada")
	eve().say("SUBSCRIBE id:1 destination:/queue/a").refused("ask ada")

	ada := dial(t, l).login("login:ada passcode:a:b client-id:c")
	ada.do("SEND destination:/queue/a")
	ada.do("SUBSCRIBE id:1 destination:/topic/news activemq.subscriptionName:s")
	ada.do("DISCONNECT")
	eve().say("UNSUBSCRIBE id:1 activemq.subscriptionName:s").refused("no linked node has the subscription")
}

func TestItIsClosedByDefault(t *testing.T) {
	l := listen(t, jms.Config{}, Config{MaxConnections: 1})
	_, err := Listen(l.node, Config{Bind: []string{"*:0"}})
	assert.ErrorContains(t, err, "nothing authenticates them")
	dial(t, l).login("")
	dial(t, l).say("CONNECT").refused("limit of 1")
}

func TestABindIsAnEndpointOverTCPWithOrWithoutItsScheme(t *testing.T) {
	assert.NoError(t, Config{Bind: []string{"127.0.0.1:0", "[::1]:61613", "*:1", "WSS://a:1"}}.Check())
	for _, text := range []string{"", "61613", "localhost", "ws://a/b", "ipc://a:1", "own://a:1"} {
		assert.ErrorContains(t, Config{Bind: []string{text}}.Check(), "write HOST:PORT", text)
	}
	assert.ErrorContains(t, Config{Bind: []string{"::1:5"}}.Check(), "needs brackets")
}

func TestOnlyListedPagesMayConnect(t *testing.T) {
	cert := testenv.NewCertificate(t)
	l := listen(t, jms.Config{}, Config{Bind: []string{"WSS://127.0.0.1:*"}, TLS: cert.TLS, Origins: []string{"*.example.com"}})
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: cert.TLS}}
	for _, page := range []struct {
		origin, host string
		status       int
	}{
		{"https://shop.example.com", "", http.StatusSwitchingProtocols}, {"https://other.test", "", http.StatusForbidden},
		{"https://rebound.test:1", "rebound.test:1", http.StatusForbidden}, {"null", "rebound.test:1", http.StatusForbidden},
	} {
		//nolint:bodyclose // Dial does
		ws, response, _ := websocket.Dial(soon(t), "wss://"+address(l), &websocket.DialOptions{HTTPClient: client, Host: page.host, HTTPHeader: http.Header{"Origin": {page.origin}}})
		require.Equal(t, page.status, response.StatusCode, page.origin)
		if ws != nil {
			typeOn(t, websocket.NetConn(soon(t), ws, websocket.MessageText)).login("").do("DISCONNECT")
			_ = ws.CloseNow()
		}
	}
	conn, err := tls.Dial("tcp", address(l), cert.TLS)
	require.NoError(t, err)
	typeOn(t, conn).login("")
}

// onFakeClock runs a test against a listener that has no port.
func onFakeClock(t *testing.T, test func(*testing.T, *Listener)) {
	testenv.Bubble(t, func(t *testing.T) {
		node, err := jms.Open(jms.Config{Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"a": {MaxMessages: 1}}}})
		require.NoError(t, err)
		l := &Listener{node: node, cfg: Config{MaxFrameSize: 1000, Logger: slog.New(slog.DiscardHandler)}}
		l.server = server.New(node.Done(), l.cfg.server(), l.serve)
		defer func() { require.NoError(t, errors.Join(l.Close(), node.Close())) }()
		test(t, l)
	})
}

func TestASilentClientLosesItsMessagesAndALiveOneKeepsThem(t *testing.T) {
	onFakeClock(t, func(t *testing.T, l *Listener) {
		c := pipe(t, l)
		assert.Equal(t, "1000,1000", c.say("CONNECT accept-version:1.1 heart-beat:2000,10").expect("CONNECTED").Get("heart-beat"))
		require.NoError(t, l.node.Send(t.Context(), jms.Queue("a"), codec.Text("tea")))
		c.say("SUBSCRIBE id:1 destination:/queue/a ack:client").expect("MESSAGE")
		heard := make(chan []byte)
		go func() {
			all, _ := io.ReadAll(c.In)
			heard <- all
		}()
		for range 100 { // far past the queue's AckTimeout
			time.Sleep(2 * time.Second)
			require.NoError(t, c.write([]byte("\n")))
		}
		_, held := depth(l, "a")
		assert.Equal(t, 1, held)
		beats := <-heard
		assert.Regexp(t, `^\n{200,}ERROR\nmessage:no heart-beat for 6s`, string(beats))
		_, held = depth(l, "a")
		assert.Zero(t, held)
	})
}

func TestEveryWaitEnds(t *testing.T) {
	onFakeClock(t, func(t *testing.T, l *Listener) {
		_, err := pipe(t, l).Read()
		assert.ErrorIs(t, err, io.EOF, "one that never logs in")
		pipe(t, l).login("").say("SEND destination:/queue/typo").refused("no linked node has queue:typo")
		pipe(t, l).login("").say("SUBSCRIBE id:1 destination:/queue/typo").refused("no linked node has queue:typo")
		c, began := pipe(t, l).login(""), time.Now()
		c.say("SEND destination:/queue/a receipt:1", "SEND destination:/queue/a").expect("RECEIPT")
		assert.Zero(t, time.Since(began), "a receipt does not wait for later sends")
		c.refused("is full")
		assert.Equal(t, uint64(2), l.Stats().Dropped)
	})
}

func TestCloseDoesNotWaitForAClientThatNeverReads(t *testing.T) {
	t.Parallel()
	l := listen(t, jms.Config{}, Config{})
	require.NoError(t, l.node.Send(soon(t), jms.Queue("a"), codec.Bytes(make([]byte, 32<<20))))
	_, err := dial(t, l).login("").say("SUBSCRIBE id:1 destination:/queue/a").In.Peek(1)
	require.NoError(t, err)
	require.NoError(t, l.Close())
	messages, held := depth(l, "a")
	assert.Equal(t, []any{int64(1), 0}, []any{messages, held}, "what was not written is not acknowledged")
}
