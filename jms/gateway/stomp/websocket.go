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

// upgrade turns the line into a WebSocket, if the client starts with an HTTP
// request. No STOMP command starts with a G.
func (c *conn) upgrade() error {
	if first, err := c.In.Peek(1); err != nil || first[0] != 'G' {
		return err
	}
	policy := websocket.Policy{Subprotocols: subprotocols, SubprotocolOptional: true, Origins: c.listener.cfg.Origins}
	if c.listener.cfg.Authorize == nil {
		// A page may always reach its own host, and any name can be pointed here.
		policy.TrustHost = isLiteral
	}
	ws, err := websocket.Accept(c.In, c.out, policy)
	if err != nil {
		return err
	}
	c.use(&webStream{ws: ws, beneath: c.out})
	return nil
}

// isLiteral reports whether no name server has a say in where a Host header leads.
func isLiteral(header string) bool {
	host, _, err := net.SplitHostPort(header)
	_, notIP := netip.ParseAddr(host)
	return err == nil && (notIP == nil || strings.EqualFold(host, "localhost"))
}

// A webStream reads WebSocket messages as one stream, since clients may split a
// frame, and writes each frame as one message.
type webStream struct {
	ws      *websocket.Conn
	beneath io.Writer
	err     error // that ended reading
}

func (s *webStream) Read(p []byte) (n int, _ error) {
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
func (s *webStream) Write(p []byte) (int, error) {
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
func (s *webStream) CloseWrite() error {
	return errors.Join(s.ws.CloseWrite(), server.CloseWrite(s.beneath))
}
