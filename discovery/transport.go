package discovery

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/skeinmq/skein/internal/descriptor"
	"github.com/skeinmq/skein/internal/ratelog"
)

// maxAcceptedConns bounds the TCP connections that other members have open to this one.
const maxAcceptedConns = 256

// A gossipTransport wraps memberlist's own transport so that its TCP connections can be closed.
// Otherwise a connection to a silent member would outlast Close until it timed out.
type gossipTransport struct {
	*memberlist.NetTransport
	accepted chan net.Conn
	ctx      context.Context
	// closeConns closes every TCP connection, now and from now on. UDP packets are still sent.
	closeConns context.CancelFunc
	done       chan struct{}
	once       sync.Once
	running    sync.WaitGroup
}

// listen binds the address in conf, and fills in a port that was left open.
func listen(conf *memberlist.Config, log *slog.Logger) (*gossipTransport, error) {
	bind := &memberlist.NetTransportConfig{BindAddrs: []string{conf.BindAddr}, BindPort: conf.BindPort, Logger: conf.Logger}
	inner, err := memberlist.NewNetTransport(bind)
	// A port that is free for TCP may be taken for UDP.
	for tries := 10; err != nil && conf.BindPort == 0 && tries > 0; tries-- {
		inner, err = memberlist.NewNetTransport(bind)
	}
	if err != nil {
		return nil, fmt.Errorf("gossip: %w", err)
	}
	conf.BindPort = inner.GetAutoBindPort()
	conf.AdvertisePort = cmp.Or(conf.AdvertisePort, conf.BindPort)

	t := &gossipTransport{NetTransport: inner, accepted: make(chan net.Conn), done: make(chan struct{})}
	t.ctx, t.closeConns = context.WithCancel(context.Background())
	t.running.Go(func() { t.accept(log) })
	return t, nil
}

func (t *gossipTransport) accept(log *slog.Logger) {
	var refusals ratelog.Limiter
	open := make(chan struct{}, maxAcceptedConns)
	for {
		var conn net.Conn
		select {
		case conn = <-t.NetTransport.StreamCh():
		case <-t.done:
			return
		}
		err := descriptor.AdmitControl(conn)
		if len(open) == maxAcceptedConns {
			err = fmt.Errorf("%d connections are open", maxAcceptedConns)
		}
		if err != nil {
			refusals.Warn(log, "refused a gossip connection", "address", conn.RemoteAddr(), "cause", err)
			_ = conn.Close()
			continue
		}
		open <- struct{}{}
		select {
		case t.accepted <- t.track(conn, func() { <-open }):
		case <-t.ctx.Done():
		}
	}
}

func (t *gossipTransport) StreamCh() <-chan net.Conn { return t.accepted }

func (t *gossipTransport) DialAddressTimeout(a memberlist.Address, timeout time.Duration) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(t.ctx, "tcp", a.Addr)
	if err != nil {
		return nil, err
	}
	// memberlist sets no deadline for sending a record.
	_ = conn.SetDeadline(time.Now().Add(timeout))
	return t.track(conn, func() {}), nil
}

func (t *gossipTransport) Shutdown() error {
	t.once.Do(func() {
		t.closeConns()
		// The listener waits to hand over a packet, even if nobody reads them.
		t.running.Go(func() {
			for {
				select {
				case <-t.PacketCh():
				case <-t.done:
					return
				}
			}
		})
		_ = t.NetTransport.Shutdown() // it cannot fail
		close(t.done)
		t.running.Wait()
	})
	return nil
}

type trackedConn struct {
	net.Conn
	release func()
}

func (t *gossipTransport) track(conn net.Conn, closed func()) net.Conn {
	forget := context.AfterFunc(t.ctx, func() { _ = conn.Close() })
	return trackedConn{conn, sync.OnceFunc(func() {
		forget()
		closed()
	})}
}

func (s trackedConn) Close() error {
	s.release()
	return s.Conn.Close()
}

func addrPort(ip net.IP, port uint16) netip.AddrPort {
	addr, _ := netip.AddrFromSlice(ip) // a bad ip gives an address that is not valid
	return netip.AddrPortFrom(addr.Unmap(), port)
}
