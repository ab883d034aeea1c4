// Package link owns the connections between nodes: it listens on a ROUTER,
// dials with DEALERs, exchanges greetings, keeps one link for each pair of
// nodes, and carries operations in order both ways. It does not act on them.
//
// A link lasts for one connection. What was queued on it ends with it, and the
// layers above send again what they must on the next.
//
// It uses the engine's ROUTER and DEALER and their transports, and the packages trust and wire.
package link
