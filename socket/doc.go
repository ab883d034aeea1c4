// Package socket has the types that every socket type shares: the [Config] that sets up a
// socket, the [Msg] that it receives, and the [Event], [Stats] and errors through which it
// reports. The sockets themselves are in package pattern.
//
// Of Skein it imports only security and transport.
package socket
