// Package amqp speaks AMQP 0-9-1 for a node. A [Listener] lets programs that were written for
// RabbitMQ use the node in RabbitMQ's place. A [Bridge] exchanges messages with a broker such
// as RabbitMQ. docs/amqp.md and docs/bridges.md are the guides.
//
// The package uses the public API of package jms, and the sessions that a node opens for its
// listeners.
package amqp
