// Package socket is the vocabulary that every socket type shares: the
// [Config] that sets one up, the [Msg] that it receives, and the [Event],
// [Stats] and errors through which it reports. The sockets themselves are in
// package pattern.
//
// It imports nothing of Skein's outside its own folder.
package socket
