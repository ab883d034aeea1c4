package rpctrace

import (
	"net"
	"net/netip"
	"strconv"
	"strings"

	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/skeinmq/skein/socket"
)

// setPeer gives span the addresses of the other side. The peer is nil for a call that
// found no server.
//
// Only a client's span has server.address. The conventions want the name that the
// client used, and a server is not told that name.
func setPeer(span trace.Span, side trace.SpanKind, peer *socket.Peer) {
	if peer == nil {
		return
	}
	client := side == trace.SpanKindClient
	scheme, address, _ := strings.Cut(validText(peer.Endpoint), "://")
	if scheme == "ipc" {
		span.SetAttributes(semconv.NetworkPeerAddress(address))
	}
	if client && (scheme == "ipc" || scheme == "inproc") {
		span.SetAttributes(semconv.ServerAddress(address))
	}

	remote, err := netip.ParseAddrPort(peer.Address)
	if err != nil {
		return
	}
	port := int(remote.Port())
	span.SetAttributes(semconv.NetworkPeerAddress(remote.Addr().String()), semconv.NetworkPeerPort(port))
	if !client {
		return
	}
	// If the ports differ, the server dialled the client, and the endpoint is the
	// client's own.
	if host, endpointPort := hostAndPort(address); endpointPort == strconv.Itoa(port) {
		span.SetAttributes(semconv.ServerAddress(host), semconv.ServerPort(port))
	}
}

// hostAndPort splits "[source;]host:port[/path]". It returns "" for any other form.
func hostAndPort(address string) (host, port string) {
	address, _, _ = strings.Cut(address, "/")
	if _, destination, found := strings.Cut(address, ";"); found {
		address = destination
	}
	host, port, _ = net.SplitHostPort(address)
	return host, port
}
