// Package session is what a listener uses of a node on behalf of one client's
// connection. The STOMP and AMQP listeners share it.
//
// Package jms implements it, on the same routes and consumers that a Go program
// uses. The types are here to keep them out of that package's API, which could
// then never change.
//
// Of Skein it imports codec and wire.
package session
