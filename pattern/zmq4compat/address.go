package zmq4compat

import (
	"cmp"
	"net"
	"net/netip"
	"strings"

	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/transport"
)

// complete fills in what go-zeromq lets an endpoint over TCP leave out: an empty or
// wildcard host becomes anyHost, and an empty port the wildcard. Brackets stay only
// around an IPv6 address. It leaves any other endpoint as it is, for Bind or Connect to
// take or refuse.
func complete(endpoint, anyHost string) string {
	e, err := transport.Parse(endpoint)
	if err != nil || !schemename.UsesTCP(e.Scheme) {
		return endpoint
	}
	e.Address = completeAddress(e, anyHost)
	return e.String()
}

func completeAddress(e transport.Endpoint, anyHost string) string {
	parts, err := e.Parts()
	if err != nil {
		return e.Address
	}
	// Parts gives an empty port both for "host:", which asks for any port, and for
	// "host", which is a mistake.
	beforePath := strings.TrimSuffix(e.Address, parts.Path)
	hasColon := parts.Port != "" || strings.HasSuffix(beforePath, ":")
	if !hasColon {
		return e.Address
	}
	if parts.Host == "" || parts.Host == "*" {
		parts.Host = anyHost
	}
	parts.Port = cmp.Or(strings.TrimSuffix(parts.Port, "/"), "*") // tcp://host:port/ is taken too
	if parts.Source != "" {
		parts.Source = completeAddress(transport.Endpoint{Scheme: "tcp", Address: parts.Source}, anyHost)
	}
	return parts.String()
}

// address returns the net.Addr of an endpoint that Bind returned.
func address(endpoint string) net.Addr {
	e, _ := transport.Parse(endpoint)
	if e.Scheme == "ipc" {
		return &net.UnixAddr{Net: "unix", Name: e.Address}
	}
	parts, err := e.Parts()
	if err != nil || !schemename.UsesTCP(e.Scheme) {
		return namedAddr{e.Scheme, e.Address}
	}
	if addr, err := netip.ParseAddrPort(parts.HostPort()); err == nil {
		return net.TCPAddrFromAddrPort(addr)
	}
	return namedAddr{"tcp", parts.HostPort()}
}

type namedAddr struct{ network, name string }

func (a namedAddr) Network() string { return a.network }
func (a namedAddr) String() string  { return a.name }
