package zws

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/skeinmq/skein/internal/duplex"
)

// echoTime is how long the answer to a peer's close frame may outlast Close.
const echoTime = 100 * time.Millisecond

// A wsConn translates between a ZMTP byte stream and WebSocket messages.
//
// Package websocket checks the upgrade and parses all that the peer sends. What
// we send is encoded here, because its writer cannot take an unfragmented
// message in parts, send an empty ping or half-close, and ends a connection
// whose pong has waited five seconds behind data.
type wsConn struct {
	duplex.Native
	duplex.Conn // the stream beneath
	options     *Options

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
