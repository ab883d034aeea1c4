package engine

import (
	"time"

	"github.com/skeinmq/skein/socket"
)

// A Call is one request and its outcome. The zero Call is a plain exchange of
// frames with any peer. Once Request has returned, and any Stream is closed, the
// Call may be used again.
type Call struct {
	CallOptions

	// Reply is the answer. If it has frames already, their memory is used again.
	Reply socket.Msg
	// Server is the peer that was asked last, or nil.
	Server *socket.Peer
	// MayHaveRun is false if it is certain that no peer has handled the request.
	// Once Request has returned, it can be read without the lock.
	MayHaveRun bool
	// Retried says that the request was sent again after an attempt that may have run.
	Retried bool

	id       uint32
	peer     *serverPeer // nil unless the call is in flight
	place    uint64      // how many messages go to the peer before the request
	deadline time.Time
	refusers []*serverPeer // the peers that have refused to run the request

	done   bool
	err    error
	waiter waitList
}

// CallOptions say how a request is sent.
type CallOptions struct {
	// Idempotent lets a request that may have run be sent again.
	Idempotent bool
	// Envelope says that the request is an envelope. If the context has a
	// deadline, its timeout must be callwire.PendingTimeout. A server is told when
	// such a call is abandoned.
	Envelope bool
	// MaxTimeout, unless it is zero, bounds the timeout that is sent.
	MaxTimeout time.Duration
	// ClassifyReply makes the reply's envelope count for or against the server's health. If
	// the reply is a refusal, the request goes to another server.
	ClassifyReply bool

	// FailFast ends the call with ErrNoServer in place of waiting for a peer.
	FailFast bool
	// Key, unless it is empty, sends the call to the peer that the key belongs to.
	Key string
	// Only, unless it is nil, is the one peer that may be asked.
	Only *socket.Peer

	// Stream, unless it is nil, carries the call's items. Request then returns as
	// soon as the stream has begun, and CloseStream must be called.
	Stream *Stream
	// OpenEnded says that it is normal for the server's stream to last until the deadline.
	OpenEnded bool
}

// markRun sets MayHaveRun. It does not write the field a second time, since the caller of a
// stream that has begun may be reading it without the lock.
func (c *Call) markRun() {
	if !c.MayHaveRun {
		c.MayHaveRun = true
	}
}

// selective reports whether the call may be unable to use a peer that has room.
func (c *Call) selective() bool { return c.Key != "" || c.Only != nil || c.Stream != nil }

// begun reports whether items may have flowed in the call's stream.
func (c *Call) begun() bool { return c.Stream != nil && c.Stream.begun }

// mayOutlastDeadline reports whether it is no fault of the server if the call expires.
func (c *Call) mayOutlastDeadline() bool { return c.OpenEnded && c.Stream.running }

func (c *Call) expired() bool { return !c.deadline.IsZero() && time.Until(c.deadline) <= 0 }
