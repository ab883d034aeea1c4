// Package scheme finds the transport that a socket's Config has for an endpoint: the
// user's own, or a built-in one with that Config's TLS and dialer.
//
// Of Skein it imports socket, transport, duplex, schemename and zws.
package scheme

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/internal/zws"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// A Table has the transports of one socket. The zero Table has none.
type Table struct {
	transports map[string]transport.Transport
	users      map[string]bool // the schemes that came from Config.Transports
}

// NewTable returns the transports of a socket with cfg. The options are for ws and wss,
// and may be zero if the table is to make no connection.
func NewTable(cfg socket.Config, options zws.Options) (Table, error) {
	t := Table{map[string]transport.Transport{}, map[string]bool{}}
	for name, own := range cfg.Transports {
		scheme, err := ParseName(name)
		switch {
		case err != nil:
			return Table{}, fmt.Errorf("bad Config.Transports: %q %w", name, err)
		case duplex.IsNil(own):
			return Table{}, fmt.Errorf("bad Config.Transports: the transport of %q is nil", name)
		case t.users[scheme]:
			return Table{}, fmt.Errorf("bad Config.Transports: it has %q twice, since letter case does not count", scheme)
		}
		t.transports[scheme], t.users[scheme] = usersTransport{own}, true
	}
	tcp := t.add("tcp", withDialer(transport.TCP{}, "tcp", cfg.Dial))
	t.add("ipc", withDialer(transport.IPC{}, "unix", cfg.Dial))
	t.add("inproc", transport.Inproc{})
	t.add("tls", transport.TLS{Config: cfg.TLS, Over: tcp})
	t.add("ws", zws.Transport{Options: options, Over: tcp})
	t.add("wss", zws.Transport{Options: options, Over: httpsTransport{transport.TLS{Config: cfg.TLS, Over: tcp}}})
	return t, nil
}

// add gives a scheme its built-in transport, unless the user has supplied a transport for
// the scheme. It returns whichever transport the scheme then has.
func (t Table) add(scheme string, builtIn transport.Transport) transport.Transport {
	if !t.users[scheme] {
		t.transports[scheme] = builtIn
	}
	return t.transports[scheme]
}

// Find returns the transport of e's scheme.
func (t Table) Find(e transport.Endpoint) (transport.Transport, error) {
	if found, ok := t.transports[e.Scheme]; ok {
		return found, nil
	}
	known := slices.Sorted(maps.Keys(t.transports))
	return nil, fmt.Errorf("unknown scheme %q: write one of %s://", e.Scheme, strings.Join(known, "://, "))
}

// IsUsers reports whether the transport of e's scheme came from Config.Transports. Nothing
// is known about such a transport: even if its scheme is tls, it may not use Config.TLS.
func (t Table) IsUsers(e transport.Endpoint) bool { return t.users[e.Scheme] }

// A usersTransport wraps a transport from Config.Transports, and returns an error where
// that transport returns neither a result nor an error.
type usersTransport struct{ own transport.Transport }

func (t usersTransport) Listen(e transport.Endpoint) (net.Listener, error) {
	return duplex.CheckListen(t.own.Listen(e))
}

func (t usersTransport) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	return duplex.CheckDial(t.own.Dial(ctx, e))
}

func (t usersTransport) IsLocal(ctx context.Context, e transport.Endpoint) bool {
	return transport.IsLocal(ctx, t.own, e)
}

// An httpsTransport is TLS that agrees on HTTP/1.1, since its configuration may be
// shared with an HTTP/2 server or client.
type httpsTransport struct{ transport.TLS }

func (t httpsTransport) forHTTP1() transport.TLS {
	t.Config = withHTTP1(cmp.Or(t.Config, new(tls.Config)))
	return t.TLS
}

func withHTTP1(cfg *tls.Config) *tls.Config {
	cfg = cfg.Clone()
	cfg.NextProtos = []string{"http/1.1"}
	if choose := cfg.GetConfigForClient; choose != nil {
		cfg.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen != nil {
				chosen = withHTTP1(chosen)
			}
			return chosen, err
		}
	}
	return cfg
}

func (t httpsTransport) Listen(e transport.Endpoint) (net.Listener, error) {
	return t.forHTTP1().Listen(e)
}

func (t httpsTransport) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	return t.forHTTP1().Dial(ctx, e)
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// withDialer returns t, made to connect through Config.Dial if that is set.
func withDialer(t transport.Local, network string, dial dialFunc) transport.Transport {
	if dial == nil {
		return t
	}
	return dialerTransport{t, network, dial}
}

type dialerTransport struct {
	transport.Local
	network string
	dial    dialFunc
}

func (t dialerTransport) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	if parts, _ := e.Parts(); schemename.UsesTCP(e.Scheme) && parts.Source != "" {
		return nil, errors.New("a source address cannot be given to a custom dialer: set it in the dialer instead")
	}
	c, err := duplex.CheckDial(t.dial(ctx, t.network, e.Address))
	if err != nil {
		return nil, err
	}
	return duplex.AdaptOpaque(c), nil
}
