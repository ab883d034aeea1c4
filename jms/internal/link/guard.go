package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
	"github.com/skeinmq/skein/transport"
)

var (
	errOpenListener = errors.New("other machines could connect, and nothing authenticates them: set up CURVE, PLAIN or client certificates, or choose insecure")
	// errOpenTransport does not suggest client certificates, because a user's transport is not
	// given Config.TLS.
	errOpenTransport = errors.New("other machines could connect, and nothing authenticates them: set up CURVE or PLAIN, have the transport say that the endpoint is local (see transport.Local), or choose insecure")
	errOpenAddress   = errors.New("other machines could connect, and nothing authenticates them: listen on a loopback address, set up CURVE or PLAIN, or choose insecure")
)

// checkListener refuses an endpoint at which a socket with cfg would admit anyone from another
// machine. It also refuses an endpoint that it cannot judge.
//
// The result mustBeLocal says that nothing authenticates peers at the endpoint, so the
// endpoint has passed only because its transport says that it is local.
func checkListener(ctx context.Context, cfg socket.Config, endpoint string) (mustBeLocal bool, _ error) {
	transports, cfgErr := scheme.Inspect(cfg)
	e, err := transport.ParseBind(endpoint)
	if err := errors.Join(cfgErr, err); err != nil {
		return false, err
	}
	if err := transports.Check(e); err != nil {
		return false, err
	}
	certified := schemename.UsesTLS(e.Scheme) && !transports.IsUsers(e) && trust.RequiresCertificates(cfg.TLS)
	switch {
	case certified || checksHandshakes(cfg):
		return false, nil
	case transports.IsLocal(ctx, e):
		return true, nil
	case transports.IsUsers(e):
		return false, errOpenTransport
	}
	return false, errOpenListener
}

// An addressGuard checks where the user's transports really listen. To ask their IsLocal
// method is not enough: a type that embeds transport.TCP inherits that method, whatever its
// own Listen does.
//
// The check runs within Listen, before the socket accepts a connection. Listen cannot tell
// whether its peers will be authenticated, because tls and wss call it as tcp. So only one
// Bind runs at a time, and it leaves the answer in mustBeLocal for Listen to read.
type addressGuard struct {
	mu          sync.Mutex // held during a Bind
	mustBeLocal bool
}

// wrap returns the Transports of cfg, each with the check in its Listen.
func (g *addressGuard) wrap(cfg socket.Config) map[string]transport.Transport {
	table, err := scheme.Inspect(cfg)
	if err != nil {
		return cfg.Transports // the socket refuses every Bind, with the same error
	}
	wrapped := map[string]transport.Transport{}
	for name := range cfg.Transports {
		// Neither call can fail, because the table has every name. The transport comes from
		// the table, whose wrapper turns a nil listener or a nil Addr into an error.
		clean, _ := scheme.ParseName(name)
		own, _ := table.Find(transport.Endpoint{Scheme: clean})
		wrapped[name] = guardedTransport{own, g}
	}
	return wrapped
}

// bind binds a socket whose transports came from wrap.
func (g *addressGuard) bind(s router, endpoint string, mustBeLocal bool) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.mustBeLocal = mustBeLocal
	return s.Bind(endpoint)
}

type guardedTransport struct {
	transport.Transport
	guard *addressGuard
}

func (t guardedTransport) Listen(e transport.Endpoint) (net.Listener, error) {
	l, err := t.Transport.Listen(e)
	if err != nil || !t.guard.mustBeLocal || !isOpenAddress(l.Addr()) {
		return l, err
	}
	_ = l.Close() // the refusal says more
	return nil, fmt.Errorf("the transport says that the endpoint is local, but listens at %s: %w", l.Addr(), errOpenAddress)
}

// isOpenAddress reports whether addr is an IP address that is not loopback.
func isOpenAddress(addr net.Addr) bool {
	if ip, ok := addr.(interface{ AddrPort() netip.AddrPort }); ok {
		return !ip.AddrPort().Addr().IsLoopback() // with no IP, it is every interface
	}
	if network := addr.Network(); network == "inproc" || network == "unix" {
		return false // a name or a path, however it is spelled
	}
	parts, _ := transport.Endpoint{Address: addr.String()}.Parts()
	ip, err := netip.ParseAddr(cmp.Or(parts.Host, addr.String())) // a bare IPv6 address has no parts
	return err == nil && !ip.IsLoopback()
}

// Authenticates reports whether the node is set up to check who connects, at any
// endpoint.
func (m *Manager) Authenticates() bool {
	server := m.serverConfig()
	return checksHandshakes(server) || trust.RequiresCertificates(server.TLS)
}

// checksHandshakes reports whether a socket checks who connects over every transport.
func checksHandshakes(cfg socket.Config) bool {
	_, onlyTellsPassword := cfg.Security.(security.PlainClient)
	return cfg.Security != nil && !onlyTellsPassword || cfg.Authorize != nil
}
