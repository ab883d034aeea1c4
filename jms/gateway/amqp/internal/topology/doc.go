// Package topology serves AMQP's classes exchange and queue: it declares, binds,
// purges and deletes through a client's session.
//
// Its checks come in RabbitMQ's order, and its refusals have RabbitMQ's codes and
// wording, because client libraries match on both.
//
// Of Skein it imports protocol, envelope, session, wire, codec, ratelog and wellknown.
package topology
