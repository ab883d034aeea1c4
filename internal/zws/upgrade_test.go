package zws

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/transport"
)

// upgradeRequest lacks the blank line that ends it.
const upgradeRequest = "GET /other HTTP/1.1\r\nHost: here.example\r\nUpgrade: websocket\r\nConnection: keep-alive, Upgrade\r\n" +
	"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Protocol: ZWS2.0/NULL,ZWS2.0\r\nSec-WebSocket-Version: 13\r\n"

// ask sends a request, and returns a function that waits for the status of the answer.
func ask(t *testing.T, r rig, request string) (status func() string) {
	t.Helper()
	parts, err := r.at.Parts()
	require.NoError(t, err)
	c, err := net.Dial("tcp", parts.HostPort())
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	_, err = io.WriteString(c, request)
	require.NoError(t, err)
	return func() string {
		line := make([]byte, len("HTTP/1.1 101"))
		_, err := io.ReadFull(c, line)
		require.NoError(t, err)
		return strings.TrimPrefix(string(line), "HTTP/1.1 ")
	}
}

func TestForeignOriginsAreRefused(t *testing.T) {
	o := Options{Origins: []string{"*.friend.example"}}
	for header, want := range map[string]string{
		"":                                       "101",
		"Origin: https://here.example\r\n":       "101",
		"Origin: https://App.Friend.example\r\n": "101",
		"Origin: https://stranger.example\r\n":   "403",
		"Origin: https://here.example:81\r\n":    "403",
		"Origin: null\r\n":                       "403",
	} {
		request := upgradeRequest + header + "\r\n"
		status := ask(t, handlerRig(t, o), request)
		assert.Equal(t, want, status(), header)

		r := plainRig(t, o)
		status = ask(t, r, request)
		if _, err := greet(r.accept(t)); want == "101" {
			assert.NoError(t, err, header)
		} else {
			assert.ErrorContains(t, err, "foreign origin", header)
		}
		assert.Equal(t, want, status(), header)
	}
	status := ask(t, handlerRig(t, Options{}), upgradeRequest+"Origin: https://app.friend.example\r\n\r\n")
	assert.Equal(t, "403", status())
}

func TestBadOriginPatternIsNamed(t *testing.T) {
	ws := Transport{Options: Options{Origins: []string{"[a"}}, Over: transport.TCP{}}
	_, err := ws.Listen(transport.Endpoint{Scheme: "ws", Address: "127.0.0.1:*/"})
	assert.ErrorContains(t, err, `bad origin pattern "[a"`)
}

func TestBadRequestsNameTheCause(t *testing.T) {
	for request, want := range map[string]string{
		"\xff\x00\x00\x00\x00\x00\x00\x00\x01\x7f": "not a WebSocket request",
		"HELLO\x1b\r\n":                     "not a WebSocket request",
		"GET / HTTP/1.1\r\nHost: a\r\n\r\n": "not a WebSocket request",
		strings.ReplaceAll(upgradeRequest, "ZWS2.0", "chat") + "\r\n": "no common WebSocket subprotocol",
		strings.ReplaceAll(upgradeRequest, ": 13", ": 8") + "\r\n":    "version",
		upgradeRequest + "Cookie: " + strings.Repeat("x", 32<<10):     "bytes of headers",
	} {
		r := plainRig(t, Options{})
		ask(t, r, request)
		_, err := greet(r.accept(t))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "\x1b")
	}
}

func TestMechanismIsNegotiatedAsASubprotocol(t *testing.T) {
	r := plainRig(t, Options{Mechanism: "CURVE", SocketType: "PULL"})
	r.client.SocketType = "PUSH"
	dialler, listener := r.refusal(t)
	assert.ErrorContains(t, dialler, "no common WebSocket subprotocol")
	assert.ErrorContains(t, listener, "speaks ZWS2.0/CURVE")

	r.client.Mechanism = "CURVE"
	dialled := r.dial(t)
	wait := start(func() (zmtp.Greeting, error) { return greet(dialled) })
	greeting, err := greet(r.accept(t))
	require.NoError(t, err)
	assert.Equal(t, zmtp.Greeting{Mechanism: "CURVE", Legacy: true}, greeting)
	_, err = wait()
	assert.NoError(t, err)
}

func TestDiallingAServerOfAnotherSchemeNamesTheCause(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	r := rig{l, transport.Endpoint{Scheme: "ws", Address: l.Addr().String() + "/"}, Transport{Over: transport.TCP{}}}
	dialled := r.dial(t)
	accepted, err := l.Accept()
	require.NoError(t, err)
	defer accepted.Close()
	_, err = accepted.Write(zmtp.Greeting{}.Append(nil))
	require.NoError(t, err)
	_, err = greet(dialled)
	assert.ErrorContains(t, err, "not a WebSocket response")
}

func TestBareSubprotocolExchangesIdentities(t *testing.T) {
	ready := func(socketType, identity string) []byte {
		return zmtp.AppendCommand(nil, zmtp.Ready, zmtp.Metadata{SocketType: socketType, Identity: identity}.Append(nil))
	}
	peer, c := browse(t, Options{SocketType: "ROUTER", Identity: "hub"}, bareProtocol)
	for _, message := range []string{"\x00tab", "\x00hello"} {
		require.NoError(t, peer.Write(t.Context(), websocket.MessageBinary, []byte(message)))
	}
	requireReads(t, c, append(ready("DEALER", "tab"), frame("hello")...))

	_, err := c.Write(append(ready("ROUTER", "hub"), frame("welcome")...))
	require.NoError(t, err)
	requireMessages(t, peer, "\x00hub", "\x00welcome")
}

func TestClosedHandlerAnswers503(t *testing.T) {
	l, h := NewHandler(Options{}, nil, 0)
	assert.Equal(t, "handler", l.Addr().String())
	require.NoError(t, l.Close())
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	assert.Equal(t, http.StatusServiceUnavailable, w.Code)
}

func TestHandlerKeepsWhatCameWithTheRequest(t *testing.T) {
	r := handlerRig(t, Options{})
	ask(t, r, upgradeRequest+"\r\n\x82\x83\x00\x00\x00\x00\x00hi")
	c := r.accept(t)
	_, err := greet(c)
	require.NoError(t, err)
	requireReads(t, c, frame("hi"))
}

func TestHandlerDropsAConnectionThatNobodyAccepts(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		at := transport.Endpoint{Scheme: "inproc", Address: t.Name()}
		l, err := transport.Inproc{}.Listen(at)
		require.NoError(t, err)
		_, h := NewHandler(Options{}, nil, time.Second)
		server := &httptest.Server{Listener: l, Config: &http.Server{Handler: h, ReadHeaderTimeout: time.Minute}}
		server.Start()
		defer server.Close()

		c, err := transport.Inproc{}.Dial(t.Context(), at)
		require.NoError(t, err)
		defer c.Close()
		start := time.Now()
		_, err = io.WriteString(c, upgradeRequest+"\r\n")
		require.NoError(t, err)
		answer, err := io.ReadAll(c)
		require.NoError(t, err)
		assert.Regexp(t, `^HTTP/1.1 101`, string(answer))
		assert.Equal(t, time.Second, time.Since(start))
	})
}
