// Package zws carries ZMTP over WebSocket, as ZWS 2.0 (ZeroMQ RFC 45) does. It is the
// transport of the ws and wss schemes, and of a socket within the user's HTTP server.
//
// Each ZMTP frame is one binary WebSocket message. Package websocket does the upgrade and
// the framing, and says why no library does.
//
// It knows nothing of queues or patterns. Of Skein it imports transport, duplex,
// schemename, websocket and zmtp.
package zws

import (
	"cmp"
	"errors"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/websocket"
)

// Options are what WebSocket must know of a socket. The zero value is the default.
type Options struct {
	// Origins are the foreign origins that a listener admits, as patterns of
	// [path.Match] for the host. A request with no Origin header, which is not from a
	// browser, is always admitted.
	Origins []string

	// Mechanism chooses the subprotocol: "PLAIN", "CURVE", or by default "NULL".
	Mechanism string

	// SocketType and Identity stand in for the handshake that the bare ZWS2.0
	// subprotocol lacks. Without a SocketType it is not spoken.
	SocketType, Identity string

	// MaxFrameSize is the largest frame body that a peer may send, by default 64 MiB.
	// Commands have ZMTP's own limit.
	MaxFrameSize int
}

// Conn is a connection over WebSocket, which carries only ZMTP. ZWS has no greeting, so a
// Conn discards the greeting that is written to it, and its first Read returns a ZMTP 3.0
// greeting as if from the peer. The upgrade happens within the first Read or Write, under
// that call's deadline.
type Conn interface {
	duplex.Conn

	// Watch may be called once, after the ZMTP handshake and before further
	// reads. Both functions are called only from within Read.
	//
	// onActivity is called with true for a ping, and with false for a pong or a part of a
	// fragmented message.
	//
	// onMemory is told the memory that a fragmented message needs, before each growth past
	// 64 KiB, and is told 0 once Read has freed the message. An error from onMemory ends
	// reading. Until Watch is called, a fragmented message may not pass 64 KiB.
	// Unfragmented messages are passed on as they arrive, and need no memory.
	Watch(onActivity func(pinged bool), onMemory func(bytes int) error)

	// Ping sends a WebSocket ping as soon as it can, and does not block. Call it
	// only after the ZMTP handshake.
	Ping()
}

// ErrTooLarge reports a WebSocket message past Options.MaxFrameSize.
var ErrTooLarge = errors.New("WebSocket message too large")

// The flags byte that starts each message.
const (
	flagMore    = 0x01
	flagCommand = 0x02
)

// bareProtocol has no ZMTP handshake: each side just sends its identity.
const bareProtocol = "ZWS2.0"

// presumedPartner gives the socket type that is assumed for a peer that speaks the bare
// subprotocol, in which a peer cannot state its type.
var presumedPartner = map[string]string{
	"PAIR": "PAIR", "PUSH": "PULL", "PULL": "PUSH",
	"PUB": "SUB", "XPUB": "SUB", "SUB": "PUB", "XSUB": "PUB",
	"REQ": "REP", "REP": "DEALER", "DEALER": "DEALER", "ROUTER": "DEALER",
}

func (o *Options) mechanism() string { return cmp.Or(o.Mechanism, "NULL") }

// subprotocols returns those that fit o, the best first.
func (o *Options) subprotocols() []string {
	named := bareProtocol + "/" + o.mechanism()
	if o.mechanism() == "NULL" && presumedPartner[o.SocketType] != "" {
		return []string{named, bareProtocol}
	}
	return []string{named}
}

func (o *Options) policy() websocket.Policy {
	return websocket.Policy{Subprotocols: o.subprotocols(), Origins: o.Origins}
}
