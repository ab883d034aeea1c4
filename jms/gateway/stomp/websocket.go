package stomp

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"unicode/utf8"

	"github.com/skeinmq/skein/internal/websocket"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
)

// subprotocols are optional, since STOMP agrees on its version itself.
var subprotocols = []string{"v12.stomp", "v11.stomp", "v10.stomp"}

// upgrade turns the connection into a WebSocket, if the client starts with an HTTP request. No
// STOMP command starts with the G of GET.
func (c *conn) upgrade() error {
	if first, err := c.In.Peek(1); err != nil || first[0] != 'G' {
		return err
	}
	policy := websocket.Policy{Subprotocols: subprotocols, SubprotocolOptional: true, Origins: c.listener.cfg.Origins}
	if c.listener.cfg.Authorize == nil {
		// A web page may always connect to its own host, and an attacker can point any host
		// name at this machine. So with no logins, trust only a literal host.
		policy.TrustHost = isLiteral
	}
	ws, err := websocket.Accept(c.In, c.out, policy)
	if err != nil {
		return err
	}
	c.use(&webSocketBytes{ws: ws, beneath: c.out})
	return nil
}

// isLiteral reports whether a Host header is an IP address or localhost, so that no name
// server has a say in where it leads.
func isLiteral(header string) bool {
	host, _, err := net.SplitHostPort(header)
	_, notIP := netip.ParseAddr(host)
	return err == nil && (notIP == nil || strings.EqualFold(host, "localhost"))
}

// A webSocketBytes reads WebSocket messages as one byte stream, because clients may split a
// STOMP frame over several messages. It writes each frame as one message.
type webSocketBytes struct {
	ws      *websocket.Conn
	beneath io.Writer
	err     error // that ended reading
}

func (s *webSocketBytes) Read(p []byte) (n int, _ error) {
	for n == 0 && s.err == nil && len(p) > 0 {
		n, s.err = s.ws.Read(p)
		if errors.Is(s.err, io.EOF) {
			_, _, s.err = s.ws.Next()
		}
	}
	return n, s.err
}

// Write fails once the client has closed the WebSocket or broken its protocol: that
// client waits only for the close frame.
func (s *webSocketBytes) Write(p []byte) (int, error) {
	if s.ws.OwesClose() {
		return 0, net.ErrClosed
	}
	kind := websocket.Binary
	if utf8.Valid(p) {
		kind = websocket.Text
	}
	return len(p), s.ws.WriteMessage(kind, p)
}

// CloseWrite also ends the connection beneath, which a browser waits for.
func (s *webSocketBytes) CloseWrite() error {
	return errors.Join(s.ws.CloseWrite(), server.CloseWrite(s.beneath))
}
