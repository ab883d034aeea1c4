package transporttest

import (
	"context"
	"net"

	"github.com/skeinmq/skein/transport"
)

type (
	listenFunc = func(transport.Endpoint) (net.Listener, error)
	dialFunc   = func(context.Context, transport.Endpoint) (net.Conn, error)
)

// An assembled transport is made of two functions.
type assembled struct {
	listen listenFunc
	dial   dialFunc
}

func (a assembled) Listen(e transport.Endpoint) (net.Listener, error) { return a.listen(e) }

func (a assembled) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	return a.dial(ctx, e)
}

// A hooked listener differs from the one that it embeds by whichever fields are set.
type hooked struct {
	net.Listener
	addr     net.Addr
	accepted func(net.Conn, error) (net.Conn, error)
	closed   func()
}

func (l hooked) Addr() net.Addr {
	if l.addr != nil {
		return l.addr
	}
	return l.Listener.Addr()
}

func (l hooked) Accept() (net.Conn, error) {
	if l.accepted != nil {
		return l.accepted(l.Listener.Accept())
	}
	return l.Listener.Accept()
}

func (l hooked) Close() error {
	if l.closed != nil {
		defer l.closed()
	}
	return l.Listener.Close()
}

// A name is an address.
type name string

func (name) Network() string  { return "test" }
func (n name) String() string { return string(n) }

// withListeners returns tr with each of its listeners wrapped.
func withListeners(tr transport.Transport, wrap func(net.Listener) net.Listener) transport.Transport {
	return assembled{dial: tr.Dial, listen: func(e transport.Endpoint) (net.Listener, error) {
		l, err := tr.Listen(e)
		if err != nil {
			return nil, err
		}
		return wrap(l), nil
	}}
}

// withConns returns tr with each of its connections wrapped.
func withConns(tr transport.Transport, wrap func(net.Conn) net.Conn) transport.Transport {
	wrapResult := func(c net.Conn, err error) (net.Conn, error) {
		if err != nil {
			return nil, err
		}
		return wrap(c), nil
	}
	return assembled{
		withListeners(tr, func(l net.Listener) net.Listener { return hooked{Listener: l, accepted: wrapResult} }).Listen,
		func(ctx context.Context, e transport.Endpoint) (net.Conn, error) { return wrapResult(tr.Dial(ctx, e)) },
	}
}
