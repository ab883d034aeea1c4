// Package engine moves messages between an application and its peers. Package pattern and the
// packages below it are its public API.
//
// A [Socket] owns the peers. Each peer is a connection, a send queue and a receive queue. A
// role ([Balancer], [Router], [Publisher], [Subscriber], [Requester], [Replier],
// [FeedPublisher], [FeedSubscriber]) decides which peer each message is for.
//
// Queues hold bytes, not messages. Send appends encoded frames to a block, and the peer's
// writer takes that block whole. The peer's reader hands over each block as it fills it. So
// under load a message costs one lock and one copy at each end. A message for many peers is
// copied once too, and their send queues share it.
//
// The comments use these terms:
//
//   - A caller is a goroutine of the application that is inside a method of the socket.
//     In a Replier, a caller is also the peer that sends a request.
//   - Direct I/O is a read or a write that a caller makes itself, with no other goroutine.
//   - A conversation is traffic in which each message waits for the answer to the last one,
//     as opposed to a burst.
//   - The backlog holds the outgoing messages that have no peer yet.
//
// One mutex, Socket.mu, guards a socket, its role and all its peers. The only lock that is
// taken while it is held is a [CallContext]'s. Unexported methods expect the mutex to be held,
// unless they say otherwise. It is never held across I/O or a call to the user's code.
//
// The package imports socket, transport, and the internal packages beneath it. All that it
// knows of envelopes is in callwire and lastvalue.
package engine
