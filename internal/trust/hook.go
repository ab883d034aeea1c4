package trust

import "github.com/skeinmq/skein/socket"

// A Socket is the engine's part in replacing a socket's settings.
type Socket interface {
	// Follow has each handshake take its mechanism and its Authorizer from k, and keep its
	// Proof. It must be called before Bind and Connect.
	Follow(k *Keeper)
	// Proof returns that of a peer, during its Connected event.
	Proof(peer *socket.Peer) Proof
	// HangUp ends a peer's connection at once, unless that has ended.
	HangUp(peer *socket.Peer, cause error)
}

// A Hook is the way into a socket of package pattern, which embeds it and so exports nothing.
type Hook struct{ socket Socket }

// NewHook returns the Hook of s.
func NewHook(s Socket) Hook { return Hook{s} }

func (h Hook) hook() Hook { return h }

// SocketOf returns the Socket behind a ROUTER or a DEALER.
func SocketOf(s interface{ hook() Hook }) Socket { return s.hook().socket }
