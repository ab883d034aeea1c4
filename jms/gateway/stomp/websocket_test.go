package stomp

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
)

// browse connects as a page of the listener's own host.
func browse(t *testing.T, l *Listener, subprotocols ...string) *websocket.Conn {
	options := &websocket.DialOptions{Subprotocols: subprotocols, HTTPHeader: http.Header{"Origin": {"http://" + address(l)}}}
	ws, _, err := websocket.Dial(soon(t), "ws://"+address(l), options) //nolint:bodyclose // Dial does
	require.NoError(t, err)
	t.Cleanup(func() { _ = ws.CloseNow() })
	return ws
}

func TestAFrameMaySpanWebSocketMessages(t *testing.T) {
	ws := browse(t, listen(t, jms.Config{}, Config{}), "v10.stomp", "v12.stomp")
	assert.Equal(t, "v12.stomp", ws.Subprotocol())
	for _, part := range []string{"CON", "", "NECT\n\n\x00SEND\ndestination:/queue/a\nrec", "eipt:r\n\n\x00"} {
		require.NoError(t, ws.Write(soon(t), websocket.MessageText, []byte(part)))
	}
	for _, want := range []string{"CONNECTED", "RECEIPT"} {
		kind, message, err := ws.Read(soon(t))
		require.NoError(t, err)
		assert.Equal(t, websocket.MessageText, kind)
		assert.Regexp(t, "^"+want+"\n[^\x00]*\x00\n?$", string(message))
	}
	ws.CloseRead(soon(t))
	assert.NoError(t, ws.Ping(soon(t)))
}

func TestAWebSocketIsClosedInGoodOrderFromEitherSide(t *testing.T) {
	l := listen(t, jms.Config{}, Config{})
	login := func() (*websocket.Conn, *typist) {
		ws := browse(t, l)
		return ws, typeOn(t, websocket.NetConn(soon(t), ws, websocket.MessageText)).login("")
	}
	ws, _ := login()
	assert.NoError(t, ws.Close(websocket.StatusGoingAway, ""))

	ws, c := login()
	c.do("DISCONNECT")
	_, _, err := ws.Read(soon(t))
	assert.Equal(t, websocket.StatusNormalClosure, websocket.CloseStatus(err))
	assert.Zero(t, l.Stats().Errors)
}

func TestAWebSocketThatEndsBeforeLoginGetsOnlyAClose(t *testing.T) {
	const (
		request = "GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
			"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"
		noMask = "\x00\x00\x00\x00"
	)
	l := listen(t, jms.Config{}, Config{})
	for name, c := range map[string]struct{ sent, want string }{
		"a normal close":     {"\x88\x82" + noMask + "\x03\xe8", "\x88\x02\x03\xe8"},
		"a status of 4000":   {"\x88\x82" + noMask + "\x0f\xa0", "\x88\x02\x0f\xa0"},
		"a reserved bit set": {"\xc1\x80" + noMask, "\x88\x02\x03\xea"},
	} {
		conn, err := net.Dial("tcp", address(l))
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(10*time.Second)))
		_, err = io.WriteString(conn, request+c.sent)
		require.NoError(t, err)
		response, err := io.ReadAll(conn)
		assert.NoError(t, err, name)
		_, frames, _ := strings.Cut(string(response), "\r\n\r\n")
		assert.Equal(t, c.want, frames, name)
		require.NoError(t, conn.Close())
	}
}
