package rpctrace

import (
	"net/netip"
	"strconv"

	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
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
	// An endpoint that cannot be parsed leaves only the peer's own address.
	endpoint, _ := transport.Parse(validText(peer.Endpoint))
	if endpoint.Scheme == "ipc" {
		span.SetAttributes(semconv.NetworkPeerAddress(endpoint.Address))
	}
	if client && (endpoint.Scheme == "ipc" || endpoint.Scheme == "inproc") {
		span.SetAttributes(semconv.ServerAddress(endpoint.Address))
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
	if parts, err := endpoint.Parts(); err == nil && parts.Port == strconv.Itoa(port) {
		span.SetAttributes(semconv.ServerAddress(parts.Host), semconv.ServerPort(port))
	}
}
