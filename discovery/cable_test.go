package discovery

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

// A cable is all that joins a member, and its node, to the others. While it is
// cut, packets vanish and no connection opens, in either direction.
type cable struct {
	down  atomic.Bool
	mu    sync.Mutex
	conns []net.Conn
}

var errCut = errors.New("the cable is cut")

func (c *cable) mend() { c.down.Store(false) }

func (c *cable) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down.Store(true)
	for _, conn := range c.conns {
		_ = conn.Close()
	}
	c.conns = nil
}

func (c *cable) carry(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down.Load() {
		return nil, errors.Join(errCut, conn.Close())
	}
	c.conns = append(c.conns, conn)
	return conn, nil
}

func (c *cable) dial(ctx context.Context, network, address string) (net.Conn, error) {
	return c.carry(new(net.Dialer).DialContext(ctx, network, address))
}

// relay passes l's connections to a node's endpoint, until the process ends.
func (c *cable) relay(l net.Listener, endpoint string) {
	for {
		outer, err := c.carry(l.Accept())
		if err != nil {
			continue
		}
		inner, err := c.dial(context.Background(), "tcp", strings.TrimPrefix(endpoint, "tcp://"))
		if err != nil {
			_ = outer.Close()
			continue
		}
		for from, to := range map[net.Conn]net.Conn{inner: outer, outer: inner} {
			go func() {
				defer to.Close()
				_, _ = io.Copy(to, from)
			}()
		}
	}
}

type cabledTransport struct {
	*gossipTransport
	cable   *cable
	packets chan *memberlist.Packet
	streams chan net.Conn
}

func (c *cable) tap(inner *gossipTransport) memberlist.Transport {
	t := &cabledTransport{inner, c, make(chan *memberlist.Packet, 1024), make(chan net.Conn, maxAcceptedConns)}
	inner.running.Go(func() {
		for {
			select {
			case p := <-inner.PacketCh():
				if !c.down.Load() && len(t.packets) < cap(t.packets) {
					t.packets <- p
				}
			case conn := <-inner.StreamCh():
				if conn, err := c.carry(conn, nil); err == nil {
					t.streams <- conn
				}
			case <-inner.ctx.Done():
				return
			}
		}
	})
	return t
}

func (t *cabledTransport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *cabledTransport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *cabledTransport) WriteToAddress(b []byte, to memberlist.Address) (time.Time, error) {
	if t.cable.down.Load() {
		return time.Now(), nil
	}
	return t.gossipTransport.WriteToAddress(b, to)
}

func (t *cabledTransport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	return t.cable.carry(t.gossipTransport.DialAddressTimeout(to, timeout))
}
