// Package wire is the vocabulary of the link protocol, which docs/protocol.md and
// docs/node-protocol.md describe: its operations, the names of destinations, and the
// definitions that nodes exchange and store. It does no I/O, and imports only codec and
// its selectors.
//
// The msgpack keys here are a format. They may be added to, and never changed.
package wire
