package feed_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/pattern/feed"
	"github.com/skeinmq/skein/transport"
)

// A cable is the inproc transport of one publisher or subscriber, with ways to fail.
type cable struct {
	transport.Inproc
	// A write takes perWrite, and a further perByte for each byte. They are time.Durations.
	perWrite, perByte atomic.Int64

	mu   sync.Mutex
	conn *cableConn // the latest
}

// over returns cfg, made to use c.
func (c *cable) over(cfg feed.Config) feed.Config {
	cfg.Socket.Transports = map[string]transport.Transport{"inproc": c}
	return cfg
}

func (c *cable) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	return c.plug(c.Inproc.Dial(ctx, e))
}

func (c *cable) Listen(e transport.Endpoint) (net.Listener, error) {
	l, err := c.Inproc.Listen(e)
	return cableListener{l, c}, err
}

type cableListener struct {
	net.Listener
	cable *cable
}

func (l cableListener) Accept() (net.Conn, error) { return l.cable.plug(l.Listener.Accept()) }

func (c *cable) plug(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conn = &cableConn{Conn: conn, cable: c}
	return c.conn, nil
}

// cut closes the connection. If it is silent, both sides see only that nothing comes.
func (c *cable) cut(silent bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.conn == nil:
	case silent:
		c.conn.dead.Store(true)
	default:
		_ = c.conn.Close() // it may have ended already
	}
}

type cableConn struct {
	net.Conn
	cable *cable
	dead  atomic.Bool
}

func (c *cableConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if !c.dead.Load() {
			return n, err
		} else if err != nil {
			return 0, err
		}
	}
}

func (c *cableConn) Write(p []byte) (n int, err error) {
	time.Sleep(time.Duration(c.cable.perWrite.Load()))
	if c.dead.Load() {
		return len(p), nil
	}
	for ; n < len(p) && c.cable.perByte.Load() > 0; n++ {
		time.Sleep(time.Duration(c.cable.perByte.Load()))
		if _, err := c.Conn.Write(p[n : n+1]); err != nil {
			return n, err
		}
	}
	rest, err := c.Conn.Write(p[n:])
	return n + rest, err
}
