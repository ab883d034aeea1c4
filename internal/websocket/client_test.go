package websocket

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	library "github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnotherLibrarysServerIsReached(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/a%20b?c=d", r.RequestURI)
		peer, err := library.Accept(w, r, &library.AcceptOptions{Subprotocols: []string{"old"}})
		if !assert.NoError(t, err) {
			return
		}
		peer.SetReadLimit(-1)
		for {
			kind, message, err := peer.Read(t.Context())
			if err != nil {
				return
			}
			assert.NoError(t, peer.Write(t.Context(), kind, message))
		}
	}))
	defer server.Close()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	c, err := Request(bufio.NewReader(conn), conn, "ws://"+conn.RemoteAddr().String()+"/a%20b?c=d", []string{"new", "old"})
	require.NoError(t, err)
	assert.Equal(t, "old", c.Subprotocol())

	var pongs int
	c.OnControl = func(bool) { pongs++ }
	c.Ping()
	for _, size := range sizes {
		require.NoError(t, c.WriteMessage(Binary, text(size)))
		_, _, err := c.Next()
		require.NoError(t, err)
		got, err := io.ReadAll(c)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(text(size), got), size)
	}
	assert.Equal(t, 1, pongs)
	require.NoError(t, c.CloseWrite())
	_, _, err = c.Next()
	assert.Equal(t, io.EOF, err)
}

const agreement = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
	"Sec-WebSocket-Accept: KEY\r\nSec-WebSocket-Protocol: new\r\n\r\n"

// A cannedServer gives its response, with KEY replaced by the answer to the client's key.
type cannedServer struct {
	response string
	request  bytes.Buffer
	output   io.Reader
}

func (s *cannedServer) Read(p []byte) (int, error) {
	if s.output == nil {
		r, err := http.ReadRequest(bufio.NewReader(&s.request))
		if err != nil {
			return 0, err
		}
		s.output = strings.NewReader(strings.Replace(s.response, "KEY", acceptKey(r.Header.Get(keyHeader)), 1))
	}
	return s.output.Read(p)
}

func requestOf(response string) (*Conn, error) {
	s := &cannedServer{response: response}
	return Request(bufio.NewReader(s), &s.request, "ws://here.example/", []string{"new"})
}

func TestAWrongResponseIsNamed(t *testing.T) {
	_, err := requestOf(agreement)
	require.NoError(t, err)
	for _, change := range []struct{ from, to, want string }{
		{agreement, "HTTP/1.1 403 Forbidden\r\n\r\ngo away", `"403 Forbidden": "go away"`},
		{"KEY", "other", "header is wrong"},
		{"Upgrade: websocket", "Upgrade: h2c", "header is wrong"},
		{"Protocol: new", "Protocol: old", "does not speak new"},
		{"Sec-WebSocket-Protocol: new\r\n", "", "does not speak new"},
		{"\r\n\r\n", "\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n", "extension"},
		{"KEY", strings.Repeat("x", maxHeadSize), "bytes of headers"},
		{"\r\n\r\n", "", "EOF"},
	} {
		_, err := requestOf(strings.Replace(agreement, change.from, change.to, 1))
		assert.ErrorContains(t, err, change.want)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(agreement)
	f.Add("HTTP/1.1 403 Forbidden\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na")
	f.Fuzz(func(t *testing.T, response string) {
		if c, err := requestOf(response); err == nil {
			require.Contains(t, response, "KEY")
			require.Equal(t, "new", c.Subprotocol())
		}
	})
}
