// Package link owns the connections between nodes. It listens on a ROUTER, dials with DEALERs,
// exchanges greetings, keeps one link for each pair of nodes, and carries operations in order
// both ways. It does not act on the operations: a [Handler] does.
//
// A link lasts for one connection. The operations that were queued on a link are lost when it
// ends, and the layers above send again what they must on the next link.
//
// It uses the engine's ROUTER and DEALER and their transports, and the packages ratelog,
// scheme, schemename, trust and wire.
package link
