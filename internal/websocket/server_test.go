package websocket

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	library "github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// request has the key of the standard's example, and lacks the blank line that ends it.
const request = "GET /chat HTTP/1.1\r\nHost: here.example\r\nUpgrade: WebSocket\r\nConnection: keep-alive, Upgrade\r\n" +
	"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Protocol: old, NEW\r\nSec-WebSocket-Version: 13\r\n"

var anySubprotocol = Policy{SubprotocolOptional: true}

func accept(input string, p Policy) (_ *Conn, response string, _ error) {
	var out bytes.Buffer
	c, err := Accept(bufio.NewReader(strings.NewReader(input)), &out, p)
	return c, out.String(), err
}

func TestAcceptChoosesItsBestSubprotocolAndKeepsWhatFollows(t *testing.T) {
	c, response, err := accept(request+"\r\n\x82\x82"+noMask+"hi", Policy{Subprotocols: []string{"newest", "new", "old"}})
	require.NoError(t, err)
	assert.Equal(t, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nSec-Websocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"+
		"Sec-Websocket-Protocol: NEW\r\nUpgrade: websocket\r\n\r\n", response)
	assert.Equal(t, "new", c.Subprotocol())
	messages, _ := readAll(c)
	assert.Equal(t, []string{"hi"}, messages)

	_, response, err = accept(request+"\r\n", Policy{Subprotocols: []string{"other"}, SubprotocolOptional: true})
	require.NoError(t, err)
	assert.NotContains(t, response, "Protocol:")
}

func TestAMalformedRequestIsToldWhy(t *testing.T) {
	for _, change := range []struct{ from, to, want string }{
		{"GET", "PUT", "must be a GET"},
		{"HTTP/1.1", "HTTP/1.0", "must be a GET"},
		{"keep-alive, Upgrade", "keep-alive", "needs the headers"},
		{"Host: here.example\r\n", "", "needs a Host"},
		{"here.example", "", "needs a Host"},
		{": 13", ": 8", "version"},
		{"ZQ==", "", "16 bytes"},
		{"Host:", "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nHost:", "needs one"},
	} {
		_, response, err := accept(strings.Replace(request, change.from, change.to, 1)+"\r\n", anySubprotocol)
		assert.ErrorContains(t, err, change.want)
		assert.Regexp(t, "(?s)^HTTP/1.1 400 .*"+change.want, response)
	}
}

func TestAPageIsAdmittedByItsOwnHostOrAPattern(t *testing.T) {
	p := Policy{Origins: []string{"*.Friend.example", "https://secure.example"}}
	for origin, want := range map[string]bool{
		"http://HERE.example": true, "http://a.friend.example": true, "https://secure.example": true,
		"http://here.example:81": false, "http://friend.example": false, "http://secure.example": false, "null": false, "%": false,
	} {
		assert.Equal(t, want, p.admits(origin, "here.example"), origin)
	}
	assert.False(t, p.admits("null", ""), "with no Host")
	p.TrustHost = func(string) bool { return false }
	assert.False(t, p.admits("http://here.example", "here.example"))
}

func TestHijackSaysWhenTheServerCannot(t *testing.T) {
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(request + "\r\n")))
	require.NoError(t, err)
	w := httptest.NewRecorder()
	_, err = Hijack(renewing{w}, r, anySubprotocol, nil)
	assert.ErrorIs(t, err, http.ErrNotSupported)
	assert.Equal(t, http.StatusNotImplemented, w.Code)
	assert.Empty(t, w.Header().Get("Upgrade"))
}

// A renewing writer is middleware that sets a cookie, which names the status, at the
// last moment.
type renewing struct{ http.ResponseWriter }

func (w renewing) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w renewing) WriteHeader(status int) {
	w.Header().Set("Set-Cookie", "status="+strconv.Itoa(status))
	w.ResponseWriter.WriteHeader(status)
}

// A lazy writer holds the status back, as Gin's does.
type lazy struct {
	http.ResponseWriter
	status int
}

func (w *lazy) Unwrap() http.ResponseWriter { return w.ResponseWriter }
func (w *lazy) WriteHeader(status int)      { w.status = status }
func (w *lazy) WriteHeaderNow()             { w.ResponseWriter.WriteHeader(w.status) }

func TestMiddlewareSeesTheUpgrade(t *testing.T) {
	for name, wrap := range map[string]func(http.ResponseWriter) http.ResponseWriter{
		"over the server's writer": func(w http.ResponseWriter) http.ResponseWriter { return renewing{w} },
		"over a lazy writer":       func(w http.ResponseWriter) http.ResponseWriter { return renewing{&lazy{ResponseWriter: w}} },
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				var conn net.Conn
				c, err := Hijack(wrap(w), r, anySubprotocol, func(hijacked net.Conn) io.ReadWriter { conn = hijacked; return conn })
				if assert.NoError(t, err) {
					defer conn.Close()
					assert.NoError(t, c.WriteMessage(Text, []byte("hello")))
				}
			}))
			defer server.Close()
			peer, response, err := library.Dial(t.Context(), server.URL, nil) //nolint:bodyclose // Dial takes the body
			require.NoError(t, err)
			defer func() { _ = peer.CloseNow() }()
			assert.Equal(t, "status=101", response.Header.Get("Set-Cookie"))
			_, got, err := peer.Read(t.Context())
			require.NoError(t, err)
			assert.Equal(t, "hello", string(got))
		})
	}
}

// sizes lie on both sides of each change in a header's length, and of messagePart.
var sizes = []int{0, 1, 125, 126, 65535, 65536, 65537, 200_001}

func text(size int) []byte { return bytes.Repeat([]byte("0123456"), size)[:size] }

func TestAnotherLibrarysClientIsServed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "a=b")
		var conn net.Conn
		c, err := Hijack(w, r, anySubprotocol, func(hijacked net.Conn) io.ReadWriter { conn = hijacked; return conn })
		if !assert.NoError(t, err) {
			return
		}
		defer conn.Close()
		for {
			kind, _, err := c.Next()
			if err != nil {
				assert.NoError(t, c.CloseWrite())
				return
			}
			message, _ := io.ReadAll(c)
			assert.NoError(t, c.WriteMessage(kind, message))
		}
	}))
	defer server.Close()
	peer, response, err := library.Dial(t.Context(), server.URL, nil) //nolint:bodyclose // Dial takes the body
	require.NoError(t, err)
	assert.Equal(t, "a=b", response.Header.Get("Set-Cookie"))
	peer.SetReadLimit(-1)
	for _, size := range sizes {
		fragments, err := peer.Writer(t.Context(), library.MessageText)
		require.NoError(t, err)
		_, err = fragments.Write(text(size))
		require.NoError(t, err)
		require.NoError(t, fragments.Close())
		kind, got, err := peer.Read(t.Context())
		require.NoError(t, err)
		assert.Equal(t, library.MessageText, kind)
		assert.True(t, bytes.Equal(text(size), got), size)
	}
	assert.NoError(t, peer.Close(4000, "done"))
}

func FuzzAccept(f *testing.F) {
	f.Add(request + "\r\n")
	f.Add(request + "Origin: https://a.example\r\n\r\n")
	f.Fuzz(func(t *testing.T, input string) {
		_, response, err := accept(input, Policy{Subprotocols: []string{"new"}, Origins: []string{"*.example"}})
		require.Equal(t, err == nil, strings.HasPrefix(response, "HTTP/1.1 101 "))
	})
}
