package socket

import (
	"errors"
	"fmt"
)

// Errors that calls return. A call on a socket that is closed, or closing,
// returns [net.ErrClosed].
var (
	// ErrWouldBlock is what TrySend and TryRecv return in place of waiting.
	ErrWouldBlock = errors.New("the call would have to wait")
	// ErrUnknownPeer means that the peer addressed is not connected.
	ErrUnknownPeer = errors.New("no such peer")
	// ErrPeerLost means that a connection ended between a request and its
	// reply. The peer may or may not have acted on the request.
	ErrPeerLost = errors.New("the connection ended before the reply came")
	// ErrOutOfTurn means that a REQ or REP was called out of lock-step.
	ErrOutOfTurn = errors.New("out of turn")
)

// Causes of a failed or ended connection, as found in [Event.Err]. If a call's context ends
// while the socket has no peer, and ErrRejected or ErrIncompatible is the reason, the call's
// error wraps that reason too.
var (
	// ErrLimit means that a limit of the Config was exceeded. Send returns it too.
	ErrLimit = errors.New("over a limit")
	// ErrProtocol means that the peer sent something that is not ZMTP.
	ErrProtocol = errors.New("protocol error")
	// ErrIncompatible means that the peer's socket type or security mechanism
	// does not go with this socket's.
	ErrIncompatible = errors.New("incompatible peer")
	// ErrRejected means that one side would not admit the other.
	ErrRejected = errors.New("rejected")
	// ErrTimeout means that the peer was silent for too long.
	ErrTimeout = errors.New("timed out")
)

// ShutdownError is the error of a Shutdown that could not finish its work.
// The socket is closed all the same.
type ShutdownError struct {
	// Unwritten is the number of messages that were queued and never written
	// whole. If it is zero, the context or a connection ended before a peer had
	// shown that it had read everything.
	Unwritten int
	// Err is the context's error, or the cause of a lost connection.
	Err error
}

func (e *ShutdownError) Error() string {
	if e.Unwritten == 0 {
		return fmt.Sprintf("shutdown: every queued message was written, but a peer may not have read them all: %v", e.Err)
	}
	return fmt.Sprintf("shutdown left %d of the queued messages unwritten: %v", e.Unwritten, e.Err)
}

// Unwrap returns e.Err.
func (e *ShutdownError) Unwrap() error { return e.Err }
