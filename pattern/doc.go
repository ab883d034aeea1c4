// Package pattern has ZeroMQ's socket types, which talk to each other and to
// any other ZeroMQ program:
//
//   - [Req] and [Rep] for request-reply, with [Dealer] and [Router] as their
//     asynchronous forms;
//   - [Pub] and [Sub] for publish-subscribe, with [XPub] and [XSub] to relay it;
//   - [Push] and [Pull] for pipelines;
//   - [Pair] for exactly two ends.
//
// For typed methods, streams and interceptors, see package rpc.
//
// Any socket can bind and connect, many times and in any order. All are safe
// for use by many goroutines. A cancelled context abandons only that call, and
// a send that returns an error has queued nothing.
//
// Sockets deliver at most once: a message that was written can be lost with its
// connection. Every message that a socket itself drops is counted in its Stats.
//
// The package imports codec, socket, callwire and the engine.
package pattern
