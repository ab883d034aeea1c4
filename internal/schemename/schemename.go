// Package schemename says which protocols the built-in schemes use. It goes by a scheme's
// name alone: it knows nothing of a user's transport, even one that replaces a built-in scheme.
//
// It imports no other package of Skein.
package schemename

// UsesTCP reports whether scheme runs over TCP, so that its address is a host and a port.
func UsesTCP(scheme string) bool { return scheme == "tcp" || scheme == "tls" || UsesWebSocket(scheme) }

// UsesTLS reports whether scheme is encrypted with TLS.
func UsesTLS(scheme string) bool { return scheme == "tls" || scheme == "wss" }

// UsesWebSocket reports whether scheme runs over WebSocket, so that its address may have a path.
func UsesWebSocket(scheme string) bool { return scheme == "ws" || scheme == "wss" }
