// Package interop holds only tests, which exchange messages between Skein and
// other ZeroMQ libraries: libzmq, through Python, and go-zeromq/zmq4.
//
// They use Skein's public API, as a program would. To add a library or a
// transport, add a row to the table in peer_test.go. A library in another
// language needs a program that speaks the protocol of testdata/libzmq_peer.py.
package interop
