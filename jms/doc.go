// Package jms gives a service what people run a message broker for, with no broker: durable queues
// and topics, selectors, acknowledgements, redelivery, dead letters and transactions, modelled on
// JMS 2.0.
//
// A [Node] lives inside the service and links directly to other nodes. A node that declares a queue
// or a topic stores its messages, and is called a home of that destination. Two rules give every
// topology: a send goes to one home, and a consumer attaches to every home.
//
// Three or five nodes can form a replica set, which acts as one home. It keeps working, and loses
// nothing, when one of its replicas is lost: see [Config.Replicas] and docs/replication.md.
//
// Start with [Open], [Node.Send] and [Node.Consume]. A [Session] adds transactions and other ways
// to acknowledge, and an [Admin] manages a node over a link. Everything here is safe for use by
// many goroutines. docs/queues.md is the guide, and docs/guarantees.md says exactly what is
// promised.
//
// Of Skein's public packages it imports codec, socket and pattern. For maintainers, layers.go says
// how the files fit together.
package jms
