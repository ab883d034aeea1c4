package zws

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/coder/websocket"

	"github.com/skeinmq/skein/transport"
)

const (
	// maxHeaderSize bounds an HTTP request or response, with room for cookies.
	maxHeaderSize = 32 << 10

	// bareProtocol has no ZMTP handshake: each side just sends its identity.
	bareProtocol = "ZWS2.0"
)

func (o *Options) mechanism() string { return cmp.Or(o.Mechanism, "NULL") }

// subprotocols returns those that fit o, the best first.
func (o *Options) subprotocols() []string {
	named := bareProtocol + "/" + o.mechanism()
	if o.mechanism() == "NULL" && presumedPartner[o.SocketType] != "" {
		return []string{named, bareProtocol}
	}
	return []string{named}
}

// CheckOrigins refuses a pattern of hosts that is malformed.
func CheckOrigins(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("bad origin pattern %q: write a host such as app.example.com or *.example.com", pattern)
		}
	}
	return nil
}

// readHead reads an HTTP request or response with parse, and leaves what
// follows it to c's reader. It fails at a first byte that is not HTTP, since
// other protocols may never send a line.
func (c *wsConn) readHead(what string, parse func(*bufio.Reader) error) error {
	limited := &io.LimitedReader{R: c.Conn, N: maxHeaderSize}
	wire := &c.in.wire
	wire.open(limited, &c.in)
	first, err := wire.buf.Peek(1)
	if err != nil {
		return err
	}
	if first[0] < 'A' || first[0] > 'Z' {
		return fmt.Errorf("not a WebSocket %s: it starts with %+q, so check that both sides use the same scheme", what, first)
	}
	switch err := parse(wire.buf); {
	case err == nil:
		limited.N = math.MaxInt64
		return nil
	case limited.N == 0:
		return fmt.Errorf("the WebSocket %s has more than %d bytes of headers", what, maxHeaderSize)
	case wire.err != nil:
		return wire.err
	default:
		return fmt.Errorf("not a WebSocket %s: %+.200q", what, err.Error())
	}
}

// answerRequest is the upgrade of a listener that has no HTTP server.
func (c *wsConn) answerRequest() error {
	var r *http.Request
	err := c.readHead("request", func(buf *bufio.Reader) (err error) {
		r, err = http.ReadRequest(buf)
		return err
	})
	if err != nil {
		return err
	}
	w := &response{header: http.Header{}}
	err = c.accept(w, r, func() error { return w.send(c.Conn) })
	if err != nil && w.status >= http.StatusBadRequest {
		_ = w.send(c.Conn) // the refusal matters more than whether it arrives
	}
	return err
}

// accept upgrades r or refuses it, through w. It calls hijack to send the
// response that agrees, and to open c's wire if that is not yet open.
func (c *wsConn) accept(w http.ResponseWriter, r *http.Request, hijack func() error) error {
	ours := c.options.subprotocols()
	offered := strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ",")
	var err error
	switch {
	case r.Header.Get("Upgrade") == "":
		err = errors.New("not a WebSocket request: it has no Upgrade header")
	case !offersAny(offered, ours):
		err = fmt.Errorf("no common WebSocket subprotocol: the peer offers %+.100q, and this socket speaks %s", offered, strings.Join(ours, " or "))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return err
	}
	h := &hijacker{ResponseWriter: w, hijack: hijack, conn: wireConn{c, &c.in.wire}}
	ws, err := websocket.Accept(h, r, &websocket.AcceptOptions{
		Subprotocols:   ours,
		OriginPatterns: c.options.Origins,
		OnPingReceived: c.onPing,
		OnPongReceived: c.onPong,
	})
	switch {
	case h.status == http.StatusForbidden:
		return fmt.Errorf("foreign origin %+.100q: add its host to the allowed origins to admit it", r.Header.Get("Origin"))
	case err != nil:
		return err
	}
	c.begin(ws, false)
	return nil
}

func offersAny(offered string, ours []string) bool {
	for offer := range strings.SplitSeq(offered, ",") {
		if slices.ContainsFunc(ours, func(p string) bool { return strings.EqualFold(p, strings.TrimSpace(offer)) }) {
			return true
		}
	}
	return false
}

// A hijacker gives package websocket our wire in place of the connection.
type hijacker struct {
	http.ResponseWriter
	hijack func() error
	conn   net.Conn
	status int
}

func (h *hijacker) WriteHeader(status int) {
	h.status = status
	h.ResponseWriter.WriteHeader(status)
}

func (h *hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	const size = 256 // the wire has the real buffer
	return h.conn, bufio.NewReadWriter(bufio.NewReaderSize(h.conn, size), bufio.NewWriterSize(h.conn, size)), h.hijack()
}

// A response is an http.ResponseWriter that keeps what it is given.
type response struct {
	status int
	header http.Header
	body   bytes.Buffer
}

func (r *response) Header() http.Header         { return r.header }
func (r *response) WriteHeader(status int)      { r.status = status }
func (r *response) Write(p []byte) (int, error) { return r.body.Write(p) }

func (r *response) send(w io.Writer) error {
	if r.status != http.StatusSwitchingProtocols {
		r.header.Set("Connection", "close")
	}
	buf := bufio.NewWriter(w) // keeps the first error for Flush
	fmt.Fprintf(buf, "HTTP/1.1 %d %s\r\n", r.status, http.StatusText(r.status))
	_ = r.header.Write(buf)
	fmt.Fprintf(buf, "\r\n%s", &r.body)
	return buf.Flush()
}

// request is the upgrade of a dialled connection.
func (c *wsConn) request(scheme string, at transport.Parts) error {
	ours := c.options.subprotocols()
	target := (&url.URL{Scheme: scheme, Host: at.HostPort()}).String() + at.Path
	exchange := &exchange{conn: c}
	//nolint:bodyclose // the body is the connection, and Dial takes it
	ws, _, err := websocket.Dial(context.Background(), target, &websocket.DialOptions{
		HTTPClient:     &http.Client{Transport: exchange},
		Subprotocols:   ours,
		OnPingReceived: c.onPing,
		OnPongReceived: c.onPong,
	})
	if err != nil {
		return cmp.Or(exchange.err, err)
	}
	c.begin(ws, true)
	if ws.Subprotocol() == "" {
		return fmt.Errorf("no common WebSocket subprotocol: the server does not speak %s", strings.Join(ours, " or "))
	}
	return nil
}

// An exchange is an http.RoundTripper for one upgrade on an open connection.
type exchange struct {
	conn *wsConn
	err  error // as it was before packages http and websocket wrapped it
}

func (e *exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	if e.err = r.Write(e.conn.Conn); e.err != nil {
		return nil, e.err
	}
	var resp *http.Response
	e.err = e.conn.readHead("response", func(buf *bufio.Reader) (err error) {
		resp, err = http.ReadResponse(buf, r) //nolint:bodyclose // the connection's owner closes it
		return err
	})
	if e.err != nil {
		return nil, e.err
	}
	wire := &e.conn.in.wire
	if resp.StatusCode != http.StatusSwitchingProtocols {
		// Only what came with the head, since the rest may never come.
		reason, _ := wire.buf.Peek(wire.buf.Buffered())
		e.err = fmt.Errorf("the server refused the WebSocket upgrade with %+.50q: %+.200q", resp.Status, bytes.TrimSpace(reason))
		return nil, e.err
	}
	resp.Body = wire
	return resp, nil
}
