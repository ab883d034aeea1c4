// Package interop holds only tests, which exchange messages between Skein and
// other ZeroMQ libraries: libzmq, through Python, go-zeromq/zmq4 and JeroMQ.
//
// They use Skein's public API, as a program would. To add a library or a
// transport, extend the table in link_test.go and the one in docs/interop.md.
// A library in another language needs a program that speaks the protocol of
// testdata/libzmq_peer.py.
package interop
