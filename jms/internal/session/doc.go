// Package session is the interface through which the STOMP and AMQP listeners use a node on behalf
// of one remote client's connection.
//
// Package jms implements it, on the same routes and consumers that a Go program uses: see
// jms.Node.NewListenerSession. The types are internal so that they stay out of the API of package
// jms, where they could never change.
//
// Of Skein it imports codec and wire.
package session
