package zws

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/websocket"
)

// answerTime is how long the writing of a close frame may outlast Close.
const answerTime = 100 * time.Millisecond

// A conn translates between a ZMTP byte stream and WebSocket messages.
type conn struct {
	duplex.Adapted
	duplex.Conn // the stream beneath
	options     *Options

	upgrade    func() (*websocket.Conn, error)
	upgraded   sync.Once
	upgradeErr error
	ws         atomic.Pointer[websocket.Conn] // nil until the upgrade has succeeded

	readMu  sync.Mutex
	in      reader
	writeMu sync.Mutex
	out     writer

	closed atomic.Bool
}

func (c *conn) NetConn() net.Conn { return c.Conn }

// ready does the upgrade, if this is the first call.
func (c *conn) ready() error {
	c.upgraded.Do(func() {
		ws, err := c.upgrade()
		if err != nil {
			c.upgradeErr = err
			return
		}
		c.in, c.out = newReader(ws, c.options), newWriter(ws, c.options)
		c.ws.Store(ws)
	})
	if c.closed.Load() {
		return net.ErrClosed
	}
	return c.upgradeErr
}

func (c *conn) Read(p []byte) (int, error) {
	if err := c.ready(); err != nil {
		return 0, err
	}
	defer c.releaseIfClosed()
	c.readMu.Lock()
	defer c.readMu.Unlock()
	return c.in.read(p)
}

// releaseIfClosed frees a gathered message once the connection is closed, since the socket
// then no longer counts its memory. If a Read is under way, that Read calls releaseIfClosed
// again when it ends.
func (c *conn) releaseIfClosed() {
	if c.closed.Load() && c.ws.Load() != nil && c.readMu.TryLock() {
		c.in.gathered.blocks, c.in.err = nil, net.ErrClosed
		c.readMu.Unlock()
	}
}

func (c *conn) Write(p []byte) (int, error) {
	if err := c.ready(); err != nil {
		return 0, err
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	return c.out.write(p)
}

// CloseWrite sends a close frame and leaves the stream beneath open, since
// proxies take a half-close for the end of both directions.
func (c *conn) CloseWrite() error {
	if err := c.ready(); err != nil {
		return err
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	return c.ws.Load().CloseWrite()
}

// Close closes the connection. If the peer has sent a close frame or has broken the
// protocol, Close first answers with a close frame, unless a write is under way. It does
// not wait for the answer to be written.
func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return net.ErrClosed
	}
	c.releaseIfClosed()
	ws := c.ws.Load()
	if ws == nil || !ws.OwesClose() || !c.writeMu.TryLock() {
		return c.Conn.Close()
	}
	err := c.Conn.SetWriteDeadline(time.Now().Add(answerTime))
	go func() {
		defer c.writeMu.Unlock()
		_ = ws.CloseWrite() // a courtesy
		_ = c.Conn.Close()
	}()
	return err
}

func (c *conn) SetDeadline(t time.Time) error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	return c.Conn.SetDeadline(t)
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	return c.Conn.SetWriteDeadline(t)
}

func (c *conn) Watch(onActivity func(pinged bool), onMemory func(bytes int) error) {
	c.ws.Load().OnControl, c.in.onActivity, c.in.gathered.onMemory = onActivity, onActivity, onMemory
}

func (c *conn) Ping() { c.ws.Load().Ping() }
