package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
)

// wsScheme is ws://host:port/path, or wss:// if secure: ZWS 2.0 (ZeroMQ RFC 45).
// As in libzmq, a listener answers at every path.
type wsScheme struct{ secure bool }

func (s wsScheme) parse(rest string, r role) (Endpoint, error) {
	prefix := "ws://"
	if s.secure {
		prefix = "wss://"
	}
	address, path, _ := strings.Cut(rest, "/")
	if strings.HasSuffix(address, ":") && strings.HasPrefix(path, "/") {
		address = rest // a second scheme, which parseTCP names
	}
	ep, err := parseTCP(prefix, address, r)
	if err != nil {
		return Endpoint{}, err
	}
	ep.Path = "/" + path
	if _, err := url.ParseRequestURI(ep.Path); err != nil || strings.ContainsAny(path, " #") {
		return Endpoint{}, fmt.Errorf("bad path %q: write a space as %%20, # as %%23 and %% as %%25", ep.Path)
	}
	return ep, nil
}

// beneath returns the scheme that carries s, and the options for it.
func (s wsScheme) beneath(o Options) (scheme, Options) {
	if !s.secure {
		return tcp{}, o
	}
	// The configuration may be shared with an HTTP/2 server or client.
	if o.TLS == nil {
		o.TLS = new(tls.Config)
	}
	o.TLS = o.TLS.Clone()
	o.TLS.NextProtos = []string{"http/1.1"}
	return tlsScheme{}, o
}

func (s wsScheme) listen(ctx context.Context, ep Endpoint, o Options) (Listener, error) {
	if err := CheckOrigins(o.Origins); err != nil {
		return nil, err
	}
	carrier, o := s.beneath(o)
	l, err := carrier.listen(ctx, ep, o)
	if err != nil {
		return nil, err
	}
	return layered{l, func(c Conn) Conn {
		return &wsConn{Conn: c, options: &o, upgrade: (*wsConn).answerRequest}
	}}, nil
}

func (s wsScheme) dial(ctx context.Context, ep Endpoint, o Options) (Conn, error) {
	carrier, o := s.beneath(o)
	c, err := carrier.dial(ctx, ep, o)
	if err != nil {
		return nil, err
	}
	return &wsConn{Conn: c, options: &o, upgrade: func(c *wsConn) error { return c.request(ep) }}, nil
}

// echoTime is how long the answer to a peer's close frame may outlast Close.
const echoTime = 100 * time.Millisecond

// A wsConn translates between a ZMTP byte stream and WebSocket messages.
//
// Package websocket checks the upgrade and parses all that the peer sends. What
// we send is encoded here, because its writer cannot take an unfragmented
// message in parts, send an empty ping or half-close, and ends a connection
// whose pong has waited five seconds behind data.
type wsConn struct {
	Conn    // the stream beneath
	options *Options
	chain   []*x509.Certificate // what the user's HTTP server verified

	upgrade    func(*wsConn) error // nil if the user's HTTP server has done it
	upgradeErr error
	upgraded   sync.Once

	in  wsReader
	out wsWriter

	peerFinished atomic.Bool // its close frame has been read
	closed       atomic.Bool
}

func (c *wsConn) NetConn() net.Conn { return c.Conn }

// ready does the upgrade, if this is the first call.
func (c *wsConn) ready() error {
	c.upgraded.Do(func() {
		if c.upgrade != nil {
			c.in.mu.Lock()
			defer c.unlockReader()
			c.upgradeErr = c.upgrade(c)
		}
	})
	if c.closed.Load() {
		return net.ErrClosed
	}
	return c.upgradeErr
}

// begin sets up both directions after an upgrade.
func (c *wsConn) begin(ws *websocket.Conn, client bool) {
	bare := strings.EqualFold(ws.Subprotocol(), bareProtocol)
	c.in.begin(ws, c.options, client, bare)
	c.out.begin(c.Conn, c.options, client, bare)
}

func (c *wsConn) Read(p []byte) (int, error) {
	if err := c.ready(); err != nil {
		return 0, err
	}
	c.in.mu.Lock()
	defer c.unlockReader()
	n, err := c.in.read(p)
	if err == nil {
		return n, nil
	}
	c.peerFinished.Store(websocket.CloseStatus(err) != -1)
	if c.out.finished.Load() && errors.Is(err, errReset) {
		err = errHungUp // the peer closed without reading our close frame
	}
	return n, c.in.explain(err)
}

// unlockReader does for Close what it could not do while the lock was held.
func (c *wsConn) unlockReader() {
	c.in.mu.Unlock()
	if c.closed.Load() {
		c.in.tryRelease()
	}
}

func (c *wsConn) Write(p []byte) (int, error) {
	if err := c.ready(); err != nil {
		return 0, err
	}
	return c.out.write(p)
}

// CloseWrite sends a close frame and leaves the stream beneath open, since
// proxies take a half-close for the end of both directions.
func (c *wsConn) CloseWrite() error {
	if err := c.ready(); err != nil {
		return err
	}
	return c.out.finish()
}

// Close answers the peer's close frame, if it sent one. To answer any earlier
// would cut short what is being written, and without an answer a browser
// reports a failure.
func (c *wsConn) Close() error {
	if c.closed.Swap(true) {
		return net.ErrClosed
	}
	c.in.tryRelease()
	if !c.peerFinished.Load() || c.out.finished.Load() || !c.out.mu.TryLock() {
		return c.Conn.Close()
	}
	err := c.Conn.SetWriteDeadline(time.Now().Add(echoTime))
	go func() {
		defer c.out.mu.Unlock()
		_ = c.out.sendClose() // a courtesy
		_ = c.Conn.Close()
	}()
	return err
}

func (c *wsConn) SetDeadline(t time.Time) error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	return c.Conn.SetDeadline(t)
}

func (c *wsConn) SetWriteDeadline(t time.Time) error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	return c.Conn.SetWriteDeadline(t)
}

func (c *wsConn) Watch(heard func(pinged bool), holding func(bytes int) error) {
	c.in.heard, c.in.holding = heard, holding
}

// Ping has no payload, because libzmq's pongs echo none.
func (c *wsConn) Ping() { c.out.owe(func(d *debts) { d.ping = true }) }

// onPing returns false so that package websocket leaves the answer to us.
func (c *wsConn) onPing(_ context.Context, payload []byte) bool {
	c.out.owe(func(d *debts) { d.pong, d.payload = true, append(d.payload[:0], payload...) })
	c.in.hear(true)
	return false
}

func (c *wsConn) onPong(context.Context, []byte) { c.in.hear(false) }
