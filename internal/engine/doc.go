// Package engine moves messages between an application and its peers. A [Socket] owns
// the peers, each of which is a connection and two queues. A role ([Balancer], [Router],
// [Publisher], [Subscriber], [Requester], [Replier], [Feeder], [Follower]) decides which
// peer each message is for. Package pattern and those below it put the public face on them.
//
// Queues hold bytes, not messages: Send appends encoded frames to a block that
// a writer takes whole, and a reader hands over each block as it fills it. So
// a message in a stream costs one lock and one copy at each end.
//
// One mutex, Socket.mu, guards a socket, its role and all its peers, and no
// lock but a [CallContext]'s is taken under it. Unexported methods expect it held unless they
// say otherwise. It is never held across I/O or a call to the user's code.
//
// The package imports socket, transport, and the internal packages beneath it. All that
// it knows of envelopes is in callwire and lastvalue.
package engine
