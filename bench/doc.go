// Package bench measures Skein's sockets, calls and queues. It is what skein
// bench runs: [Run] measures a set of workloads and gives a [Report], and [Serve]
// is the other end, in a second process or on a second host.
//
// Every receiver checks the order, count and bytes of what arrives, and a
// fault fails the run. docs/bench.md describes the method.
//
// It uses only the public API of codec, socket, pattern, pattern/rpc and jms.
package bench
