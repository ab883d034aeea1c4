package stomp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// maxRequest bounds an HTTP request, with room for cookies.
const maxRequest = 32 << 10

// upgrade turns the wire into a WebSocket, if the client starts with an HTTP
// request. No STOMP command starts with a G.
func (c *conn) upgrade() error {
	if first, err := c.In.Peek(1); err != nil || first[0] != 'G' {
		return err
	}
	limited := &io.LimitedReader{R: c.In, N: maxRequest}
	in := bufio.NewReader(limited)
	r, err := http.ReadRequest(in)
	if err != nil {
		return fmt.Errorf("not a WebSocket request: %w", err)
	}
	limited.N = math.MaxInt64
	if c.listener.cfg.Authorize == nil && !isLiteral(r.Host) {
		// A page may always reach its own host, and any name can be pointed here.
		r.Host = "/" // which is no origin's, not even that of "null"
	}
	w := &response{Response: http.Response{ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{}}, conn: layered{c.raw, in, c.out}}
	ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols: []string{"v12.stomp", "v11.stomp", "v10.stomp"}, OriginPatterns: c.listener.cfg.Origins,
	})
	if err != nil {
		w.Close, w.Body = true, io.NopCloser(&w.text)
		_ = w.Response.Write(w.conn) // the refusal matters more than whether it arrives
		if w.StatusCode == http.StatusForbidden {
			err = fmt.Errorf("foreign origin %+.100q: add its host to the allowed origins to admit it", r.Header.Get("Origin"))
		}
		return err
	}
	ws.SetReadLimit(-1) // the frames have their own
	c.use(&webStream{ws: ws})
	return nil
}

// isLiteral reports whether no name server has a say in where a Host header leads.
func isLiteral(header string) bool {
	host, _, err := net.SplitHostPort(header)
	_, notIP := netip.ParseAddr(host)
	return err == nil && (notIP == nil || strings.EqualFold(host, "localhost"))
}

// A layered is a connection whose bytes go through TLS, or a buffer.
type layered struct {
	net.Conn
	in  io.Reader
	out io.Writer
}

func (l layered) Read(p []byte) (int, error)  { return l.in.Read(p) }
func (l layered) Write(p []byte) (int, error) { return l.out.Write(p) }

// A response is the http.ResponseWriter of one upgrade.
type response struct {
	http.Response
	text bytes.Buffer
	conn net.Conn
}

func (r *response) Header() http.Header         { return r.Response.Header }
func (r *response) WriteHeader(status int)      { r.StatusCode = status }
func (r *response) Write(p []byte) (int, error) { return r.text.Write(p) }

func (r *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return r.conn, bufio.NewReadWriter(bufio.NewReader(r.conn), bufio.NewWriter(r.conn)), r.Response.Write(r.conn)
}

// A webStream reads WebSocket messages as one stream, since clients may split a
// frame, and writes each frame as one message.
type webStream struct {
	ws      *websocket.Conn
	message io.Reader
}

func (s *webStream) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if s.message == nil {
			if _, s.message, err = s.ws.Reader(context.Background()); err != nil {
				return 0, err
			}
		}
		if n, err = s.message.Read(p); err == io.EOF { //nolint:errorlint // a wrapped one is the connection's
			s.message, err = nil, nil
		}
	}
	return n, err
}

func (s *webStream) Write(p []byte) (int, error) {
	kind := websocket.MessageBinary
	if utf8.Valid(p) {
		kind = websocket.MessageText
	}
	return len(p), s.ws.Write(context.Background(), kind, p)
}

func (s *webStream) CloseWrite() error {
	return errors.Join(s.ws.Close(websocket.StatusNormalClosure, ""), s.ws.CloseNow())
}
